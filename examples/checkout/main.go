// Checkout runs checkout.yaml, which uses the whole language, for one order. It only publishes the shop's and the
// desk's events; the saga's triggers do the rest.
//
//	go run ./examples/checkout
//	go run ./examples/checkout -refuse dispatch
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/examples/checkout/shop"
	"github.com/sagajet/sagajet/saga"
)

//go:embed checkout.yaml
var source string

func main() {
	refuse := flag.String("refuse", "", "decline this action: reserve, charge, award, dispatch or confirm")
	coolOff := flag.Duration("cool-off", time.Second, "how long to sleep, in place of the definition's hour")
	flag.Parse()
	if err := run(context.Background(), *refuse, *coolOff); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, refuse string, coolOff time.Duration) error {
	definitions, err := saga.Parse("checkout.yaml", []byte(strings.Replace(source, "sleep: 1h", "sleep: "+coolOff.String(), 1)))
	if err != nil {
		return err
	}
	services := &shop.Shop{
		Report: func(effect string) { fmt.Println(effect) },
		Refuse: func(effect string) bool { return strings.HasPrefix(effect, refuse+" ") },
	}
	checkout := sagajet.From[shop.Order, shop.Shipment](definitions[0], services.Services()...)

	server, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer server.Close()
	js := server.JetStream()
	app, err := sagajet.Start(ctx, js, sagajet.Config{CreateStreams: true}, checkout)
	if err != nil {
		return err
	}
	defer app.Close()

	order := shop.Order{Order: 7, Items: []shop.Item{{SKU: "teapot", Count: 2}}, Total: "1200.50"}
	if err := publish(ctx, js, "shop.orders", "shop.order.placed", order); err != nil {
		return err
	}
	if err := publish(ctx, js, "desk.decisions", "desk.approved", map[string]int{"order": order.Order}); err != nil {
		return err
	}
	if shipment, err := checkout.Wait(ctx, app.Client, "order-7"); err != nil {
		fmt.Println("not completed:", err)
	} else {
		fmt.Println("completed, with tracking number", shipment.Tracking)
	}
	return nil
}

func publish(ctx context.Context, js jetstream.JetStream, subject, eventType string, data any) error {
	event, err := bus.NewEvent("/shop", eventType, data)
	if err != nil {
		return err
	}
	return bus.Publish(ctx, js, subject, event)
}
