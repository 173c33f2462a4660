package integration

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

func publish(site *sagarun.Site, s *store.Store, subject string, body []byte) uint64 {
	site.T.Helper()
	seq, err := s.Journal.Publish(site.Ctx, subject, body)
	if err != nil {
		site.T.Fatal(err)
	}
	return seq
}

// deliver publishes an input, and waits until its saga has applied it.
func deliver(site *sagarun.Site, s *store.Store, id, subject string, body []byte) {
	site.T.Helper()
	seq := publish(site, s, subject, body)
	natstest.Eventually(site.T, "the input is applied", func() bool {
		r, _ := s.Load(site.Ctx, id)
		return r != nil && r.LastSeq >= seq
	})
}

func event(site *sagarun.Site, s *store.Store, eventType string, data any) []byte {
	site.T.Helper()
	body, err := s.Request(eventType, data)
	if err != nil {
		site.T.Fatal(err)
	}
	return body
}

func signal(site *sagarun.Site, id, name string) {
	site.T.Helper()
	_, err := site.Client.Signal(site.Ctx, client.SignalRequest{ID: id, Signal: name})
	must(site.T, err)
}

func do(name string, handler func(call) (any, error)) participant.Handler {
	return participant.Action[any, any]{Name: name, Do: func(_ context.Context, c call) (any, error) { return handler(c) }}
}

