package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/saga"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	ctx := context.Background()
	server, err := embedded.Start(embedded.Config{})
	check(err)
	defer server.Close()
	definitions, err := saga.Parse("loan.yaml", []byte(`
name: loan
steps:
  - {name: decision, wait: decided}
  - {name: refuse, when: "${!steps.decision}", fail: {code: refused, message: the desk said no}}`))
	check(err)
	app, err := sagajet.Start(ctx, server.JetStream(), sagajet.Config{Coordinator: coordinator.Config{Definitions: definitions}})
	check(err)
	defer app.Close()

	sagas, err := client.New(server.JetStream(), client.Config{})
	check(err)
	defer sagas.Close()
	_, err = sagas.Start(ctx, client.StartRequest{Name: "loan", ID: "loan-7", Input: map[string]int{"amount": 5000}})
	check(err)
	_, err = sagas.Signal(ctx, client.SignalRequest{ID: "loan-7", Signal: "decided", Data: false})
	check(err)
	ended, err := sagas.Wait(ctx, "loan-7")
	check(err)

	var failure *events.Error
	if errors.As(ended.Err(), &failure) {
		fmt.Println(ended.Status, "because of", failure.Code)
	}
	// Output: compensated because of refused
}
