package participant_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant"
)

// turnstile is a handler that waits until it is opened.
type turnstile struct {
	open          chan struct{}
	inside, total atomic.Int32
}

func newTurnstile() *turnstile { return &turnstile{open: make(chan struct{})} }

func (s *turnstile) do(ctx context.Context, _ call) (receipt, error) {
	s.total.Add(1)
	s.inside.Add(1)
	defer s.inside.Add(-1)
	select {
	case <-s.open:
		return receipt{}, nil
	case <-ctx.Done():
		return receipt{}, ctx.Err()
	}
}

func (s *turnstile) await(t *testing.T, n int32) {
	t.Helper()
	natstest.Eventually(t, fmt.Sprint(n, " handlers run"), func() bool { return s.inside.Load() >= n })
}

func (r *rig) sendMany(n int) {
	for i := range n {
		r.send(r.step(fmt.Sprint(i)).Command())
	}
}

func (r *rig) allSucceed(n int) {
	r.Helper()
	for i := range n {
		r.succeeds(fmt.Sprint(i))
	}
}

func before(hook func(*participant.Request)) []participant.Middleware {
	return []participant.Middleware{func(next participant.HandleFunc) participant.HandleFunc {
		return func(ctx context.Context, req *participant.Request) participant.Reply {
			hook(req)
			return next(ctx, req)
		}
	}}
}

func TestInstancesShareTheWorkAndEachTakesOnlyItsLimit(t *testing.T) {
	t.Parallel()
	r, instances := newRig(t), []*turnstile{newTurnstile(), newTurnstile(), newTurnstile()}
	r.sendMany(50)
	for _, s := range instances {
		r.serve(participant.Config{Concurrency: 4}, debit{Name: "debit", Do: s.do})
		s.await(t, 4)
	}
	if info := r.consumer(); info.NumAckPending != 12 || info.NumPending != 38 {
		t.Errorf("%d messages are taken and %d wait, want 12 and 38", info.NumAckPending, info.NumPending)
	}
	for _, s := range instances {
		close(s.open)
	}
	r.allSucceed(50)
}

func TestAnActionAtItsLimitHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r, slow := newRig(t), newTurnstile()
	r.serve(participant.Config{Concurrency: 4}, debit{Name: "debit", Do: slow.do, Concurrency: 2}, debit{Name: "quick", Do: succeed})
	r.sendMany(100)
	slow.await(t, 2)
	quick := r.step("quick")
	quick.Action = "quick"
	r.expect(quick.Command(), events.Succeeded, "")
	if slow.total.Load() != 2 {
		t.Errorf("%d calls began, with a limit of 2", slow.total.Load())
	}
	close(slow.open)
	r.allSucceed(100)
}

func TestSlowHandlersKeepTheirMessages(t *testing.T) {
	each(t, allKinds, slowHandlersKeepTheirMessages)
}

func slowHandlersKeepTheirMessages(t *testing.T, kind string) {
	store := openBackend(t, kind, databaseURL(t, kind)).store
	const ackWait = 3 * time.Second
	r, slow := newRig(t), newTurnstile()
	consumers := map[string]jetstream.Consumer{}
	for _, name := range []string{jet.ServiceConsumer(service), "idle"} {
		consumer, err := r.bus.JournalStream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{
			Durable: name, FilterSubject: r.bus.Namespace.Command(service), AckWait: ackWait,
		})
		if consumers[name] = consumer; err != nil {
			t.Fatal(err)
		}
	}
	var deliveries atomic.Int32
	r.serve(participant.Config{Store: store, Middleware: before(func(*participant.Request) { deliveries.Add(1) })},
		debit{Name: "debit", Do: slow.do, Concurrency: 2})
	r.sendMany(20)
	slow.await(t, 2)
	// A consumer that says nothing shows when the server's patience has run out.
	natstest.Eventually(t, "an unattended message is delivered again", func() bool {
		msg, err := consumers["idle"].Next(jetstream.FetchMaxWait(time.Second))
		if err != nil {
			return false
		}
		meta, _ := msg.Metadata()
		return meta.NumDelivered > 1 && meta.Sequence.Stream == 20
	})
	close(slow.open)
	r.allSucceed(20)
	if r.awaitIdle(); deliveries.Load() != 20 {
		t.Errorf("20 messages were delivered %d times", deliveries.Load())
	}
}

func TestThousandsOfWaitingMessagesDoNotStarveFreshWork(t *testing.T) {
	each(t, allKinds, waitingMessagesDoNotStarveFreshWork)
}

func waitingMessagesDoNotStarveFreshWork(t *testing.T, kind string) {
	store := openBackend(t, kind, databaseURL(t, kind)).store
	const waiting = 2500
	r := newRig(t)
	var deferred atomic.Int32
	r.serve(participant.Config{Store: store, Concurrency: 8, Middleware: []participant.Middleware{func(next participant.HandleFunc) participant.HandleFunc {
		return func(ctx context.Context, req *participant.Request) participant.Reply {
			if req.Command.Saga == "fresh" {
				return next(ctx, req)
			}
			deferred.Add(1)
			return participant.Reply{Again: time.Hour}
		}
	}}}, debit{Name: "debit", Do: succeed})
	r.sendMany(waiting)
	r.expect(r.step("fresh").Command(), events.Succeeded, "")
	if deferred.Load() > waiting {
		t.Errorf("%d waiting messages were delivered %d times", waiting, deferred.Load())
	}
}

