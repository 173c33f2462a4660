package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

// triggered returns a saga that ends at once, with a start trigger on shop.orders for each set of further keys.
func triggered(triggers ...string) string {
	var on []string
	for _, keys := range triggers {
		on = append(on, `{subject: shop.orders, id: "${event.data.order}", start: true, `+keys+`}`)
	}
	return `{name: order, on: [` + strings.Join(on, ", ") + `], steps: [{name: nap, sleep: 1ms}]}`
}

func redefine(site *sagarun.Site, yaml string) error {
	_, err := site.Client.Define(site.Ctx, client.DefineRequest{Definitions: sagarun.Parse(site.T, yaml)})
	return err
}

func makeShop(site *sagarun.Site, config jetstream.StreamConfig) {
	site.T.Helper()
	config.Name, config.Subjects = "SHOP", []string{"shop.>"}
	if _, err := site.JS.CreateStream(site.Ctx, config); err != nil {
		site.T.Fatal(err)
	}
}

func announceOrders(site *sagarun.Site, eventType, prefix string, n int) {
	for i := range n {
		announce(site, "shop.orders", eventType, fmt.Sprint(prefix, i))
	}
}

func awaitOrders(site *sagarun.Site, prefix string, n int) {
	site.T.Helper()
	for i := range n {
		site.Await(fmt.Sprint(prefix, i), "the event has run its saga", is(events.Completed))
	}
}

// awaitAllRead waits until the shop's stream has so many consumers, and none of them has anything left to read.
func awaitAllRead(site *sagarun.Site, consumers int) {
	site.T.Helper()
	natstest.Eventually(site.T, "every event is read", func() bool {
		stream, err := site.JS.Stream(site.Ctx, "SHOP")
		if err != nil {
			return false
		}
		idle := 0
		for info := range stream.ListConsumers(site.Ctx).Info() {
			if info.NumPending > 0 || info.NumAckPending > 0 {
				return false
			}
			idle++
		}
		return idle == consumers
	})
}

func hasNoSaga(site *sagarun.Site, id string) bool {
	_, err := site.Client.Get(site.Ctx, id)
	return errors.Is(err, client.ErrNotFound)
}

// subscribeToShop returns the events that a running subscriber hears.
func subscribeToShop(site *sagarun.Site) <-chan bus.Event {
	subscriber, err := bus.Subscribe(site.Ctx, site.JS, bus.Subscription{Name: "listener", Subject: "shop.orders", Logger: site.Log})
	if err != nil {
		site.T.Fatal(err)
	}
	heard := make(chan bus.Event, 64)
	natstest.Run(site.T, func(ctx context.Context) error {
		return subscriber.Run(ctx, func(_ context.Context, e bus.Event) error {
			heard <- e
			return nil
		})
	})
	return heard
}

func TestStreamThatIsMadeAgainLosesNoEvent(t *testing.T) {
	t.Parallel()
	for _, downtime := range []bool{false, true} {
		t.Run(fmt.Sprint("downtime=", downtime), func(t *testing.T) {
			t.Parallel()
			site := sagarun.New(t)
			makeShop(site, jetstream.StreamConfig{})
			stop := site.Coordinate(triggered(`type: placed`))
			heard := subscribeToShop(site)
			announceOrders(site, "placed", "old", 5)
			awaitOrders(site, "old", 5)
			awaitAllRead(site, 2)
			if downtime {
				stop()
			}
			must(t, site.JS.DeleteStream(site.Ctx, "SHOP"))
			makeShop(site, jetstream.StreamConfig{})
			announceOrders(site, "placed", "new", 6)
			if downtime {
				site.CoordinateWith(coordinator.Config{})
			}
			awaitOrders(site, "new", 6)
			natstest.Eventually(t, "the subscriber has heard all", func() bool { return len(heard) == 11 })
		})
	}
}

func TestNewVersionLosesNoEventThatBothAccept(t *testing.T) {
	t.Parallel()
	const (
		placed = `type: placed, when: "${event.data.order != ''}"`
		edited = `type: placed, when: "${size(event.data.order) > 0}"`
		other  = `type: placed, when: "${event.data.order == 'other'}"`
	)
	for name, versions := range map[string][]string{
		"type removed":             {triggered(placed), triggered(``)},
		"type added":               {triggered(``), triggered(placed)},
		"subject widened":          {triggered(placed), strings.Replace(triggered(placed), "shop.orders", `"shop.*"`, 1)},
		"edited and another first": {triggered(placed), triggered(other, edited)},
		"swapped":                  {triggered(placed, other), triggered(other, placed)},
		"changed twice":            {triggered(placed), triggered(``), triggered(edited, other)},
		"removed and back":         {triggered(placed), triggered(`type: withdrawn`), triggered(placed)},
	} {
		for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy} {
			t.Run(name+"/"+retention.String(), func(t *testing.T) {
				t.Parallel()
				site := sagarun.New(t)
				makeShop(site, jetstream.StreamConfig{Retention: retention})
				announce(site, "shop.orders", "placed", "earlier")
				site.Coordinate(versions[0])()
				announceOrders(site, "placed", "o", 10)
				for _, version := range versions[1:] {
					must(t, redefine(site, version))
				}
				site.CoordinateWith(coordinator.Config{})
				awaitOrders(site, "o", 10)
				if !hasNoSaga(site, "earlier") {
					t.Error("an event from before any trigger has started a saga")
				}
			})
		}
	}
}

