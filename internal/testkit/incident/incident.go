// Package incident gives the tests of the operator's tools sagas that have gone wrong, on a real server.
package incident

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

// Definitions has a transfer whose refund gives up after two attempts, a charge with a short timeout, and a wait.
const Definitions = `
name: transfer
steps:
  - {name: hold, do: bank.hold, compensate: bank.release}
  - name: debit
    do: bank.debit
    with: {amount: "${input.amount}", ref: "${has(input.ref) ? input.ref : 0}"}
    compensate: {do: bank.refund, retry: {attempts: 2, delay: 1ms}}
  - {name: credit, do: bank.credit}
---
name: late
steps:
  - {name: charge, do: bank.charge, timeout: 3s, retry: {attempts: 1}, compensate: bank.reverse}
---
name: approval
steps:
  - {name: hold, do: bank.hold, compensate: bank.release}
  - {name: approve, wait: approved}
`

// Hostile is text that would act in a page or on a terminal, if it were not kept as text.
const Hostile = "<img src=x onerror=\"window.hacked=1\">'\"</script>\x1b[31m\u009b2J\u202e&"

// Site is an installation that runs Definitions against a bank.
type Site struct {
	*sagarun.Site
	// StopCoordinator stops the coordinator.
	StopCoordinator func()
	// Outage makes every refund fail.
	Outage atomic.Bool

	mu      sync.Mutex
	effects map[string][]string
}

// Transfer is a transfer's input. One with a Decline is declined its credit, with that message.
type Transfer struct {
	Amount  json.Number `json:"amount"`
	Ref     json.Number `json:"ref,omitempty"`
	Decline string      `json:"decline,omitempty"`
}

// New starts a server, a coordinator and the bank.
func New(t testing.TB) *Site {
	t.Helper()
	s := &Site{Site: sagarun.New(t), effects: map[string][]string{}}
	if _, benchmark := t.(*testing.B); benchmark {
		s.Ctx = t.Context() // filling a large store outlasts a test's patience
	}
	s.StopCoordinator = s.Coordinate(Definitions)
	s.Serve("bank", s.action("hold", "release"), s.action("debit", "refund"), s.action("credit", ""), s.action("charge", "reverse"))
	return s
}

type raw = json.RawMessage

// action returns its input as its output.
func (s *Site) action(name, undo string) participant.Handler {
	a := participant.Action[raw, raw]{Name: name, UndoName: undo}
	a.Do = func(_ context.Context, call participant.Call[raw]) (raw, error) {
		var transfer Transfer
		if _ = json.Unmarshal(call.Input, &transfer); name == "credit" && transfer.Decline != "" {
			return nil, participant.Decline("account_closed", transfer.Decline).WithDetails(call.Input)
		}
		if name == "charge" {
			s.Await(call.SagaID, "the charge has timed out", func(saga *client.Saga) bool { return saga.Status == events.Compensating })
		}
		s.record(call.SagaID, name)
		return call.Input, nil
	}
	if undo != "" {
		a.Undo = func(_ context.Context, call participant.UndoCall[raw, raw]) (bool, error) {
			if undo == "refund" && s.Outage.Load() {
				return false, errors.New("the refund desk is down")
			}
			s.record(call.SagaID, undo)
			return true, nil
		}
	}
	return a
}

func (s *Site) record(id, effect string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.effects[id] = append(s.effects[id], effect)
}

// Effects returns what the bank has done for a saga, in order.
func (s *Site) Effects(id string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.effects[id])
}

// Strand begins an outage, and runs transfers that get stuck in it.
func (s *Site) Strand(ids ...string) {
	s.T.Helper()
	s.Outage.Store(true)
	s.RunAll(ids, Transfer{Amount: "19.90", Decline: "the account is closed"}, events.Stuck)
}

// RunAll runs many transfers at once, and holds them to a status.
func (s *Site) RunAll(ids []string, input Transfer, want events.Status) {
	s.T.Helper()
	var group errgroup.Group
	group.SetLimit(128)
	for _, id := range ids {
		group.Go(func() error {
			ended, err := s.Client.Run(s.T.Context(), client.StartRequest{Name: "transfer", ID: id, Input: input})
			if err == nil && ended.Status != want {
				err = fmt.Errorf("saga %q is %s, not %s", id, ended.Status, want)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		s.T.Fatal(err)
	}
}

// IDs returns n ids with a prefix.
func IDs(prefix string, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint(prefix, "-", i+1)
	}
	return ids
}

// Reach waits until a saga has a status.
func (s *Site) Reach(id string, status events.Status) *client.Saga {
	s.T.Helper()
	return s.Await(id, "it is "+string(status), func(saga *client.Saga) bool { return saga.Status == status })
}

// Settle waits until the positions have passed every saga's last input, so that hints are written and outboxes sent.
func (s *Site) Settle() {
	s.T.Helper()
	store := s.Store()
	last, err := store.JournalStream().GetLastMsgForSubject(s.T.Context(), store.Namespace.Prefix()+"in.>")
	if err != nil {
		s.T.Fatal(err)
	}
	natstest.Eventually(s.T, "the positions have caught up", func() bool {
		positions, _, err := store.Positions(s.T.Context())
		return err == nil && positions.Oldest().Seq >= last.Sequence
	})
}

// Alter rewrites a saga's stored head, as a person with the nats tool could.
func (s *Site) Alter(id string, edit func(head string) string) {
	s.T.Helper()
	state, key := s.Store().State, record.Key(events.IDToken(id))
	entry, err := state.Get(s.Ctx, key)
	if err != nil {
		s.T.Fatal(err)
	}
	edited := edit(string(entry.Value))
	if _, err := state.Put(s.Ctx, key, []byte(edited)); err != nil || edited == string(entry.Value) {
		s.T.Fatalf("the record of %q was not altered (%v): %s", id, err, edited)
	}
}