func TestPanicsAndJunkAreContained(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	panicOn := func(saga, got string) {
		if saga == got {
			panic("in the " + saga)
		}
	}
	r.serve(participant.Config{Concurrency: 1, Middleware: before(func(req *participant.Request) { panicOn("middleware", req.Command.Saga) })},
		debit{Name: "debit", Do: func(ctx context.Context, c call) (receipt, error) {
			panicOn("handler", c.SagaID)
			return succeed(ctx, c)
		}})
	for _, junk := range []string{"", "{", `{"specversion":"1.0","id":"1","source":"s","type":"sagajet.compensate.v1","data":{}}`} {
		if _, err := r.bus.Journal.Publish(t.Context(), r.bus.Namespace.Command(service), []byte(junk)); err != nil {
			t.Fatal(err)
		}
	}
	for _, saga := range []string{"handler", "middleware"} {
		if got := r.expect(r.step(saga).Command(), events.Retry, ""); got.Error.Message != "panic: in the "+saga {
			t.Errorf("got %v", got.Error)
		}
	}
	r.expect(r.step("a").Command(), events.Succeeded, "")
	r.awaitIdle()
}

func TestAStopLetsHandlersFinishAndHandsOnTheRest(t *testing.T) {
	t.Parallel()
	r, slow := newRig(t), newTurnstile()
	stop := r.serve(participant.Config{Drain: time.Hour}, debit{Name: "debit", Do: slow.do, Concurrency: 1})
	r.sendMany(5)
	slow.await(t, 1)
	stopped := make(chan struct{})
	go func() {
		stop()
		close(stopped)
	}()
	var handedOn atomic.Int32
	r.serve(participant.Config{Middleware: before(func(*participant.Request) { handedOn.Add(1) })}, debit{Name: "debit", Do: succeed})
	natstest.Eventually(t, "the other instance has the waiting messages", func() bool { return handedOn.Load() >= 4 })
	select {
	case <-stopped:
		t.Fatal("Run returned while a handler ran")
	default:
	}
	close(slow.open)
	await(t, "Run returns", stopped)
	r.allSucceed(5)
}

func TestAStopInterruptsAHandlerThatOutlastsTheDrain(t *testing.T) {
	t.Parallel()
	r, slow := newRig(t), newTurnstile()
	stop := r.serve(participant.Config{Drain: time.Millisecond}, debit{Name: "debit", Do: slow.do})
	req := r.step("a").Command()
	r.send(req)
	slow.await(t, 1)
	stop()
	if got, err := r.wire.Await(natstest.Context(t), "a", 0, probe.Answering(req)); err != nil || got.Error.Code != events.CodeUnavailable {
		t.Errorf("got %s (%v)", got.Body, err)
	}
	r.serve(participant.Config{}, debit{Name: "debit", Do: succeed})
	r.expect(r.step("a").Void(), events.Succeeded, events.Unknown)
}

func TestADeletedConsumerIsMadeAnewAndNothingRunsTwice(t *testing.T) {
	t.Parallel()
	r, counted := newRig(t), newTurnstile()
	close(counted.open)
	r.serve(participant.Config{}, debit{Name: "debit", Do: counted.do})
	r.expect(r.step("before").Command(), events.Succeeded, "")
	if err := r.bus.JournalStream().DeleteConsumer(t.Context(), jet.ServiceConsumer(service)); err != nil {
		t.Fatal(err)
	}
	r.expect(r.step("after").Command(), events.Succeeded, "")
	if r.awaitIdle(); counted.total.Load() != 2 {
		t.Errorf("two steps ran %d times", counted.total.Load())
	}
}

func TestAHandlersSuccessOutlivesARestartOfNATS(t *testing.T) {
	t.Parallel()
	config := embedded.Config{Dir: t.TempDir(), NoSync: true}
	start := func() *embedded.Server {
		server, err := embedded.Start(config)
		if err != nil {
			t.Fatal(err)
		}
		return server
	}
	server := start()
	t.Cleanup(func() { server.Close() })
	config.Listen = strings.TrimPrefix(server.URL(), "nats://")
	r, slow := rigAt(t, server.URL()), newTurnstile()
	r.serve(participant.Config{}, debit{Name: "debit", Do: slow.do})
	r.send(r.step("during").Command())
	slow.await(t, 1)
	server.Close()
	close(slow.open)
	server = start()
	r.succeeds("during")
	r.expect(r.step("after").Command(), events.Succeeded, "")
	if slow.total.Load() != 2 {
		t.Errorf("two steps ran %d times", slow.total.Load())
	}
}
