package bus_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/bus/embedded"
)

func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		log.Panic(err)
	}
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	server, err := embedded.Start(embedded.Config{})
	check(err)
	defer server.Close()
	js, err := bus.Connect(server.URL())
	check(err)
	defer js.Conn().Close()

	check(bus.EnsureStream(ctx, js, "shop.orders"))
	mailer, err := bus.Subscribe(ctx, js, bus.Subscription{Name: "mailer", Subject: "shop.orders"})
	check(err)

	placed, err := bus.NewEvent("/shop", "shop.order.placed", map[string]int{"order": 4711})
	check(err, bus.Publish(ctx, js, "shop.orders", placed))

	check(mailer.Run(ctx, func(_ context.Context, e bus.Event) error {
		fmt.Println(e.Type(), string(e.Data()))
		stop()
		return nil
	}))
	// Output: shop.order.placed {"order":4711}
}
