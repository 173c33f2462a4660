package sagatest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/sagatest"
)

func load(t testing.TB, source string, name ...string) sagajet.Declared {
	path := filepath.Join(t.TempDir(), "sagas.yaml")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return sagatest.Load(t, path, name...)
}

// shop takes 30 in its action charge. Its action start takes nothing until the provider settles.
func shop(p *provider, refund refundFunc) []*sagajet.Service {
	undo := func(_ context.Context, call participant.UndoCall[int, string]) (bool, error) {
		return refund(p, call), nil
	}
	return []*sagajet.Service{{Name: "shop", Actions: []participant.Handler{
		participant.Action[int, string]{Name: "start", UndoName: "stop", Undo: undo,
			Do: func(context.Context, participant.Call[int]) (string, error) { return "started", nil }},
		participant.Action[int, string]{Name: "charge", UndoName: "refund", Undo: undo,
			Do: func(_ context.Context, call participant.Call[int]) (string, error) {
				p.charge(call.Key, 30)
				return "", nil
			}},
		participant.Action[any, any]{Name: "ship", Do: func(context.Context, participant.Call[any]) (any, error) { return nil, nil }},
	}}}
}

// paidIfCompleted is the invariant of a saga that takes a price.
func paidIfCompleted(p *provider, price int) func(*sagatest.Result) error {
	return func(r *sagatest.Result) error {
		if want := map[events.Status]int{events.Completed: price}[r.Status]; p.taken != want && r.Status.Ended() && r.Status != events.Stuck {
			return fmt.Errorf("the saga is %s, and the customer has paid %d", r.Status, p.taken)
		}
		return nil
	}
}

const byWebhook = `
name: webhook
steps:
  - {name: pay, do: shop.start, await: {timeout: 1h}, compensate: shop.stop}
  - {name: ship, do: shop.ship, compensate: none}
output: ${steps.pay}`

func webhook(saga sagajet.Declared, refund refundFunc) sagatest.Case {
	p := newProvider()
	settle := func(key string) (any, string) { p.charge(key, 30); return "paid", "" }
	return sagatest.Case{
		Saga: saga, Input: 30, Services: shop(p, refund), Check: paidIfCompleted(p, 30),
		Completions: []sagatest.Completion{{Step: "pay", After: time.Minute, Settle: settle}},
	}
}

func TestEachFaultOfACompletionEndsAsTheRulesSay(t *testing.T) {
	saga := load(t, byWebhook)
	for fault, want := range map[sagatest.Fault]string{
		sagatest.Duplicated("pay"):            `completed "paid" after 1m0s [shop.start shop.ship]`,
		sagatest.CompletionEarly("pay"):       `completed "paid" after 0s [shop.start shop.ship]`,
		sagatest.CompletionRepeated("pay"):    `completed "paid" after 1m0s [shop.start shop.ship]`,
		sagatest.CompletedThenDeclined("pay"): `completed "paid" after 1m0s [shop.start shop.ship]`,
		sagatest.CompletionLost("pay"):        `compensated timeout after 1h0m0s [shop.start shop.stop]`,
		sagatest.CompletionLate("pay"):        `compensated timeout after 1h0m0s [shop.start shop.stop shop.stop shop.stop]`,
		sagatest.CompletionDeclined("pay"):    `compensated sagatest after 1m0s [shop.start shop.stop shop.stop]`,
		sagatest.DeclinedThenCompleted("pay"): `compensated sagatest after 1m0s [shop.start shop.stop shop.stop shop.stop]`,
	} {
		r := sagatest.Run(t, webhook(saga, soundRefund), fault)
		end := string(r.Output)
		if r.Error != nil {
			end = r.Error.Code
		}
		if got := fmt.Sprint(r.Status, " ", end, " after ", r.Elapsed.Round(time.Second), " ", r.Calls); got != want || len(r.Owed) > 0 {
			t.Errorf("%s: want %s, got %s, which owes %v:\n%s", fault, want, got, r.Owed, r.Story())
		}
	}
}

