// Payouts pays sellers on a schedule: a child for each seller, a lock on each wallet, and a limit on the provider.
// The sagas are in payouts.go.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
)

func main() {
	// Every night at two would be "0 2 * * *".
	if err := run(context.Background(), "@every 1s"); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, cron string) error {
	server, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer server.Close()
	b := newBooks()
	app, err := sagajet.Start(ctx, server.JetStream(), sagajet.Config{}, b.payouts(cron))
	if err != nil {
		return err
	}
	defer app.Close()
	// A limit is stored with the installation, so it has to be set only once.
	if _, err := app.Client.SetLimit(ctx, client.Limit{Target: b.provider.Name, Rate: "5/s", Concurrency: 2}); err != nil {
		return err
	}

	completions, err := bus.Subscribe(ctx, server.JetStream(), bus.Subscription{
		Name: "report", Subject: events.Namespace("").Lifecycle("payouts", string(events.Completed)), FromAll: true,
	})
	if err != nil {
		return err
	}
	untilFirst, stop := context.WithCancel(ctx)
	defer stop()
	if err := completions.Run(untilFirst, func(context.Context, bus.Event) error { stop(); return nil }); err != nil {
		return err
	}
	for _, seller := range b.names() {
		_, paid := b.of(seller)
		fmt.Println(seller, "was paid", paid, "cents")
	}
	return nil
}
