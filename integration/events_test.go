package integration

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

const orderSaga = `
	name: order
	on:
	  - {subject: shop.orders, type: placed, id: "order-${event.data.order}", start: true}
	  - {subject: desk.decisions, type: approved, id: "order-${event.data.order}", signal: approved}
	  - {subject: shop.orders, type: withdrawn, id: "order-${event.data.order}", cancel: true}
	steps:
	  - {name: note, do: work.a}
	  - {name: approval, wait: approved}`

func announce(site *sagarun.Site, subject, eventType string, order any) {
	site.T.Helper()
	e, err := bus.NewEvent("/shop", eventType, map[string]any{"order": order})
	if err == nil {
		err = bus.Publish(site.Ctx, site.JS, subject, e)
	}
	if err != nil {
		site.T.Fatal(err)
	}
}

func is(status events.Status) func(*client.Saga) bool {
	return func(s *client.Saga) bool { return s.Status == status }
}

func awaitParked(site *sagarun.Site, n int) (list []client.ParkedEvent) {
	site.T.Helper()
	natstest.Eventually(site.T, strconv.Itoa(n)+" events are parked", func() bool {
		list, _ = site.Client.Parked(site.Ctx)
		return len(list) == n
	})
	return list
}

func TestEventsDuringDowntimeStartTheirSagasOnceAndOlderOnesNone(t *testing.T) {
	t.Parallel()
	const orders = 200
	site := sagarun.New(t)
	if err := bus.EnsureStream(site.Ctx, site.JS, "shop.orders"); err != nil {
		t.Fatal(err)
	}
	announce(site, "shop.orders", "placed", "old")
	site.Coordinate(orderSaga)()
	for i := range orders {
		announce(site, "desk.decisions", "approved", i) // before its saga exists
		announce(site, "shop.orders", "placed", i)
		announce(site, "shop.orders", "placed", i)
	}
	var ran atomic.Int64
	site.Serve("work", noOp("a", &ran))
	site.Coordinate(strings.Replace(orderSaga, "name: note", "name: noted", 1)) // a new version keeps the position
	for i := range orders {
		site.Await("order-"+strconv.Itoa(i), "the order is complete", is(events.Completed))
	}
	if _, err := site.Client.Get(site.Ctx, "order-old"); !errors.Is(err, client.ErrNotFound) || ran.Load() != orders {
		t.Errorf("%d steps ran for %d orders; the old event: %v", ran.Load(), orders, err)
	}
	awaitParked(site, 0)
}

func TestTriggerFromAllReadsOlderEvents(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	if err := bus.EnsureStream(site.Ctx, site.JS, "shop.>"); err != nil {
		t.Fatal(err)
	}
	announce(site, "shop.orders", "placed", "old")
	site.Coordinate(`{name: all, on: [{subject: shop.orders, id: "${event.data.order}", start: true, from: all}], steps: [{name: nap, sleep: 1ms}]}`)
	site.Await("old", "the old event has run", is(events.Completed))
}

