package main

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/bus"
)

// message is the data of every event here.
type message struct {
	Order int    `json:"order"`
	Text  string `json:"text,omitempty"`
}

// service reads requests from NAME.requests, and publishes answers to NAME.answers. It knows nothing of sagas.
type service struct {
	name string
	// handle says what it did, and the type of its answer if it has one.
	handle func(request string, order message) (did, answer string)
}

var services = []service{
	{"stock", func(request string, m message) (did, answer string) {
		if request == "stock.release" {
			return fmt.Sprint("released order ", m.Order), ""
		}
		return fmt.Sprint("reserved order ", m.Order), "stock.reserved"
	}},
	{"payments", func(request string, m message) (did, answer string) {
		switch {
		case request == "payment.refund":
			return fmt.Sprint("refunded order ", m.Order), ""
		case m.Order == 2:
			return "the card for order 2 has expired", "payment.refused"
		}
		return fmt.Sprint("charged order ", m.Order), "payment.charged"
	}},
	{"mail", func(_ string, m message) (did, answer string) { return "sorry, " + m.Text, "" }},
}

// serve handles one request. It may come twice, or after the event that takes it back, so a real service keeps the
// state of each order.
func (s service) serve(ctx context.Context, js jetstream.JetStream, request bus.Event) (did string, err error) {
	var m message
	if err := request.DataAs(&m); err != nil {
		return "", err
	}
	did, answer := s.handle(request.Type(), m)
	if answer != "" {
		err = publish(ctx, js, s.name+".answers", answer, message{m.Order, did})
	}
	return s.name + ": " + did, err
}

func publish(ctx context.Context, js jetstream.JetStream, subject, eventType string, data message) error {
	event, err := bus.NewEvent("/"+subject, eventType, data)
	if err != nil {
		return err
	}
	return bus.Publish(ctx, js, subject, event)
}