func TestASweepTriesEveryFaultOfACompletion(t *testing.T) {
	for name, source := range map[string]string{
		"undone": byWebhook,
		"pivot":  strings.Replace(byWebhook, "compensate: shop.stop", "pivot: true, compensate: shop.stop", 1),
	} {
		saga, tried := load(t, source), map[sagatest.Fault]bool{}
		sagatest.Sweep(t, func() sagatest.Case {
			c := webhook(saga, soundRefund)
			check := c.Check
			c.Check = func(r *sagatest.Result) error {
				for _, f := range r.Faults {
					tried[f] = true
				}
				return check(r)
			}
			return c
		})
		for _, fault := range []func(string) sagatest.Fault{
			sagatest.CompletionEarly, sagatest.CompletionLate, sagatest.CompletionLost, sagatest.CompletionRepeated,
			sagatest.CompletionDeclined, sagatest.DeclinedThenCompleted, sagatest.CompletedThenDeclined,
		} {
			if !tried[fault("pay")] {
				t.Errorf("%s: %s was not tried", name, fault("pay"))
			}
		}
	}
}

func TestASweepFindsACompletedEffectThatNobodyAccountsForWithNoCheck(t *testing.T) {
	saga := load(t, byWebhook)
	// This refund looks for the charge under the handler's answer, where there is none.
	misses := func(p *provider, call participant.UndoCall[int, string]) bool {
		return p.refund(call.Key, map[bool]string{true: call.StepKey, false: "started"}[call.Output == nil])
	}
	wantFailure(t, func(t testing.TB) {
		sagatest.Sweep(t, func() sagatest.Case {
			c := webhook(saga, misses)
			c.Check = nil
			return c
		})
	}, "step pay took effect when it was completed, but its compensation has found nothing")
}

func TestCompletionsGoToTheItemsThatTheyName(t *testing.T) {
	c := sagatest.Case{
		Saga: load(t, `
name: s
steps:
  - name: pay
    for_each: [1, 2, 3]
    do: shop.start
    await: {when: "${index < 2}"}
    on_error: continue
    compensate: none`),
		Services:    shop(newProvider(), soundRefund),
		Completions: []sagatest.Completion{{Step: "pay", Output: "paid"}, {Step: "pay[1]", Declined: "expired"}},
	}
	if r := sagatest.Run(t, c); string(r.Output) != `["paid",null,"started"]` || r.Step("pay[1]").Error.Code != "expired" {
		t.Errorf("the output is %s:\n%s", r.Output, r.Story())
	}
	c.Completions[1].Step = "pya[1]"
	wantFailure(t, func(t testing.TB) { sagatest.Run(t, c) }, "pya[1], which is no step that awaits")
}

func TestTimedSignalsDecideARace(t *testing.T) {
	review := load(t, `
name: review
steps:
  - {name: pause, sleep: 1m}
  - name: review
    race: [{name: accept, wait: approved}, {name: refuse, wait: rejected}, {name: lapse, sleep: 1d}]`)
	for want, signals := range map[string][]sagatest.Signal{
		`{"accept":1}`:   {{Name: "rejected", After: 2 * time.Hour}, {Name: "approved", Data: 1, After: time.Hour}},
		`{"refuse":2}`:   {{Name: "rejected", Data: 2}, {Name: "approved"}},
		`{"lapse":null}`: {{Name: "approved", After: 25 * time.Hour}},
	} {
		if r := sagatest.Run(t, sagatest.Case{Saga: review, TimedSignals: signals}); string(r.Output) != want {
			t.Errorf("want %s, got %s:\n%s", want, r.Output, r.Story())
		}
	}
	timed := sagatest.Case{Saga: review, TimedSignals: []sagatest.Signal{{Name: "approved", After: time.Hour}}}
	if r := sagatest.Run(t, timed, sagatest.TimedOut("accept")); string(r.Output) != `{"lapse":null}` {
		t.Errorf("the signal came:\n%s", r.Story())
	}
}

