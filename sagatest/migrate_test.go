package sagatest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/replay"
	"github.com/sagajet/sagajet/sagatest"
)

// echoShop answers each action with its input, and undoes only what it has the output of.
func echoShop(names ...string) []*sagajet.Service {
	service := &sagajet.Service{Name: "shop"}
	for _, name := range names {
		service.Actions = append(service.Actions, participant.Action[any, any]{
			Name: name, UndoName: "undo_" + name,
			Do: func(_ context.Context, call participant.Call[any]) (any, error) { return call.Input, nil },
			Undo: func(_ context.Context, call participant.UndoCall[any, any]) (bool, error) {
				return call.Output != nil, nil
			},
		})
	}
	return []*sagajet.Service{service}
}

// The exported saga has been paid, and is stuck on a typo in its next step. The mend ships it, and charges nothing again.
func ExampleRun_migration() {
	t := new(testing.T) // your test's own
	stuck, err := replay.LoadFile("testdata/stuck-order.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	services := echoShop("pay", "ship")
	r := sagatest.Run(t, sagatest.Case{From: stuck, Saga: sagatest.Load(t, "testdata/mended-order.yaml"), Services: services})
	// r.Status is completed, and r.Calls is [shop.ship]
	fmt.Println(r.Status, r.Calls, string(r.Output))
	// Output: completed [shop.ship] "1 Main Street"
}

func TestAnUnsafeMendIsRefusedWithTheStepsName(t *testing.T) {
	stuck, err := replay.LoadFile("testdata/stuck-order.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for want, definition := range map[string]string{
		"step pay may have had an effect": "{name: order, steps: [{name: charge, do: shop.pay, pivot: true}]}",
		"exported saga is named order":    "{name: other, steps: [{name: pay, do: shop.pay, pivot: true}]}",
	} {
		c := sagatest.Case{From: stuck, Saga: sagajet.From[any, any](sagarun.Parse(t, definition)[0]), Services: echoShop("pay")}
		wantFailure(t, func(t testing.TB) { sagatest.Run(t, c) }, want)
	}
}

func TestASagaExportedInFlightGoesOnAndIsUndoneWithItsOldOutputs(t *testing.T) {
	const definition = `{name: order, steps: [
		{name: hold, do: shop.hold, compensate: shop.undo_hold},
		{name: all, parallel: [{name: pay, do: shop.pay, await: true, compensate: shop.undo_pay}, {name: go, wait: go},
			{name: pack, do: depot.pack, compensate: none}]}]}`
	site := sagarun.New(t)
	site.Coordinate(definition)
	site.Serve("shop", echoShop("hold", "pay")[0].Actions...)
	site.Start("order", "o-1", 30)
	site.Await("o-1", "the payment is accepted", func(s *client.Saga) bool { return s.Step("pay") != nil && s.Step("pay").Awaiting })
	journal, err := replay.Open(site.Ctx, site.JS, replay.Config{})
	if err != nil {
		t.Fatal(err)
	}
	history, err := journal.History(site.Ctx, "o-1")
	if err != nil {
		t.Fatal(err)
	}
	mended := strings.TrimSuffix(definition, "]}") + ", {name: ship, do: shop.ship, compensate: none}]}"
	setup := func() sagatest.Case {
		return sagatest.Case{
			From: history, Saga: sagajet.From[any, any](sagarun.Parse(t, mended)[0]),
			Services: append(echoShop("hold", "pay", "ship"), &sagajet.Service{Name: "depot", Actions: echoShop("pack")[0].Actions}),
			Signals:  map[string]any{"go": nil}, Completions: []sagatest.Completion{{Step: "pay"}},
		}
	}
	if r := sagatest.Run(t, setup()); r.Status != events.Completed || !slices.Equal(r.Calls, []string{"depot.pack", "shop.ship"}) {
		t.Errorf("want it completed with nothing repeated:\n%s", r.Story())
	}
	r := sagatest.Run(t, setup(), sagatest.Declined("ship"))
	if r.Status != events.Compensated || len(r.Owed) > 0 || !slices.Equal(r.Calls, []string{"depot.pack", "shop.undo_pay", "shop.undo_hold"}) {
		t.Errorf("want what was done before the export undone:\n%s", r.Story())
	}
	sagatest.Sweep(t, setup)
}
