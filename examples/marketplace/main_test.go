package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/sagatest"
)

func Example() {
	main()
	// Output:
	// order-1: ["1650 cents through primary" "64000 cents through backup"], <nil>
	// order-2: [], step not_cleared: not_cleared: the order did not pass its review
	// 3 items are reserved, and the mail is map[order-2:Sorry: the order did not pass its review]
}

// Both shares need 3-D Secure, and the primary provider takes both.
var challenging = order{Baskets: []basket{
	{Seller: "ann", Items: []item{{"teapot", 45_00}, {"mug", 12_00}}},
	{Seller: "bob", Items: []item{{"saddle", 80_00}}},
}}

func checkoutOf(m *market, o order, signals ...sagatest.Signal) sagatest.Case {
	c := sagatest.Case{Saga: m.checkout(), Input: o, TimedSignals: signals, Check: func(r *sagatest.Result) error { return m.audit(o, r) }}
	for _, p := range []*provider{m.primary, m.backup} {
		c.Completions = append(c.Completions, sagatest.Completion{Step: p.service.Name, After: time.Minute, Settle: func(key string) (any, string) {
			if held, open := p.confirm(key); open {
				return held, ""
			}
			return nil, "released"
		}})
	}
	return c
}

// audit holds the services' own books against the saga's end.
func (m *market) audit(o order, r *sagatest.Result) error {
	type totals struct{ items, held, captured, apologies int64 }
	var want totals
	if r.Status == events.Completed {
		for _, b := range o.Baskets {
			for _, it := range b.Items {
				want.items, want.held, want.captured = want.items+1, want.held+it.Cents, want.captured+it.Cents
			}
		}
	} else {
		want.apologies = 1
	}
	got := totals{items: int64(len(m.reserved.all())), apologies: int64(len(m.apologies.all()))}
	for _, p := range []*provider{m.primary, m.backup} {
		for _, h := range p.holds.all() {
			got.held += h.Cents
		}
	}
	for _, cents := range m.captured.all() {
		got.captured += cents
	}
	// A hold that is confirmed while its release is stuck stays owed, since that release began before the confirmation.
	if got != want || (len(r.Owed) > 0 && !slices.Contains(r.Faults, sagatest.Repaired())) {
		return fmt.Errorf("the saga is %s and owes %v; the books have %+v, and should have %+v", r.Status, r.Owed, got, want)
	}
	return nil
}

var (
	approval  = sagatest.Signal{Name: string(approved), Data: verdict{Cleared: true}, After: 3 * time.Hour}
	rejection = sagatest.Signal{Name: string(rejected), Data: verdict{Reason: "stolen card"}, After: 2 * time.Hour}
)

func TestTheBooksAreRightWhateverGoesWrong(t *testing.T) {
	m := newMarket()
	c := checkoutOf(m, challenging, approval)
	runs := sagatest.Sweep(t, func() sagatest.Case {
		m.reserved, m.captured, m.apologies = books[line]{}, books[int64]{}, books[string]{}
		m.primary.holds, m.backup.holds = books[hold]{}, books[hold]{}
		return c
	})
	t.Log(runs, "runs")
}

func TestTheReviewEndsOnApprovalRejectionOrTimeout(t *testing.T) {
	for want, signals := range map[string][]sagatest.Signal{
		"5700 cents through primary": {approval},
		"stolen card":                {approval, rejection},
		"nobody reviewed it in time": nil,
	} {
		r := sagatest.Run(t, checkoutOf(newMarket(), challenging, signals...))
		end := r.Output
		if r.Error != nil {
			end = r.Error.Details
		}
		if !strings.Contains(string(end), want) || len(r.Warnings) > 0 {
			t.Errorf("want %s:\n%s", want, r.Story())
		}
	}
}

func TestAWebhookThatNeverComesLeadsToTheBackup(t *testing.T) {
	r := sagatest.Run(t, checkoutOf(newMarket(), challenging, approval), sagatest.CompletionLost("primary[1]"))
	if string(r.Output) != `["5700 cents through primary","8000 cents through backup"]` {
		t.Errorf("the output is %s:\n%s", r.Output, r.Story())
	}
}

func TestTheSagaIsUnderEightyLinesWithNoRawExpression(t *testing.T) {
	source, err := os.ReadFile("checkout.go")
	if lines := bytes.Count(source, []byte("\n")); err != nil || lines >= 80 || bytes.Contains(source, []byte("Expr")) || bytes.Contains(source, []byte("${")) {
		t.Errorf("%d lines, %v", lines, err)
	}
}
