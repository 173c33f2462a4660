package check_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/worker"
	"github.com/sagajet/sagajet/internal/ops/check"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
)

// bank counts its effects. Its fault, if any, stands in front of its guard.
type bank struct {
	debits, refunds atomic.Int32
	fault           func(req *participant.Request, next func() participant.Reply) participant.Reply
	wrap            func(guard.Store) guard.Store
}

func (b *bank) start(t *testing.T, bus *jet.Bus) {
	config := participant.Config{Service: "bank"}
	if b.fault != nil {
		config.Middleware = append(config.Middleware, func(next participant.HandleFunc) participant.HandleFunc {
			return func(ctx context.Context, req *participant.Request) participant.Reply {
				return b.fault(req, func() participant.Reply { return next(ctx, req) })
			}
		})
	}
	p, err := participant.New(bus.JS, config, participant.Action[int, int32]{
		Name: "debit", UndoName: "refund",
		Do: func(_ context.Context, c participant.Call[int]) (int32, error) {
			if c.Input > 100 {
				return 0, participant.Decline("limit", "too much")
			}
			if !c.Polling {
				return 0, participant.Pending(time.Millisecond, nil)
			}
			return b.debits.Add(1), nil
		},
		Undo: func(context.Context, participant.UndoCall[int, int32]) (bool, error) {
			return b.refunds.Add(1) > 0, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	natstest.Run(t, func(ctx context.Context) error {
		return p.Run(guard.WithTuning(ctx, func(c *guard.Config) { c.Wrap = b.wrap }))
	})
	<-p.Ready()
}

func newBus(t *testing.T) *jet.Bus { return natstest.Bus(t, natstest.Server(t).JetStream()) }

var debit = check.Config{Service: "bank", Action: "debit", Undo: "refund", Input: json.RawMessage("5"), Patience: natstest.Patience}

func run(t *testing.T, b *bank, config check.Config) check.Report {
	bus := newBus(t)
	b.start(t, bus)
	report, err := check.Run(t.Context(), bus, config)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// verdicts has one letter for each check.
func verdicts(r check.Report) (letters string) {
	for _, c := range r.Checks {
		letters += string(c.Verdict[0])
	}
	return letters
}

func TestASoundParticipantPassesWithOneEffectThatIsUndone(t *testing.T) {
	t.Parallel()
	b := new(bank)
	if r := run(t, b, debit); !r.Passed || verdicts(r) != "ppppppppp" || len(r.Left) != 0 || b.debits.Load() != 1 || b.refunds.Load() != 1 {
		t.Errorf("%+v, after %d debits and %d refunds", r, b.debits.Load(), b.refunds.Load())
	}
}

func TestAnEffectWithNoCompensationIsReportedAsLeft(t *testing.T) {
	t.Parallel()
	config := debit
	config.Undo = ""
	if r := run(t, new(bank), config); !r.Passed || verdicts(r) != "pppsssspp" || len(r.Left) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestADeclinedSampleFailsWithItsReason(t *testing.T) {
	t.Parallel()
	config := debit
	config.Input = json.RawMessage("500")
	if r := run(t, new(bank), config); r.Passed || !strings.Contains(r.Checks[0].Why, `"declined limit" (too much)`) || len(r.Left) != 0 {
		t.Errorf("%+v", r)
	}
}

func TestEachFaultFailsItsCheck(t *testing.T) {
	t.Parallel()
	type next = func() participant.Reply
	for name, c := range map[string]struct {
		bank *bank
		want string
	}{
		"no tombstones": {&bank{wrap: guard.DropTombstones}, "ppppppffp"},
		"no expiry": {&bank{fault: func(req *participant.Request, next next) participant.Reply {
			req.Command.Expires = 0
			return next()
		}}, "ppppppppf"},
		"a duplicate runs again": {&bank{fault: func(req *participant.Request, next next) participant.Reply {
			reply := next()
			if req.Phase == events.PhaseDo && req.Command.Attempt == 10 {
				reply.Result.Output = json.RawMessage("2")
			}
			return reply
		}}, "pfppppppp"},
		"a repeated compensation runs again": {&bank{fault: func(req *participant.Request, next next) participant.Reply {
			reply := next()
			if req.Phase == events.PhaseUndo && req.Command.Attempt > 1 {
				reply.Result.Finding = events.NothingFound
			}
			return reply
		}}, "ppppfpppp"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := run(t, c.bank, debit)
			if r.Passed || verdicts(r) != c.want {
				t.Errorf("got %s, want %s: %+v", verdicts(r), c.want, r)
			}
			if left := int(c.bank.debits.Load() - c.bank.refunds.Load()); left != len(r.Left) {
				t.Errorf("%d effects are left, and the report has %v", left, r.Left)
			}
		})
	}
}

func TestAParticipantThatIsAwayHasNoEffectWhenItReturns(t *testing.T) {
	t.Parallel()
	bus, config := newBus(t), debit
	if _, err := check.Run(t.Context(), bus, config); err == nil || !strings.Contains(err.Error(), "no service named bank has run") {
		t.Errorf("with no service at all: %v", err)
	}
	if _, err := worker.EnsureConsumer(t.Context(), bus, "bank"); err != nil {
		t.Fatal(err)
	}
	config.Patience = 200 * time.Millisecond
	if r, err := check.Run(t.Context(), bus, config); err != nil || verdicts(r) != "fssssssss" || !strings.Contains(r.Checks[0].Why, "no result came on") {
		t.Fatalf("%+v (%v)", r, err)
	}
	answers := make(chan string, 2)
	b := &bank{fault: func(req *participant.Request, next func() participant.Reply) participant.Reply {
		reply := next()
		answers <- fmt.Sprint(req.Phase, " ", reply.Outcome())
		return reply
	}}
	b.start(t, bus)
	if got := <-answers + "," + <-answers; b.debits.Load() != b.refunds.Load() || !strings.Contains(got, "undo") {
		t.Errorf("on its return: %s, %d debits", got, b.debits.Load())
	}
}