func TestNewTriggerLeavesWaitingEventsThatNoOldOneAccepted(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	makeShop(site, jetstream.StreamConfig{})
	site.Coordinate(triggered(`type: placed`))()
	announceOrders(site, "quoted", "quote", 1)
	announceOrders(site, "placed", "o", 1)
	site.Coordinate(triggered(``))
	awaitAllRead(site, 1)
	if hasNoSaga(site, "o0") || !hasNoSaga(site, "quote0") {
		t.Errorf("the order is missing: %t; the quote is missing: %t", hasNoSaga(site, "o0"), hasNoSaga(site, "quote0"))
	}
}

func TestTriggerThatComesBackReadsWhatItMissedAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	makeShop(site, jetstream.StreamConfig{})
	var ran atomic.Int64
	working := func(keys string) string { return strings.Replace(triggered(keys), "sleep: 1ms", "do: work.a", 1) }
	site.CoordinateWith(coordinator.Config{Definitions: sagarun.Parse(t, working(``)), Retention: time.Second})
	site.Serve("work", noOp("a", &ran))
	must(t, redefine(site, working(`type: placed`)))
	announceOrders(site, "placed", "read", 3)
	awaitAllRead(site, 1)
	natstest.Eventually(t, "the sagas have run and are dropped", func() bool {
		return ran.Load() == 3 && hasNoSaga(site, "read0") && hasNoSaga(site, "read1") && hasNoSaga(site, "read2")
	})
	announceOrders(site, "quoted", "missed", 2)
	awaitAllRead(site, 1)
	must(t, redefine(site, working(``)))
	natstest.Eventually(t, "the missed events have run", func() bool { return ran.Load() >= 5 })
	awaitAllRead(site, 1)
	if ran.Load() != 5 || !hasNoSaga(site, "read0") {
		t.Errorf("%d sagas ran for 5 events", ran.Load())
	}
}

func TestVersionsThatAlternateUnderLoadLoseNoEvent(t *testing.T) {
	t.Parallel()
	const odd, even = `when: "${event.type == 'odd'}"`, `when: "${event.type == 'even'}"`
	versions := []string{triggered(odd, even), triggered(even, odd), triggered(`type: odd`, `type: even`), triggered(``)}
	site := sagarun.New(t)
	makeShop(site, jetstream.StreamConfig{})
	site.Coordinate(versions[0])
	site.CoordinateWith(coordinator.Config{})
	const rounds = 10
	for round := range rounds {
		announceOrders(site, "odd", fmt.Sprint("odd", round, "-"), 5)
		must(t, redefine(site, versions[(round+1)%len(versions)]))
		announceOrders(site, "even", fmt.Sprint("even", round, "-"), 5)
	}
	for round := range rounds {
		awaitOrders(site, fmt.Sprint("odd", round, "-"), 5)
		awaitOrders(site, fmt.Sprint("even", round, "-"), 5)
	}
}

// The first release deletes a replaced trigger's consumer, and makes a missing one to read only what is new.
func TestConsumerThatIsDeletedOrMadeAgainLosesNoEvent(t *testing.T) {
	t.Parallel()
	for _, madeAgain := range []bool{false, true} {
		site := sagarun.New(t)
		makeShop(site, jetstream.StreamConfig{})
		site.Coordinate(triggered(`type: placed`))()
		announceOrders(site, "placed", "o", 10)
		stream, err := site.JS.Stream(site.Ctx, "SHOP")
		must(t, err)
		name := <-stream.ConsumerNames(site.Ctx).Name()
		must(t, stream.DeleteConsumer(site.Ctx, name))
		if madeAgain {
			_, err = stream.CreateConsumer(site.Ctx, jetstream.ConsumerConfig{Durable: name, FilterSubject: "shop.orders", DeliverPolicy: jetstream.DeliverNewPolicy})
			must(t, err)
		}
		site.CoordinateWith(coordinator.Config{})
		awaitOrders(site, "o", 10)
	}
}

