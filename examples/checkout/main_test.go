package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/examples/checkout/shop"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/saga"
)

func Example() {
	if err := run(context.Background(), "", time.Millisecond); err != nil {
		fmt.Println(err)
	}
	// Output:
	// reserve 2 teapot
	// charge 1200.50
	// award points for order 7
	// dispatch order 7
	// confirm order 7
	// completed, with tracking number TRK-7
}

// attempt is one order's way through the saga.
type attempt struct {
	// edits shorten a wait in the definition, as pairs of old and new text.
	edits []string
	// refuse begins the effect that is declined.
	refuse                                     string
	emptyCart, unapproved, withdrawn, noStream bool

	status events.Status
	// failure is the saga's error, as step/code.
	failure string
	// effects are those after the two reservations, which may come in either order.
	effects string
}

func TestEachStepFailingInTurnGivesItsRollback(t *testing.T) {
	const (
		releases  = "release 1 cup, release 2 teapot"
		approval  = "withdraw approval of order 7, " + releases
		paid      = "charge 1200.50, award points for order 7, "
		allUndone = paid + "revoke points for order 7, refund 1200.50, " + approval
	)
	brief := []string{"sleep: 1h", "sleep: 1ms"}
	for step, a := range map[string]attempt{
		"check":    {emptyCart: true, status: events.Compensated, failure: "check/empty_cart"},
		"reserve":  {refuse: "reserve 1 cup", status: events.Compensated, failure: "reserve[1]/refused", effects: "release 2 teapot"},
		"approval": {edits: []string{"timeout: 1d", "timeout: 1ms"}, unapproved: true, status: events.Compensated, failure: "approval/timeout", effects: releases},
		"pay":      {refuse: "charge", status: events.Compensated, failure: "pay/refused", effects: approval},
		"points":   {edits: brief, refuse: "award", status: events.Completed, effects: "charge 1200.50, dispatch order 7, confirm order 7"},
		"cool_off": {withdrawn: true, status: events.Compensated, failure: "/cancelled", effects: allUndone},
		"tell": {edits: append([]string{"name: tell,", "name: tell, retry: {attempts: 1},"}, brief...), noStream: true,
			status: events.Compensated, failure: "tell/unavailable", effects: allUndone},
		"ship":   {edits: brief, refuse: "dispatch", status: events.Compensated, failure: "ship/refused", effects: allUndone},
		"notify": {edits: brief, refuse: "confirm", status: events.Stuck, failure: "notify/refused", effects: paid + "dispatch order 7"},
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			ended, effects, standing := a.run(t)
			var failure string
			if ended.Error != nil {
				failure = ended.Error.Step + "/" + ended.Error.Code
			}
			if ended.Status != a.status || failure != a.failure {
				t.Errorf("the saga is %s with %v", ended.Status, ended.Error)
			}
			// A step in flight beside the one that fails may be stopped before it has any effect.
			if want := a.effects; !slices.Contains(effects, "reserve 2 teapot") {
				a.effects = strings.TrimSuffix(want, "release 2 teapot")
			} else if a.noStream && !slices.Contains(effects, "award points for order 7") {
				a.effects = "charge 1200.50, refund 1200.50, " + approval
			}
			effects = slices.DeleteFunc(effects, func(e string) bool { return strings.HasPrefix(e, "reserve") })
			if got := strings.Join(effects, ", "); got != a.effects {
				t.Errorf("effects: %s\nwant:    %s", got, a.effects)
			}
			if a.status == events.Compensated && slices.ContainsFunc(standing, func(e string) bool { return !strings.HasPrefix(e, "withdraw") }) {
				t.Errorf("these still stand: %v", standing)
			}
		})
	}
}

func (a attempt) run(t *testing.T) (ended *client.Saga, effects, standing []string) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, js := natstest.Context(t), natstest.Server(t).JetStream()
	definitions, err := saga.Parse("checkout.yaml", []byte(strings.NewReplacer(a.edits...).Replace(source)))
	check(err)
	var mu sync.Mutex
	services := &shop.Shop{
		Refuse: func(effect string) bool { return a.refuse != "" && strings.HasPrefix(effect, a.refuse) },
		Report: func(effect string) {
			mu.Lock()
			defer mu.Unlock()
			effects = append(effects, effect)
		},
	}
	app, err := sagajet.Start(ctx, js, sagajet.Config{CreateStreams: true}, sagajet.From[any, any](definitions[0], services.Services()...))
	check(err)
	defer func() { check(app.Close()) }()

	order := shop.Order{Order: 7, Items: []shop.Item{{SKU: "teapot", Count: 2}, {SKU: "cup", Count: 1}}, Total: "1200.50"}
	if a.emptyCart {
		order.Items = []shop.Item{}
	}
	if a.noStream {
		stream, err := js.StreamNameBySubject(ctx, "shop.invoices")
		check(err)
		check(js.DeleteStream(ctx, stream))
	}
	check(publish(ctx, js, "shop.orders", "shop.order.placed", order))
	if !a.unapproved {
		check(publish(ctx, js, "desk.decisions", "desk.approved", order))
	}
	if a.withdrawn {
		_, err = app.Client.WaitUntil(ctx, "order-7", "points")
		check(err)
		check(publish(ctx, js, "shop.orders", "shop.order.withdrawn", order))
	}
	ended, err = app.Client.Wait(ctx, "order-7")
	check(err)
	standing = services.Standing()
	mu.Lock()
	defer mu.Unlock()
	return ended, slices.Clone(effects), standing
}