func TestEventsShowTheirSourceAndAttributesAndAnInputMustFit(t *testing.T) {
	c := sagatest.Case{
		Saga: load(t, `
name: book
input: {type: object, required: [sku]}
steps:
  - name: ask
    emit: {subject: stock, type: reserve, source: /shop, attributes: {correlationid: "${saga.id}", at: "${string(now)}"}}
    await: true
    compensate: {emit: {subject: stock, type: release}, with: "${cause.code}"}
  - {name: stop, fail: sold_out}`),
		Input: map[string]int{"sku": 7}, Start: time.Date(2031, 3, 4, 9, 0, 0, 0, time.UTC), Completions: []sagatest.Completion{{Step: "ask"}},
	}
	const want = `[{stock reserve {"sku":7} source=/shop at="2031-03-04T09:00:00Z" correlationid="test"} {stock release "sold_out"}]`
	if r := sagatest.Run(t, c); fmt.Sprint(r.Events) != want {
		t.Errorf("the events are %s", r.Events)
	}
	sagatest.Sweep(t, func() sagatest.Case { return c })
	c.Input = map[string]int{}
	if r, err := sagatest.TryRun(c); r != nil || err == nil || !strings.Contains(err.Error(), "bad_input") || !strings.Contains(err.Error(), "input.sku is missing") {
		t.Errorf("an input that does not fit gives %v", err)
	}
}

const family = `
name: parent
steps:
  - {name: each, for_each: [1, 2], concurrency: 2, saga: child}
  - {name: ship, do: shop.ship, compensate: none}
---
name: child
steps:
  - {name: wallet, lock: wallet, timeout: 1h}
  - {name: charge, do: shop.charge, compensate: shop.refund}
`

func familyCase(saga sagajet.Declared, refund refundFunc) sagatest.Case {
	p := newProvider()
	return sagatest.Case{Saga: saga, Services: shop(p, refund), Check: paidIfCompleted(p, 60)}
}

func TestAParentIsSweptWithItsChildren(t *testing.T) {
	parent := load(t, family, "parent")
	r := sagatest.Run(t, familyCase(parent, soundRefund), sagatest.Declined("ship"))
	if !slices.Equal(r.Calls, []string{"shop.charge", "shop.charge", "shop.refund", "shop.refund"}) || r.Children["each[1]"].Error.Code != events.CodeUndone {
		t.Errorf("the calls are %v:\n%s", r.Calls, r.Story())
	}
	r = sagatest.Run(t, familyCase(parent, soundRefund), sagatest.Declined("ship"), sagatest.UndoFailed("each[1].charge"))
	if r.Status != events.Compensating || r.Children["each[1]"].Status != events.Stuck {
		t.Errorf("want the parent to wait for its stuck child:\n%s", r.Story())
	}
	sagatest.Sweep(t, func() sagatest.Case { return familyCase(parent, soundRefund) })

	careless := func(p *provider, call participant.UndoCall[int, string]) bool { p.credit(call.Key, 30); return true }
	if _, err := sagatest.TrySweep(func() sagatest.Case { return familyCase(parent, careless) }); err == nil || !strings.Contains(err.Error(), `Failed("each[0].charge")`) {
		t.Errorf("a child's careless refund gives %v", err)
	}
}

