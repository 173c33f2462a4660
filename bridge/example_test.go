package bridge_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
)

func Example() {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Printf("%s %s %.70s\n", r.URL.Path, r.Header.Get("Idempotency-Key"), body)
		fmt.Fprint(w, `{"receipt": 1}`)
	}))
	defer service.Close()

	// A program gives the same Config to bridge.New, and calls Run.
	action, err := bridge.Action(bridge.Config{Config: participant.Config{Service: "bank"}, URL: service.URL + "/v1"})
	if err != nil {
		log.Fatal(err)
	}
	bank, err := handlertest.New(participant.Config{}, action)
	if err != nil {
		log.Fatal(err)
	}
	step := bank.Step("debit", map[string]int{"cents": 1990})
	step.SagaID, step.UndoName = "order-7", "refund"
	step.Do(context.Background())
	step.Undo(context.Background())
	// Output:
	// /v1/debit order-7:debit {"cents":1990}
	// /v1/refund order-7:debit/undo {"key":"order-7:debit","input":{"cents":1990},"output":{"receipt":1},"
}

// An API that cannot be changed is described, in Go as here or in a file for [bridge.ParseFile].
func ExampleEndpoint() {
	hotel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.URL)
		fmt.Fprint(w, `{"id": "r-7"}`)
	}))
	defer hotel.Close()

	handlers, err := bridge.Handlers(bridge.Config{
		Config: participant.Config{Service: "hotel"},
		URL:    hotel.URL + "/v2",
		Endpoints: map[string]bridge.Endpoint{
			"reserve": {Path: "/reservations"},
			"release": {Method: http.MethodDelete, Path: "/reservations/${output.id}", Statuses: bridge.Statuses{404: bridge.NothingFound}},
		},
	})
	if err != nil {
		panic(err)
	}
	service, _ := handlertest.New(participant.Config{}, handlers...)
	step := service.Step("reserve", map[string]string{"city": "Lisbon"})
	step.UndoName = "release"
	fmt.Println(step.Do(context.Background()))
	fmt.Println(step.Undo(context.Background()))
	// Output:
	// POST /v2/reservations
	// succeeded
	// DELETE /v2/reservations/r-7
	// succeeded undone
}
