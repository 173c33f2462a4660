//go:build linux && !race

package life

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/worker"
	"github.com/sagajet/sagajet/internal/testkit/bank"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
)

// world is an installation with everything that uses it: banks, subscribers and those who start transfers. These run in
// the test's process, where no fault can touch the ledgers or the book.
type world struct {
	*installation
	js     jetstream.JetStream
	client *client.Client
	log    *slog.Logger
	dice   *rand.Rand
	began  time.Time

	ledger      bank.Ledger
	moneyBefore int64
	book        *book

	banks      []*service
	subscriber *service
	stopLoad   func()
	faults     int
}

// service is something that can be taken away, and brought back.
type service struct {
	t    testing.TB
	run  func(context.Context) error
	stop func()
}

func (s *service) start() { s.stop = natstest.Run(s.t, s.run) }

func (s *service) away() (back func()) {
	s.stop()
	return s.start
}

// guardMemory is short enough for a long run to outlive it many times, and longer than any transfer takes.
const guardMemory = 3 * time.Minute

func startWorld(t *testing.T, in *installation) *world {
	w := &world{
		installation: in, js: natstest.Connect(t, in.url), log: slog.New(slog.DiscardHandler), dice: rand.New(rand.NewPCG(*seed, 0)),
		ledger: bank.NewMemoryLedger(), book: newBook(), began: time.Now(),
	}
	var err error
	w.client, err = client.New(w.js, client.Config{})
	must(t, err)
	t.Cleanup(w.client.Close)
	w.moneyBefore, err = w.ledger.Money(t.Context())
	must(t, err)

	w.startBanks()
	w.serve(w.noiseService().Run)
	w.subscriber = w.subscribe("ends", events.Namespace("").Lifecycle("transfer", "*"), w.book.hearLifecycle)
	w.subscribe("receipts", "bank.done", w.book.hearEmitted)
	w.serve(w.follow)
	w.stopLoad = w.startLoad()
	w.awaitProgress()
	return w
}

func (w *world) serve(run func(context.Context) error) *service {
	s := &service{t: w.t, run: run}
	s.start()
	return s
}

func (w *world) openBus() *jet.Bus {
	journal, err := jet.Await(natstest.Context(w.t), natstest.Connect(w.t, w.url), "", nil)
	must(w.t, err)
	w.t.Cleanup(journal.Close)
	return journal
}

// persist repeats a request that a cluster may be too busy for.
func (w *world) persist(try func(context.Context) error) {
	must(w.t, jet.Persist(natstest.Context(w.t), nil, "", try))
}

func (w *world) startBanks() {
	journal, banks := w.openBus(), &bank.Banks{Ledger: w.ledger, Logger: w.log}
	for _, name := range bank.Services {
		w.persist(func(ctx context.Context) error {
			return worker.Provision(ctx, journal, name, worker.BucketSettings{Retention: guardMemory})
		})
		js := natstest.Connect(w.t, w.url)
		w.banks = append(w.banks, w.serve(func(ctx context.Context) error { return banks.Serve(ctx, js, name, func() {}) }))
	}
}

// noiseService takes the commands that crowd the journal.
func (w *world) noiseService() *participant.Participant {
	p, err := participant.New(natstest.Connect(w.t, w.url), participant.Config{Service: "noise", Logger: w.log}, participant.Action[string, any]{
		Name: "take", Unguarded: true,
		Do: func(_ context.Context, c participant.Call[string]) (any, error) {
			w.book.count(func(f *figures) { f.bytes += len(c.Input) })
			return nil, nil
		},
	})
	must(w.t, err)
	return p
}

func (w *world) subscribe(name, subject string, hear func(context.Context, bus.Event) error) *service {
	js := natstest.Connect(w.t, w.url)
	var subscriber *bus.Subscriber
	w.persist(func(ctx context.Context) (err error) {
		config := jet.DurableConfig(name, subject, true)
		config.AckWait = 2 * time.Second // as the retention is shortened, so is the wait for a lost delivery
		if _, err = jet.Durable(ctx, js, config); err == nil {
			subscriber, err = bus.Subscribe(ctx, js, bus.Subscription{Name: name, Subject: subject, FromAll: true, Logger: w.log})
		}
		return err
	})
	return w.serve(func(ctx context.Context) error { return subscriber.Run(ctx, hear) })
}

// await is natstest.Eventually, but it ends the test as soon as anything is wrong.
func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		for _, p := range w.processes() {
			if p.Exited() {
				w.book.violation("%s has stopped by itself", p.Name)
			}
		}
		if time.Since(began) > natstest.Patience {
			w.book.violation("gave up waiting until %s; the coordinator says %q; unsettled: %s", what, w.readiness(0), w.book.describeOpen())
		}
		w.stopAtViolations()
	}
}

func (w *world) stopAtViolations() {
	w.t.Helper()
	if found := w.book.violationsSoFar(); len(found) > 0 {
		w.t.Fatalf("after %d faults and %s, %d violations:\nVIOLATION %s",
			w.faults, time.Since(w.began).Round(time.Second), len(found), strings.Join(found[:min(len(found), 10)], "\nVIOLATION "))
	}
}

// longestRefusal is how long starts may stay refused once nothing is wrong. A lost delivery holds up trimming for up to
// fifteen seconds. A short run shares its machine with other tests, and so waits as long as any test does.
const longestRefusal = 25 * time.Second

// awaitProgress returns once no start is being refused, and a transfer that begins from now on has ended.
func (w *world) awaitProgress() {
	w.t.Helper()
	mended, first := time.Now(), w.book.size()
	w.await("starts are accepted, and a new transfer has ended", func() bool {
		since, refusal := w.book.oldestRefusal()
		if *lifeFor > 0 && refusal != nil && min(time.Since(since), time.Since(mended)) > longestRefusal {
			w.book.violation("starts are still refused %s after the last fault: %v", longestRefusal, refusal)
		}
		return refusal == nil && w.book.anySettledFrom(first)
	})
}