// metric sums the samples of a counter or gauge that have the given label values.
func metric(t testing.TB, registry *prometheus.Registry, name string, values ...string) (sum float64) {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			matched := 0
			for _, label := range m.GetLabel() {
				if slices.Contains(values, label.GetValue()) {
					matched++
				}
			}
			if family.GetName() == name && matched == len(values) {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func TestResultStoredWhileNoCoordinatorIsUpWinsOverItsTimeout(t *testing.T) {
	t.Parallel()
	const definition = `{name: one, steps: [{name: a, do: work.a, timeout: 3s, retry: {attempts: 1}}]}`
	site := sagarun.New(t)
	stop := site.Coordinate(definition)
	started, err := site.Client.Start(site.Ctx, client.StartRequest{Name: "one", ID: "s"})
	if err != nil {
		t.Fatal(err)
	}
	stop()
	s := site.Store()
	natstest.Eventually(t, "the timeout is long past", func() bool { return s.Now().After(started.Saga.Due.Add(time.Second)) })
	publish(site, s, s.Namespace.Result(s.Partition("s"), "work"), event(site, s, events.TypeResult, events.Result{
		Saga: "s", Instance: started.Saga.Instance, Step: "a", Phase: events.PhaseDo, Attempt: 1, Outcome: events.Succeeded, Output: json.RawMessage("7"),
	}))
	site.Coordinate(definition)
	if ended, err := site.Client.Wait(site.Ctx, "s"); err != nil || ended.Status != events.Completed || string(ended.Output) != "7" {
		t.Fatalf("%+v, %v", ended, err)
	}
}

func TestTimerFiresAfterARestartWithNoTraffic(t *testing.T) {
	t.Parallel()
	const definition = `{name: nap, steps: [{name: nap, sleep: 2s}]}`
	site := sagarun.New(t)
	stop := site.Coordinate(definition)
	site.Start("nap", "s", nil)
	stop()
	site.Coordinate(definition)
	if s, err := site.Client.Wait(site.Ctx, "s"); err != nil || s.Status != events.Completed || s.Ended.Sub(s.Created) < 2*time.Second {
		t.Fatalf("%+v, %v", s, err)
	}
}

func TestStaleTimerChangesNothing(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: one, steps: [{name: a, do: work.a, timeout: 1h, retry: {attempts: 2, delay: 10ms}}]}`)
	second, release := newGate(t), newGate(t)
	site.Serve("work", do("a", func(c call) (any, error) {
		if c.Attempt == 1 {
			return nil, errLost
		}
		second.open()
		<-release.opened
		return nil, nil
	}))
	site.Start("one", "s", nil)
	second.await(t, "attempt 2 has begun")
	s := site.Store()
	fire := func(want events.Status) {
		t.Helper()
		before, _ := site.Client.Get(site.Ctx, "s")
		deliver(site, s, "s", s.Namespace.Input(s.Partition("s"), events.KindTimer), event(site, s, events.TypeTimer, events.Timer{Saga: "s", Instance: before.Instance}))
		if after, _ := site.Client.Get(site.Ctx, "s"); after.Status != want || after.Due != before.Due || !reflect.DeepEqual(after.Steps, before.Steps) {
			t.Fatalf("before the timer: %+v\nafter it: %+v", before, after)
		}
	}
	fire(events.Running)
	release.open()
	site.Await("s", "the saga has ended", func(s *client.Saga) bool { return s.Status.Ended() })
	fire(events.Completed)
}

func TestJunkAndOtherServicesAnswersAreCountedAndPassedOver(t *testing.T) {
	t.Parallel()
	site, registry := sagarun.New(t), prometheus.NewRegistry()
	site.CoordinateWith(coordinator.Config{Registerer: registry, Definitions: sagarun.Parse(t, `{name: one, steps: [{name: a, do: work.a, timeout: 1h}]}`)})
	site.Start("one", "s", nil)
	s := site.Store()
	started, _ := site.Client.Get(site.Ctx, "s")
	forged := events.Result{Saga: "s", Instance: started.Instance, Step: "a", Phase: events.PhaseDo, Attempt: 1, Outcome: events.Declined}
	ns, partition := s.Namespace, s.Partition("s")
	junk := []struct {
		subject string
		body    []byte
	}{
		{ns.Result(partition, "work"), []byte("not JSON")},
		{ns.Result(partition, "work"), nil},
		{ns.Result(partition, "work"), []byte(strings.Repeat("[", 500_000))},
		{ns.Result(partition, "other"), event(site, s, events.TypeResult, forged)},
		{ns.Result((partition+1)%8, "work"), event(site, s, events.TypeResult, forged)},
		{ns.Result(partition, "work"), event(site, s, events.TypeOperation, events.Operation{Saga: "s", Verb: events.VerbCancel})},
		{ns.Result(partition, "work"), event(site, s, "sagajet.result.v2", forged)},
		{ns.Result(s.Partition("nobody"), "work"), event(site, s, events.TypeResult, events.Result{Saga: "nobody"})},
		{ns.Input(999, events.KindStart), event(site, s, events.TypeStart, events.Start{Saga: "x", Name: "one"})},
		{ns.Prefix() + "in.what", []byte("{}")},
	}
	for _, m := range junk {
		publish(site, s, m.subject, m.body)
	}
	site.Serve("work", do("a", func(call) (any, error) { return nil, nil }))
	if ended, err := site.Client.Wait(site.Ctx, "s"); err != nil || ended.Status != events.Completed {
		t.Fatalf("%+v, %v", ended, err)
	}
	natstest.Eventually(t, "all junk is counted", func() bool {
		return metric(t, registry, "sagajet_messages_passed_over_total") == float64(len(junk))
	})
}

func TestOutageIsWaitedOutAndEachStepRunsOnce(t *testing.T) {
	t.Parallel()
	const sagas = 50
	site := sagarun.New(t)
	site.Coordinate(`{name: one, steps: [{name: a, do: work.a, timeout: 20ms, retry: {delay: 5ms, max_delay: 1s}}]}`)
	inParallel(sagas, 8, func(i int) { site.Start("one", strconv.Itoa(i), nil) })
	site.Await("0", "there were more attempts than errors would allow", func(s *client.Saga) bool { return s.Steps[0].Attempts > 6 })
	var ran atomic.Int64
	site.Serve("work", noOp("a", &ran))
	for i := range sagas {
		if s, err := site.Client.Wait(site.Ctx, strconv.Itoa(i)); err != nil || s.Err() != nil {
			t.Fatal(err, s.Err())
		}
	}
	if ran.Load() != sagas {
		t.Errorf("%d steps ran for %d sagas", ran.Load(), sagas)
	}
}

func TestStartWithNoCoordinatorIsStoredAndRunsLater(t *testing.T) {
	t.Parallel()
	const definition = `{name: nap, steps: [{name: nap, sleep: 1ms}]}`
	site := sagarun.New(t)
	site.Coordinate(definition)()
	hasty, err := client.New(site.JS, client.Config{ConfirmTimeout: 50 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer hasty.Close()
	if result, err := hasty.Start(site.Ctx, client.StartRequest{Name: "nap", ID: "s"}); err != nil || result.Confirmed || result.ID != "s" {
		t.Fatalf("%+v, %v", result, err)
	}
	waited := make(chan *client.Saga)
	go func() {
		s, _ := hasty.Wait(site.Ctx, "s")
		waited <- s
	}()
	site.Coordinate(definition)
	if s := <-waited; s == nil || s.Status != events.Completed {
		t.Fatalf("%+v", s)
	}
}

func TestEveryMessageInTheJournalIsAValidCloudEvent(t *testing.T) {
	p := newPayments(t, paySaga("timeout: 1h, retry: {attempts: 2}", quickUndo))
	p.onCharge = func(call) error { return errLost }
	p.serve()
	p.Start("pay", "Ünï/çode", map[string]any{"a": "<b>"})
	p.compensated("Ünï/çode")
	types := map[string]bool{}
	err := jet.Scan(p.Ctx, p.Store().JournalStream(), jet.Range{Filter: "sagajet.>"}, func(m jet.Message) error {
		var e cloudevent.Event
		if err := json.Unmarshal(m.Data, &e); err != nil {
			return err
		}
		if types[e.Type()] = true; m.Header.Get("Content-Type") != events.ContentType || !strings.HasSuffix(e.Type(), ".v1") {
			t.Errorf("%s has the header %v", e.Type(), m.Header)
		}
		return e.Validate()
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{events.TypeStart, events.TypeCommand, events.TypeResult, events.TypeTimer, events.TypeCompensate, events.LifecycleType("compensated")} {
		if !types[want] {
			t.Errorf("no %s among %v", want, types)
		}
	}
}
