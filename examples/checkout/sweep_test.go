package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/examples/checkout/shop"
	"github.com/sagajet/sagajet/sagatest"
)

func TestNoFaultLeavesAnOrderHalfDone(t *testing.T) {
	checkout := sagatest.Load(t, "checkout.yaml")
	runs := sagatest.Sweep(t, func() sagatest.Case {
		books := new(shop.Shop)
		return sagatest.Case{
			Saga:     checkout,
			Services: books.Services(),
			Input:    shop.Order{Order: 7, Items: []shop.Item{{SKU: "teapot", Count: 2}, {SKU: "cup", Count: 6}}, Total: "1200.50"},
			Signals:  map[string]any{"approved": true},
			Check: func(r *sagatest.Result) error {
				// Points are a bonus, and a withdrawn approval is itself an entry in the books.
				standing := slices.DeleteFunc(books.Standing(), func(effect string) bool {
					return strings.HasPrefix(effect, "withdraw") || (r.Status == events.Completed && strings.HasPrefix(effect, "award"))
				})
				var want []string
				if r.Status == events.Completed {
					want = []string{"confirm order 7", "charge 1200.50", "reserve 2 teapot", "reserve 6 cup", "dispatch order 7"}
				}
				if !slices.Equal(standing, want) {
					return fmt.Errorf("the saga is %s, and these effects stand: %q", r.Status, standing)
				}
				return nil
			},
		}
	})
	t.Log(runs, "runs")
}
