package sagatest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/sagatest"
)

// provider acts once for each key, as payment providers do.
type provider struct {
	taken   int
	charges map[string]int
	answers map[string]bool
}

func newProvider() *provider { return &provider{charges: map[string]int{}, answers: map[string]bool{}} }

func (p *provider) charge(key string, amount int) {
	if p.charges[key] == 0 {
		p.charges[key], p.taken = amount, p.taken+amount
	}
}

// credit pays out, whether or not there was a charge.
func (p *provider) credit(key string, amount int) {
	if !p.answers[key] {
		p.answers[key], p.taken = true, p.taken-amount
	}
}

// refund pays a charge back, if there is one. It remembers its answer under the key.
func (p *provider) refund(key, chargeKey string) bool {
	if _, asked := p.answers[key]; !asked {
		p.answers[key], p.taken = p.charges[chargeKey] > 0, p.taken-p.charges[chargeKey]
	}
	return p.answers[key]
}

type refundFunc func(*provider, participant.UndoCall[int, string]) bool

func soundRefund(p *provider, call participant.UndoCall[int, string]) bool {
	return p.refund(call.Key, call.StepKey)
}

// purchase charges 30 and then ships.
func purchase(refund refundFunc) sagatest.Case {
	p, shop := newProvider(), &sagajet.Service{Name: "shop"}
	charge := participant.Action[int, string]{
		Name: "charge", UndoName: "refund",
		Do: func(_ context.Context, call participant.Call[int]) (string, error) {
			p.charge(call.Key, call.Input)
			return call.Key, nil
		},
		Undo: func(_ context.Context, call participant.UndoCall[int, string]) (bool, error) {
			return refund(p, call), nil
		},
	}
	ship := participant.Action[string, string]{
		Name: "ship",
		Do:   func(context.Context, participant.Call[string]) (string, error) { return "parcel", nil },
	}
	return sagatest.Case{
		Saga: sagajet.Define("purchase", func(f *sagajet.Flow, amount sagajet.Value[int]) sagajet.Value[string] {
			return sagajet.Do(f, shop, ship, sagajet.Do(f, shop, charge, amount), sagajet.Pivot())
		}),
		Input: 30,
		Check: func(r *sagatest.Result) error {
			if want := map[events.Status]int{events.Completed: 30}[r.Status]; p.taken != want && r.Status != events.Stuck {
				return fmt.Errorf("the saga is %s, and the customer has paid %d", r.Status, p.taken)
			}
			return nil
		},
	}
}

// witness is a test that may fail.
type witness struct {
	testing.TB
	failure string
}

func (w *witness) Fatalf(format string, args ...any) {
	w.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func wantFailure(t *testing.T, test func(testing.TB), parts ...string) {
	t.Helper()
	w, done := &witness{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(w)
	}()
	<-done
	t.Log(w.failure)
	for _, part := range parts {
		if !strings.Contains(w.failure, part) {
			t.Errorf("the failure lacks %q", part)
		}
	}
}

func TestASweepCatchesEachBadRefundWithItsShortestStory(t *testing.T) {
	for name, c := range map[string]struct {
		refund refundFunc
		want   []string
	}{
		"credits even when nothing was charged": {
			func(p *provider, call participant.UndoCall[int, string]) bool {
				p.credit(call.Key, call.Input)
				return true
			},
			[]string{"has paid -30", `Run(t, c, sagatest.Failed("charge"))`, "shop.refund with no output, key test:charge/undo: undid it"},
		},
		"returns early when it has no output": {
			func(p *provider, call participant.UndoCall[int, string]) bool {
				return call.Output != nil && p.refund(call.Key, *call.Output)
			},
			[]string{"has paid 30", `Run(t, c, sagatest.FailedAfterEffect("charge"))`},
		},
		"makes a fresh key on each try": {
			func(p *provider, call participant.UndoCall[int, string]) bool {
				return p.refund(rand.Text(), call.StepKey)
			},
			[]string{"has paid -30", `sagatest.UndoRepeated("charge"))`},
		},
		"keeps its key after nothing was found": {
			func(p *provider, call participant.UndoCall[int, string]) bool {
				return p.refund(call.StepKey+"-refund", call.StepKey)
			},
			[]string{"has paid 30", `Run(t, c, sagatest.LandsLate("charge"))`},
		},
		"panics when it has no output": {
			func(p *provider, call participant.UndoCall[int, string]) bool {
				return p.refund(call.Key, *call.Output)
			},
			[]string{"a retry does not finish the saga", "nil pointer dereference", "sagatest.Repaired())"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantFailure(t, func(t testing.TB) { sagatest.Sweep(t, func() sagatest.Case { return purchase(c.refund) }) }, c.want...)
		})
	}
}

func TestASweepPassesTheMendedRefund(t *testing.T) {
	stories := ""
	runs := sagatest.Sweep(t, func() sagatest.Case {
		c := purchase(soundRefund)
		check := c.Check
		c.Check = func(r *sagatest.Result) error {
			stories += r.Story()
			return check(r)
		}
		return c
	})
	for _, tale := range []string{
		"is declined", "fails before", "fails with no output", "has its call arrive", "gets no answer", "charge takes effect, but",
		"delivered twice", "longer than its timeout", "reply lost", "saga is cancelled", "err once", "compensation fail",
		"is compensated, but", "a person retries",
	} {
		if !strings.Contains(stories, tale) {
			t.Errorf("none of %d runs says %q", runs, tale)
		}
	}
}

func TestASweepLeavesOutWhatItIsToldTo(t *testing.T) {
	sagatest.Sweep(t, func() sagatest.Case {
		c := purchase(func(p *provider, call participant.UndoCall[int, string]) bool {
			return p.refund(rand.Text(), call.StepKey)
		})
		c.Except = []sagatest.Fault{sagatest.UndoRepeated("charge")}
		return c
	})
}
