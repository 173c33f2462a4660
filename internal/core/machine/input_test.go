package machine_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
)

func TestTheSubjectDecidesWhatAnInputIs(t *testing.T) {
	d, _ := begin(t, `[{name: a, sleep: 1s}]`, "{}")
	timer := d.TimerMessage(machine.Address{})
	route, _ := events.Namespace("").Route(timer.Subject)
	if in, err := machine.ReadInput(route, timer.Body, 2, epoch.Time()); err != nil || in.Timer == nil || in.Saga != d.ID {
		t.Fatalf("got %+v, %v", in, err)
	}
	for _, kind := range []events.Kind{events.KindStart, events.KindSignal, events.KindOperation, events.KindResult, events.KindCommand} {
		if _, err := machine.ReadInput(events.Route{Kind: kind}, timer.Body, 2, epoch.Time()); err == nil {
			t.Errorf("a timer passes for a %s", kind)
		}
	}
}

func TestAStartThatIsPastALimitIsNoInput(t *testing.T) {
	for want, start := range map[string]events.Start{
		"id is empty": {Name: "s"},
		"256":         {Name: "s", Saga: strings.Repeat("x", events.MaxIDBytes+1)},
		"saga name":   {Name: "s.*", Saga: "t"},
		"256 KiB":     {Name: "s", Saga: "t", Input: raw(textOf(events.MaxPayloadBytes + 1))},
		"notify":      {Name: "s", Saga: "t", Notify: "a.>"},
	} {
		event := events.Event[events.Start]{ID: "1", Source: "/test", Type: events.TypeStart, Data: start}
		body, _ := event.Encode()
		if _, err := machine.ReadInput(events.Route{Kind: events.KindStart}, body, 1, epoch.Time()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// A participant in another language may answer anything, and a person may ask for anything.
func TestNoAnswerOrOperationBreaksTheMachineOrItsRecord(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds/15; seed++ {
		w := randomWorld(t, seed)
		r, d := w.Rand, w.driver
		d.must(t, startInput("random", randsaga.Input))
		for range 60 {
			step := pick(r, d.Steps...).Name
			in := machine.Input{Service: pick(r, "a", "b", events.EmitService), Result: &events.Result{
				Instance: d.Instance, Step: step + pick(r, "", "", "", "/undo"),
				Phase:   pick(r, events.PhaseDo, events.PhaseDo, events.PhaseUndo, events.PhaseUndo, events.PhaseVoid, "other"),
				Outcome: pick(r, events.Succeeded, events.Succeeded, events.Declined, events.Failed, events.Retry, events.Pending, "other"),
				Finding: pick(r, events.NeverRan, events.Undone, events.NothingFound, events.Happened, events.Unknown, ""),
				Run:     pick(r, 1, 1, 2, 0), Round: pick(r, 0, 0, 0, 1, -1), Attempt: pick(r, 1, 1, 2, 0),
				Output: raw(pick(r, "", "null", "1")), Blind: r.IntN(2) == 0, DelayMillis: pick[int64](r, 0, -1, 1<<62),
			}}
			switch r.IntN(8) {
			case 0:
				d.now, in = max(d.now, d.Due), timerInput()
			case 1:
				in = machine.Input{Operation: &events.Operation{Step: pick(r, "", step), Force: true, Output: raw(pick(r, "", "", "2")),
					Verb: pick(r, events.VerbRetry, events.VerbRetry, events.VerbSkip, events.VerbSkip, events.VerbCancel, events.VerbPause,
						events.VerbResume, events.VerbResume, pick(r, events.VerbAbandon, "other", "other"))}}
			}
			if _, err := d.apply(in); err != nil {
				t.Fatalf("-seed %d: %s%s: %v", seed, show(in.Result), show(in.Operation), err)
			}
			if idle := d.Due == 0 && d.Paused == 0; idle && d.Status == events.Compensating {
				t.Fatalf("-seed %d: the rollback waits for nothing after %s%s:\n%s", seed, show(in.Result), show(in.Operation), dump(d.State))
			}
		}
	}
}