func TestAChildCanBeStoodInForAndAMissingOneIsNamed(t *testing.T) {
	parent, _, _ := strings.Cut(family, "---")
	c := sagatest.Case{Saga: load(t, parent), Services: shop(newProvider(), soundRefund)}
	wantFailure(t, func(t testing.TB) { sagatest.Run(t, c) }, `step each[0] runs the saga "child"`)

	c.Saga, c.Children = load(t, family, "parent"), []sagajet.Declared{load(t, "{name: child, steps: [{name: ask, wait: go}]}")}
	c.TimedSignals = []sagatest.Signal{{Name: "go", Data: 1, After: time.Hour, Child: "each[0]"}, {Name: "go", Data: 2, After: time.Minute, Child: "each[1]"}}
	if r := sagatest.Run(t, c); string(r.Children["each[0]"].Output)+string(r.Children["each[1]"].Output) != "12" {
		t.Error(r.Story())
	}
}

func TestALockWaitsForWhoeverHoldsItsKey(t *testing.T) {
	child := load(t, family, "child")
	for held, want := range map[time.Duration]string{time.Minute: "completed 1m0s", 2 * time.Hour: "compensated 1h0m0s"} {
		c := sagatest.Case{Saga: child, Input: 1, Services: shop(newProvider(), soundRefund), Held: map[string]time.Duration{"wallet": held, "other": 3 * time.Hour}}
		if r := sagatest.Run(t, c); fmt.Sprint(r.Status, " ", r.Elapsed.Round(time.Second)) != want {
			t.Errorf("want %s:\n%s", want, r.Story())
		}
	}
	if r := sagatest.Run(t, sagatest.Case{Saga: child}, sagatest.TimedOut("wallet")); r.Error == nil || r.Error.Code != events.CodeTimeout {
		t.Error(r.Story())
	}
	crossed := load(t, `
name: parent
steps: [{name: each, for_each: [[a, b], [b, a]], concurrency: 2, saga: child}]
---
name: child
steps: [{name: first, lock: "${input[0]}"}, {name: second, lock: "${input[1]}"}]`, "parent")
	if r := sagatest.Run(t, sagatest.Case{Saga: crossed}); r.Error == nil || r.Error.Code != events.CodeDeadlock {
		t.Error(r.Story())
	}
}

// Each construct that discards or repeats steps has its own way to lose a late charge.
func TestASweepPassesRacesFallbacksAndRepeats(t *testing.T) {
	const (
		charge = "do: shop.charge, compensate: shop.refund"
		await  = "do: shop.start, await: {timeout: 1h}, compensate: shop.stop"
	)
	for name, steps := range map[string]string{
		"race":     `{name: r, race: [{name: pay, ` + await + `}, {name: slow, steps: [{name: nap, sleep: 10m}, {name: other, ` + charge + `}]}]}`,
		"fallback": `{name: g, on_error: undo, steps: [{name: pay, ` + await + `}]}, {name: other, when: "${has(errors.g)}", ` + charge + `}`,
		"repeat":   `{name: pay, repeat: {until: "${has(steps.pay)}", max: 2, delay: 1d}, on_error: undo, ` + await + `}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			saga := load(t, "name: s\nsteps: ["+steps+", {name: ship, do: shop.ship, compensate: none}]")
			sagatest.Sweep(t, func() sagatest.Case { return webhook(saga, soundRefund) })
		})
	}
}

func TestASweepFindsThatARepeatWhichUndoesNothingChargesTwice(t *testing.T) {
	saga := load(t, `
name: dunning
steps:
  - {name: pay, repeat: {until: "${has(steps.pay)}", max: 2}, on_error: continue, do: shop.start, await: true, compensate: shop.stop}`)
	r, err := sagatest.TryRun(webhook(saga, soundRefund), sagatest.DeclinedThenCompleted("pay[0]"))
	if err == nil || !slices.Equal(r.Owed, []string{"pay[0]"}) {
		t.Errorf("want the first turn owed, got %v:\n%s", err, r.Story())
	}
	wantFailure(t, func(t testing.TB) { sagatest.Sweep(t, func() sagatest.Case { return webhook(saga, soundRefund) }) },
		"the customer has paid 60", `sagatest.DeclinedThenCompleted("pay[0]")`)
}
