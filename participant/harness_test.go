package participant_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant"
)

const service = "bank"

type (
	transfer struct {
		Amount int64 `json:"amount"`
	}
	receipt struct {
		Key string `json:"key"`
	}
	debit    = participant.Action[transfer, receipt]
	call     = participant.Call[transfer]
	undoCall = participant.UndoCall[transfer, receipt]
)

var quiet = slog.New(slog.DiscardHandler)

// rig is a real server on which a test plays the coordinator.
type rig struct {
	testing.TB
	url  string
	bus  *jet.Bus
	wire *probe.Wire
}

func newRig(t testing.TB) *rig { return rigAt(t, natstest.Server(t).URL()) }

func rigAt(t testing.TB, url string) *rig {
	bus := natstest.Bus(t, natstest.Connect(t, url))
	wire, err := probe.Open(natstest.Context(t), bus, service)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(wire.Close)
	return &rig{t, url, bus, wire}
}

// serve starts an instance of the service, on a connection of its own.
func (r *rig) serve(config participant.Config, actions ...participant.Handler) (stop func()) {
	r.Helper()
	config.Service, config.Logger = service, quiet
	p, err := participant.New(natstest.Connect(r, r.url), config, actions...)
	if err != nil {
		r.Fatal(err)
	}
	stop = natstest.Run(r, p.Run)
	await(r, "the service is ready", p.Ready())
	return stop
}

func (r *rig) step(saga string) probe.Step {
	return probe.Step{
		Service: service, Saga: saga, Instance: "1", Name: "pay", Action: "debit", UndoAction: "refund",
		Input: json.RawMessage(`{"amount":5}`), FirstSent: r.bus.Now(), Timeout: natstest.Patience,
	}
}

func (r *rig) send(req *guard.Request) {
	r.Helper()
	if err := r.wire.Send(natstest.Context(r), req); err != nil {
		r.Fatal(err)
	}
}

// expect sends a message, and holds its result to an outcome and a finding.
func (r *rig) expect(req *guard.Request, outcome events.Outcome, finding events.Finding) events.Result {
	r.Helper()
	answer, err := r.wire.Ask(natstest.Context(r), req)
	if err != nil || answer.Outcome != outcome || answer.Finding != finding {
		r.Fatalf("want %s %s, got %s (%v)", outcome, finding, answer.Body, err)
	}
	return answer.Result
}

// succeeds waits until a command that was sent has a success.
func (r *rig) succeeds(saga string) {
	r.Helper()
	_, err := r.wire.Await(natstest.Context(r), saga, 0, func(r *events.Result) bool { return r.Outcome == events.Succeeded })
	if err != nil {
		r.Fatalf("saga %s: %v, after %d other results", saga, err, len(r.wire.Answers(saga)))
	}
}

func await[T any](t testing.TB, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(natstest.Patience):
		t.Fatalf("gave up waiting until %s", what)
	}
	return value
}

func succeed(_ context.Context, c call) (receipt, error) { return receipt{c.Key}, nil }

func (r *rig) consumer() *jetstream.ConsumerInfo {
	consumer, err := r.bus.JS.Consumer(r.Context(), jet.JournalName(""), jet.ServiceConsumer(service))
	if err != nil {
		return &jetstream.ConsumerInfo{NumPending: 1}
	}
	return consumer.CachedInfo()
}

func (r *rig) awaitIdle() {
	r.Helper()
	natstest.Eventually(r, "every message is acknowledged", func() bool {
		info := r.consumer()
		return info.NumPending == 0 && info.NumAckPending == 0
	})
}