func TestBinaryEventStartsASagaAndAnotherCancelsIt(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(orderSaga)
	site.Serve("work", noOp("a", new(atomic.Int64)))
	const data = `{"order":9007199254740993,"total":19.90}`
	_, err := site.JS.PublishMsg(site.Ctx, &nats.Msg{Subject: "shop.orders", Data: []byte(data), Header: nats.Header{
		"CE-SpecVersion": {"1.0"}, "ce-id": {"a%20b"}, "ce-source": {"/shop"}, "ce-type": {"placed"}, "ce-datacontenttype": {"application/json"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	announce(site, "shop.orders", "withdrawn", json.Number("9007199254740993"))
	if s := site.Await("order-9007199254740993", "the order is cancelled", is(events.Compensated)); string(s.Input) != data || s.Error.Code != events.CodeCancelled {
		t.Errorf("input %s, error %v", s.Input, s.Error)
	}
}

func TestMalformedAndOrphanedEventsAreParkedAndCanBeRetried(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.CoordinateWith(coordinator.Config{Definitions: sagarun.Parse(t, orderSaga), CreateStreams: true, EarlyWait: 200 * time.Millisecond})
	site.Serve("work", noOp("a", new(atomic.Int64)))
	if _, err := site.JS.Publish(site.Ctx, "desk.decisions", []byte("not an event")); err != nil {
		t.Fatal(err)
	}
	announce(site, "desk.decisions", "approved", 1)
	list := awaitParked(site, 2)
	malformed, orphan := list[0], list[1]
	if !strings.Contains(malformed.Reason, "not a CloudEvent") || malformed.Body != "not an event" || orphan.Saga != "order-1" {
		t.Fatalf("%+v", list)
	}
	if _, err := site.Client.RetryParked(site.Ctx, orphan.ID); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("a retry before the saga exists: %v", err)
	}
	announce(site, "shop.orders", "placed", 1)
	site.Await("order-1", "the order has started", is(events.Running))
	if _, err := site.Client.RetryParked(site.Ctx, orphan.ID); err != nil {
		t.Fatal(err)
	}
	site.Await("order-1", "the order is complete", is(events.Completed))
	if _, err := site.Client.RetryParked(site.Ctx, malformed.ID); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a retry of the malformed event: %v", err)
	}
	awaitParked(site, 1)
	if err := site.Client.DropParked(site.Ctx, malformed.ID); err != nil {
		t.Fatal(err)
	}
	awaitParked(site, 0)
}

func TestSignalBeforeItsSagaIsKeptOnlyIfItSaysSo(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: w, steps: [{name: nap, sleep: 50ms}, {name: go, wait: go}]}`)
	if _, err := site.Client.Signal(site.Ctx, client.SignalRequest{ID: "s", Signal: "go", Data: "lost"}); !errors.Is(err, client.ErrNotFound) {
		t.Fatal(err)
	}
	if result, err := site.Client.Signal(site.Ctx, client.SignalRequest{ID: "s", Signal: "go", Data: "kept", Early: true}); err != nil || result.Confirmed {
		t.Fatal(result, err)
	}
	if s := site.Run("w", "s", nil); string(s.Output) != `"kept"` {
		t.Errorf("%+v", s)
	}
}

func TestSubjectThatNoStreamCapturesIsRefused(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: other, steps: [{name: nap, sleep: 1ms}]}`)
	for yaml, text := range map[string]string{
		orderSaga: "--create-streams",
		`{name: e, steps: [{name: tell, emit: {subject: nowhere, type: t}}]}`: "--create-streams",
	} {
		_, err := site.Client.Define(site.Ctx, client.DefineRequest{Definitions: sagarun.Parse(t, yaml)})
		if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), text) {
			t.Errorf("%v", err)
		}
	}
	if defined, err := site.Client.Definitions(site.Ctx); err != nil || len(defined) != 1 {
		t.Errorf("%d sagas are defined: %v", len(defined), err)
	}
}

func TestSubscriberHearsWhatASagaEmitsAndHowItEnds(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: e, steps: [{name: tell, emit: {subject: shop.invoices, type: due}, with: {total: "${input}"}}]}`)
	heard := make(chan string, 8)
	var subscribers []*bus.Subscriber
	for _, subject := range []string{"shop.invoices", events.Namespace("").Lifecycle("e", "*")} {
		subscriber, err := bus.Subscribe(site.Ctx, site.JS, bus.Subscription{Name: "listener", Subject: subject, Logger: site.Log})
		if err != nil {
			t.Fatal(err)
		}
		subscribers = append(subscribers, subscriber)
	}
	site.Run("e", "s", raw("19.90"))
	for _, subscriber := range subscribers {
		var failed atomic.Bool
		natstest.Run(t, func(ctx context.Context) error {
			return subscriber.Run(ctx, func(_ context.Context, e bus.Event) error {
				if !failed.Swap(true) {
					panic("the first delivery fails")
				}
				heard <- e.Type() + " " + string(e.Data())
				return nil
			})
		})
	}
	got := []string{<-heard, <-heard}
	slices.Sort(got)
	if got[0] != `due {"total":19.90}` || !strings.HasPrefix(got[1], `sagajet.saga.completed.v1 {"saga":"s"`) || strings.Contains(got[1], "19.90") {
		t.Errorf("%q", got)
	}
}