func TestStreamThatATriggerCannotWorkWithIsRefusedByItsSetting(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.CoordinateWith(coordinator.Config{})
	for setting, config := range map[string]jetstream.StreamConfig{
		"inactive_threshold": {ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: time.Minute}},
		"retention":          {Retention: jetstream.WorkQueuePolicy},
		"subject_transform":  {SubjectTransform: &jetstream.SubjectTransformConfig{Source: "shop.*", Destination: "kept.{{wildcard(1)}}"}},
	} {
		makeShop(site, config)
		if err := redefine(site, triggered(``)); !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), setting) {
			t.Errorf("%s: %v", setting, err)
		}
		must(t, site.JS.DeleteStream(site.Ctx, "SHOP"))
	}
	makeShop(site, jetstream.StreamConfig{
		AllowDirect: true, ConsumerLimits: jetstream.StreamConsumerLimits{MaxAckPending: 3},
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: "shop.returns", Destination: "returns"},
	})
	must(t, redefine(site, triggered(``)))
	announceOrders(site, "placed", "o", 10)
	awaitOrders(site, "o", 10)
}

func TestEventsAsRealProducersSendThemAreRead(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	makeShop(site, jetstream.StreamConfig{})
	site.Coordinate(`
	name: order
	on:
	  - {subject: shop.orders, type: placed, id: "${event.id}", start: true}
	  - {subject: shop.orders, type: noted, id: "${event.id}", with: "${[event.subject, event['tenant-id']]}", start: true}
	steps: [{name: nap, sleep: 1ms}]`)
	heard := subscribeToShop(site)
	const order, encoded = `{"n":1}`, `"eyJuIjoxfQ=="`
	const noted = `"type":"noted","subject":"s","tenant-id":"t",`
	cases := []struct{ members, header, body, input string }{
		{header: "ce-type:noted\nce-subject:15% off\nce-tenant-id:a%20b", body: "\xff\xfe", input: `["15% off","a b"]`},
		{header: "ce-type:placed\nce-time:yesterday\nce-note:\xff\nContent-Type:application/json", body: "\uFEFF" + order, input: order},
		{members: `"type":"placed","tenant-id":"t","data":` + order, input: order},
		{members: `"type":"placed","datacontenttype":"application/vnd.x+json","data":` + order, input: order},
		{members: `"type":"placed","datacontenttype":"Application/JSON ; charset=utf-8","data":` + order, input: order},
		{members: `"type":"placed","datacontenttype":null,"time":null,"data":` + order, input: order},
		{members: `"type":"placed","data":` + order + `,"data_base64":null`, input: order},
		{members: `"type":"placed","data_base64":` + encoded + `,"data":null`, input: order},
		{members: `"type":"placed","data":null,"data_base64":"eyJuIjoxfQ"`, input: order},
		{members: `"type":"placed","sequence":5000000000,"meta":{"a":[1]},"dataschema":"order.json","data":` + order, input: order},
		{members: `"type":"placed","datacontenttype":"text/plain","data":"hi"`, input: `"hi"`},
		{members: noted + `"data_base64":"//4="`, input: `["s","t"]`},
		{members: noted + `"data_base64":"not base64!"`, input: `["s","t"]`},
		{members: `"type":"other","data_base64":7`},
	}
	for i, c := range cases {
		msg := &nats.Msg{Subject: "shop.orders", Data: fmt.Appendf(nil, `{"specversion":"1.0","id":"%d","source":"/shop",%s}`, i, c.members)}
		if c.header != "" {
			msg.Data, msg.Header = []byte(c.body), nats.Header{"ce-specversion": {"1.0"}, "ce-id": {fmt.Sprint(i)}, "ce-source": {"/shop"}}
			for line := range strings.SplitSeq(c.header, "\n") {
				name, value, _ := strings.Cut(line, ":")
				msg.Header.Set(name, value)
			}
		}
		_, err := site.JS.PublishMsg(site.Ctx, msg)
		must(t, err)
	}
	awaitAllRead(site, 3)
	if parked, err := site.Client.Parked(site.Ctx); err != nil || len(parked) > 0 || len(heard) != len(cases) {
		t.Fatalf("the subscriber heard %d of %d; parked: %+v, %v", len(heard), len(cases), parked, err)
	}
	for i, c := range cases {
		if e := <-heard; c.members != "" && c.input == order && string(e.Clone().Data()) != order {
			t.Errorf("event %d: the subscriber got %s", i, e.Data())
		}
		if s, err := site.Client.Get(site.Ctx, fmt.Sprint(i)); c.input != "" && (err != nil || string(s.Input) != c.input) {
			t.Errorf("event %d: %+v, %v", i, s, err)
		}
	}
	_, err := site.JS.Publish(site.Ctx, "shop.orders", []byte(`{"specversion":"1.0","id":"x","source":"/shop","type":"placed","data_base64":"//4="}`))
	must(t, err)
	if reason := awaitParked(site, 1)[0].Reason; !strings.Contains(reason, "neither JSON nor text") {
		t.Errorf("binary data that is read is parked for: %s", reason)
	}
}
