// Marketplace is a checkout over several sellers, with 3-D Secure by webhook, a second payment provider as the fallback,
// a fraud review, and a message on failure. The saga is in checkout.go.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
)

// Ann's share needs no 3-D Secure. Bob's does, and is too large for the primary provider.
var shopping = order{Baskets: []basket{
	{Seller: "ann", Items: []item{{"tea", 4_50}, {"mug", 12_00}}},
	{Seller: "bob", Items: []item{{"bicycle", 640_00}}},
}}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	server, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer server.Close()
	webhooks, err := client.New(server.JetStream(), client.Config{})
	if err != nil {
		return err
	}
	defer webhooks.Close()
	m := newMarket()
	for _, p := range []*provider{m.primary, m.backup} {
		p.challenge = func(call participant.Info) { go webhook(ctx, webhooks, p, call) }
	}
	checkout := m.checkout()
	app, err := sagajet.Start(ctx, server.JetStream(), sagajet.Config{}, checkout)
	if err != nil {
		return err
	}
	defer app.Close()

	for i, review := range []sagajet.Signal[verdict]{approved, rejected} {
		id := fmt.Sprint("order-", i+1)
		if _, err := checkout.Start(ctx, app.Client, id, shopping); err != nil {
			return err
		}
		if err := review.Send(ctx, app.Client, id, verdict{Cleared: review == approved}); err != nil {
			return err
		}
		receipts, err := checkout.Wait(ctx, app.Client, id)
		fmt.Printf("%s: %q, %v\n", id, receipts, err)
	}
	fmt.Println(len(m.reserved.all()), "items are reserved, and the mail is", m.apologies.all())
	return nil
}

// webhook is what a provider's callback does. The provider hands back the saga's id and the step's name that it was given.
func webhook(ctx context.Context, c *client.Client, p *provider, call participant.Info) {
	var err error
	if held, open := p.confirm(call.Key); open {
		err = confirmed.Send(ctx, c, call.SagaID, call.Step, held)
	} else {
		err = confirmed.Decline(ctx, c, call.SagaID, call.Step, events.Error{Code: "released"})
	}
	if err != nil {
		log.Print(err) // a real handler answers 500, and the provider calls again
	}
}
