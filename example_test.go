package sagajet_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/participant"
)

type Trip struct {
	Cities []string
	Cents  int64
}

type Approval struct{ By string }

var book = participant.Action[string, string]{
	Name: "book", UndoName: "cancel",
	Do: func(_ context.Context, call participant.Call[string]) (string, error) {
		return "a room in " + call.Input, nil
	},
	Undo: func(context.Context, participant.UndoCall[string, string]) (found bool, err error) {
		return true, nil
	},
}

var hotels = &sagajet.Service{Name: "hotels"}

const approved = sagajet.Signal[Approval]("approved")

var travel = sagajet.Define("travel", func(f *sagajet.Flow, trip sagajet.Value[Trip]) sagajet.Value[[]string] {
	cities := sagajet.Field(trip, func(t *Trip) *[]string { return &t.Cities })
	cents := sagajet.Field(trip, func(t *Trip) *int64 { return &t.Cents })

	rooms := sagajet.ForEach(f, cities, func(f *sagajet.Flow, city sagajet.Value[string]) sagajet.Value[string] {
		return sagajet.Do(f, hotels, book, city, sagajet.Timeout(5*time.Second))
	}, sagajet.Concurrency(4))
	sagajet.Wait(f, approved, sagajet.When(cents.Above(1000_00)), sagajet.Timeout(24*time.Hour))
	return rooms
})

func Example() {
	ctx := context.Background()
	server, err := embedded.Start(embedded.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	js := server.JetStream()

	app, err := sagajet.Start(ctx, js, sagajet.Config{}, travel)
	if err != nil {
		log.Panic(err)
	}
	defer app.Close()
	rooms, err := travel.Run(ctx, app.Client, "trip-1", Trip{Cities: []string{"Oslo", "Rome"}, Cents: 400_00})
	fmt.Printf("%q %v\n", rooms, err)
	// Output: ["a room in Oslo" "a room in Rome"] <nil>
}
