// Choreography has no caller and no handlers. Its services only publish and subscribe: an order's event starts a saga,
// whose steps are events that the services answer, and whose compensations are events too.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/saga"
)

//go:embed sagas.yaml
var source []byte

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	definitions, err := saga.Parse("sagas.yaml", source)
	if err != nil {
		return err
	}
	var sagas []sagajet.Declared
	for _, d := range definitions {
		sagas = append(sagas, sagajet.From[any, any](d))
	}
	server, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer server.Close()
	js := server.JetStream()
	app, err := sagajet.Start(ctx, js, sagajet.Config{CreateStreams: true}, sagas...)
	if err != nil {
		return err
	}
	defer app.Close()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	news := &newsroom{js: js, lines: make(chan string), stop: stop}
	err = news.follow(ctx, "dashboard", events.Namespace("").Lifecycle("order", "*"), dashboard)
	for _, s := range services {
		err = errors.Join(err, news.follow(ctx, s.name, s.name+".requests", func(ctx context.Context, request bus.Event) (string, error) {
			return s.serve(ctx, js, request)
		}))
	}
	for order := 1; order <= 2; order++ {
		err = errors.Join(err, publish(ctx, js, "shop.orders", "shop.order.placed", message{Order: order}))
	}
	if err != nil {
		return err
	}
	return news.print(ctx, 9)
}

func dashboard(_ context.Context, event bus.Event) (string, error) {
	var change events.Lifecycle
	err := event.DataAs(&change)
	return fmt.Sprint("dashboard: ", change.Saga, " is ", change.Status), err
}

// newsroom runs subscribers, and prints what they report.
type newsroom struct {
	js    jetstream.JetStream
	lines chan string
	stop  context.CancelCauseFunc
}

// follow returns once the subject's events are kept for the subscriber.
func (n *newsroom) follow(ctx context.Context, name, subject string, handle func(context.Context, bus.Event) (string, error)) error {
	subscriber, err := bus.Subscribe(ctx, n.js, bus.Subscription{Name: name, Subject: subject})
	if err != nil {
		return err
	}
	go func() {
		n.stop(subscriber.Run(ctx, func(handling context.Context, event bus.Event) error {
			line, err := handle(handling, event)
			if err != nil {
				return err
			}
			select {
			case n.lines <- line:
			case <-ctx.Done():
			}
			return nil
		}))
	}()
	return nil
}

// print returns after so many different lines. An event may come twice.
func (n *newsroom) print(ctx context.Context, lines int) error {
	for seen := map[string]bool{}; len(seen) < lines; {
		select {
		case line := <-n.lines:
			if !seen[line] {
				fmt.Println(line)
			}
			seen[line] = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
