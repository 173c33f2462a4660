package integration

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

// gate is something that happens once, and can be waited for.
type gate struct {
	opened chan struct{}
	open   func()
}

func newGate(t testing.TB) gate {
	g := gate{opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open) // so that no handler outlives a test that failed
	return g
}

func (g gate) isOpen() bool {
	select {
	case <-g.opened:
		return true
	default:
		return false
	}
}

func (g gate) await(t testing.TB, what string) {
	t.Helper()
	natstest.Eventually(t, what, g.isOpen)
}

type (
	call     = participant.Call[any]
	undoCall = participant.UndoCall[any, string]
)

var errLost = errors.New("the response was lost")

// payments is a service in front of a provider that caches its answers by key, and would refund a charge twice under
// two keys. The hooks play the faults.
type payments struct {
	*sagarun.Site
	// onCharge stands in for the charge, which it may make by calling land.
	onCharge    func(c call) error
	afterRefund func(c undoCall) error
	around      participant.Middleware
	claim       time.Duration
	tune        func(*guard.Config)

	mu       sync.Mutex
	charged  map[string]bool
	answers  map[string]bool
	refunds  []refund
	undoKeys []string
}

type refund struct {
	key   string
	blind bool
}

func newPayments(t *testing.T, yaml string) *payments {
	t.Parallel()
	p := &payments{Site: sagarun.New(t), charged: map[string]bool{}, answers: map[string]bool{}}
	p.Coordinate(yaml)
	return p
}

func (p *payments) land(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.charged[key] = true
}

func (p *payments) refund(c undoCall) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.undoKeys = append(p.undoKeys, c.Key)
	if _, cached := p.answers[c.Key]; !cached {
		if p.answers[c.Key] = p.charged[c.StepKey]; p.answers[c.Key] {
			p.refunds = append(p.refunds, refund{c.Key, c.Output == nil})
		}
	}
	return p.answers[c.Key]
}

// serve runs an instance of the service, and returns what kills it.
func (p *payments) serve() (kill func()) {
	charge := participant.Action[any, string]{
		Name: "charge", UndoName: "refund",
		Do: func(_ context.Context, c call) (string, error) {
			if p.onCharge != nil {
				return "receipt", p.onCharge(c)
			}
			p.land(c.Key)
			return "receipt", nil
		},
		Undo: func(_ context.Context, c undoCall) (bool, error) {
			found := p.refund(c)
			if p.afterRefund != nil {
				return found, p.afterRefund(c)
			}
			return found, nil
		},
	}
	config := participant.Config{Service: "pay", Middleware: []participant.Middleware{neverExpire}}
	if p.around != nil {
		config.Middleware = append(config.Middleware, p.around)
	}
	tuned := guard.WithTuning(p.T.Context(), func(c *guard.Config) {
		if c.ClaimTTL = cmp.Or(p.claim, 1500*time.Millisecond); p.tune != nil {
			p.tune(c)
		}
	})
	return p.ServeMortal(tuned, config, charge)
}

// neverExpire keeps a slow machine from dropping the command that a test is about.
func neverExpire(next participant.HandleFunc) participant.HandleFunc {
	return func(ctx context.Context, req *participant.Request) participant.Reply {
		req.Command.Expires = 0
		return next(ctx, req)
	}
}

// hold delays the messages that match until a gate opens.
func hold(until gate, matches func(*participant.Request) bool) participant.Middleware {
	return func(next participant.HandleFunc) participant.HandleFunc {
		return func(ctx context.Context, req *participant.Request) participant.Reply {
			if matches(req) {
				<-until.opened
			}
			return next(ctx, req)
		}
	}
}

// watch shows each answer to a function, which may change or drop it.
func watch(see func(*participant.Request, *participant.Reply)) participant.Middleware {
	return func(next participant.HandleFunc) participant.HandleFunc {
		return func(ctx context.Context, req *participant.Request) participant.Reply {
			reply := next(ctx, req)
			if reply.Result != nil {
				see(req, &reply)
			}
			return reply
		}
	}
}

func both(outer, inner participant.Middleware) participant.Middleware {
	return func(next participant.HandleFunc) participant.HandleFunc { return outer(inner(next)) }
}

func isCommand(req *participant.Request) bool    { return req.Phase == events.PhaseDo }
func isNotCommand(req *participant.Request) bool { return req.Phase != events.PhaseDo }

func (p *payments) cancel() {
	p.T.Helper()
	if _, err := p.Client.Cancel(p.Ctx, "s", "test"); err != nil {
		p.T.Fatal(err)
	}
}

// compensated waits for that status with no recheck to come, and checks what is owed.
func (p *payments) compensated(id string, owed ...string) *client.Saga {
	p.T.Helper()
	s := p.Await(id, "the saga has settled", func(s *client.Saga) bool { return s.Status.Ended() && s.Due.IsZero() })
	if s.Status != events.Compensated || !slices.Equal(s.Owed, owed) {
		p.T.Fatalf("the saga is %s and owes %v, want compensated and %v (%v)", s.Status, s.Owed, owed, s.Err())
	}
	return s
}

func (p *payments) expect(charges int, refunds ...refund) {
	p.T.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.charged) != charges || !slices.Equal(p.refunds, refunds) {
		p.T.Fatalf("the provider has charges %v and refunds %v, want %d charges and %v", p.charged, p.refunds, charges, refunds)
	}
}

func (p *payments) refundCalls() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.undoKeys)
}
