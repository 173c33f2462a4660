// Choreography has no caller. An order's event starts one saga, whose outcome starts another, and a plain subscriber
// follows how they end.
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
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
)

//go:embed sagas.yaml
var source []byte

var shop = &sagajet.Service{Name: "shop", Actions: []participant.Handler{
	participant.Action[int, any]{
		Name: "charge", UndoName: "refund",
		Do: func(_ context.Context, call participant.Call[int]) (any, error) {
			if call.Input == 2 {
				return nil, participant.Decline("card_expired", "the card for order 2 has expired")
			}
			fmt.Println("charge order", call.Input)
			return nil, nil
		},
		Undo: func(_ context.Context, call participant.UndoCall[int, any]) (bool, error) {
			fmt.Println("refund order", call.Input)
			return true, nil
		},
	},
	printer("dispatch", "dispatch order"),
	printer("apologize", "apologize:"),
}}

func printer(name, words string) participant.Handler {
	return participant.Action[any, any]{Name: name, Do: func(_ context.Context, call participant.Call[any]) (any, error) {
		fmt.Println(words, call.Input)
		return nil, nil
	}}
}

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
		sagas = append(sagas, sagajet.From[any, any](d, shop))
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

	// From here on its events are kept for it, though it reads them only later.
	dashboard, err := bus.Subscribe(ctx, js, bus.Subscription{Name: "dashboard", Subject: events.Namespace("").Lifecycle("*", "*")})
	if err != nil {
		return err
	}
	if err := errors.Join(placeOrder(ctx, js, 1), placeOrder(ctx, js, 2)); err != nil {
		return err
	}
	return follow(ctx, dashboard, 4)
}

func placeOrder(ctx context.Context, js jetstream.JetStream, number int) error {
	event, err := bus.NewEvent("/shop", "shop.order.placed", map[string]int{"order": number})
	if err != nil {
		return err
	}
	return bus.Publish(ctx, js, "shop.orders", event)
}

// follow prints how sagas end, until so many have.
func follow(ctx context.Context, dashboard *bus.Subscriber, sagas int) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	seen := map[string]bool{} // an event may come twice
	return dashboard.Run(ctx, func(_ context.Context, event bus.Event) error {
		var change events.Lifecycle
		if err := event.DataAs(&change); err != nil {
			return err
		}
		if change.Status.Ended() && !seen[change.Saga] {
			fmt.Println("dashboard:", change.Saga, "is", change.Status)
			if seen[change.Saga] = true; len(seen) == sagas {
				stop()
			}
		}
		return nil
	})
}
