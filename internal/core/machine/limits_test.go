package machine_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
)

func (d *driver) must(t testing.TB, in machine.Input) outcome {
	t.Helper()
	out, err := d.apply(in)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func begin(t testing.TB, steps, input string) (*driver, outcome) {
	t.Helper()
	d := newDriver(compile(t, "name: s\nsteps: "+steps))
	d.memoryOnly = true
	return d, d.must(t, startInput("s", input))
}

func answer(to sent, outcome events.Outcome, change func(*events.Result)) machine.Input {
	result := to.Answer(to.phase, outcome)
	result.Finding = events.Undone
	if change != nil {
		change(&result)
	}
	return machine.Input{Service: to.service, Result: &result}
}

// finish lets every message succeed, and returns how many there were.
func (d *driver) finish(t testing.TB, queue []sent) int {
	for i := 0; i < len(queue); i++ {
		queue = append(queue, d.must(t, answer(queue[i], events.Succeeded, nil)).commands...)
	}
	return len(queue)
}

func list(size int) string    { return "[" + strings.TrimSuffix(strings.Repeat("1,", size), ",") + "]" }
func textOf(size int) string  { return `"` + strings.Repeat("x", size-2) + `"` }
func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
func code(e *events.Error) string {
	if e == nil {
		return ""
	}
	return e.Code
}

const fanOut = `[{name: each, for_each: "${input}", concurrency: 50, do: a.do, compensate: a.undo}]`

func TestAThousandStepsRunAndOneMoreIsRefusedBeforeAnyIsSent(t *testing.T) {
	d, out := begin(t, fanOut, list(events.MaxSteps))
	if sent := d.finish(t, out.commands); sent != events.MaxSteps || d.Status != events.Completed {
		t.Errorf("%d commands, and the saga is %s", sent, d.Status)
	}
	for _, size := range []int{events.MaxSteps + 1, 100_000} {
		if d, out = begin(t, fanOut, list(size)); len(out.commands) > 0 || code(d.Error) != events.CodeLimitExceeded {
			t.Errorf("%d items: %d commands, and the error %v", size, len(out.commands), d.Error)
		}
	}
}

func TestNestedLoopsThatPassTheLimitUndoWhatTheyDid(t *testing.T) {
	d, out := begin(t, `[{name: outer, for_each: "${input}", steps: `+fanOut+`}]`, list(40))
	if sent := d.finish(t, out.commands); sent != 2*events.MaxSteps || d.Status != events.Compensated || code(d.Error) != events.CodeLimitExceeded {
		t.Errorf("%d messages, and the saga is %s with %v", sent, d.Status, d.Error)
	}
}

func TestLoopsOfNothingAreBoundedToo(t *testing.T) {
	inner := `[{name: c, for_each: [], do: a.do}]`
	d, _ := begin(t, `[{name: a, for_each: "${input}", steps: [{name: b, for_each: "${input}", steps: `+inner+`}]}]`, list(1000))
	if code(d.Error) != events.CodeLimitExceeded || len(d.Steps) > 10*events.MaxSteps {
		t.Errorf("%d entries, and the error %v", len(d.Steps), d.Error)
	}
}

func TestACostlyExpressionFailsItsSaga(t *testing.T) {
	d, _ := begin(t, `[{name: a, do: a.do, with: "${size(input.map(x, input.map(y, input.map(z, 1))))}"}]`, list(1000))
	if d.Status != events.Compensated || !strings.Contains(d.Error.Message, "cost") {
		t.Errorf("the saga is %s with %v", d.Status, d.Error)
	}
}

func TestAFanOutOfCostlyOrLargeExpressionsIsStoppedEarly(t *testing.T) {
	input := `{"items":` + list(1000) + `,"few":` + list(100) + `,"text":` + textOf(200<<10) + `}`
	for with, want := range map[string]string{
		`"${size(input.few.map(x, input.few.map(y, x + y)))}"`: events.CodeLimitExceeded,
		`["${input.text}"]`: events.CodeLimitExceeded,
		`["${input.few}"]`:  "",
	} {
		d, out := begin(t, `[{name: a, for_each: "${input.items}", concurrency: 1000, do: a.do, with: `+with+`}]`, input)
		if code(d.Error) != want || (want != "" && len(d.Steps) > 400) {
			t.Errorf("%s: %d steps, %d messages and the error %v", with, len(d.Steps), len(out.commands), d.Error)
		}
	}
}

func TestAnOutputPastALimitFailsItsStepWhichIsCompensatedBlind(t *testing.T) {
	for output, want := range map[string]string{
		textOf(events.MaxPayloadBytes): "", textOf(events.MaxPayloadBytes + 1): events.CodeOutputTooLarge,
		nested(events.MaxPayloadDepth): "", nested(events.MaxPayloadDepth + 1): events.CodeOutputTooLarge,
	} {
		d, out := begin(t, `[{name: a, do: a.do, compensate: a.undo}]`, "{}")
		out = d.must(t, answer(out.commands[0], events.Succeeded, func(r *events.Result) { r.Output = raw(output) }))
		if code(d.Error) != want || (want == "" && string(d.Output) != output) {
			t.Errorf("an output of %d bytes: %v", len(output), d.Error)
		}
		if want != "" && (len(out.commands) != 1 || out.commands[0].Undo.Output != nil) {
			t.Errorf("an output of %d bytes is not compensated blind", len(output))
		}
	}
}

func TestACommandsDataHasALimit(t *testing.T) {
	for size, want := range map[int]string{events.MaxPayloadBytes - 2: "", events.MaxPayloadBytes - 1: events.CodeLimitExceeded} {
		if d, _ := begin(t, `[{name: a, do: a.do, with: ["${input}"]}]`, textOf(size)); code(d.Error) != want {
			t.Errorf("an input of %d bytes: %v", size, d.Error)
		}
	}
}

func TestAnErrorIsCutToFit(t *testing.T) {
	d, out := begin(t, `[{name: a, do: a.do}]`, "{}")
	d.must(t, answer(out.commands[0], events.Declined, func(r *events.Result) {
		r.Error = &events.Error{Code: "no", Message: strings.Repeat("é", events.MaxErrorBytes), Details: raw(`{"kept":true}`)}
	}))
	if e := d.Error; len(e.Message)+len(e.Details) > events.MaxErrorBytes || !strings.HasSuffix(e.Message, "é…") || e.Details == nil {
		t.Errorf("%d bytes of message, with the details %s", len(e.Message), e.Details)
	}
}

func TestEarlySignalsHaveALimitThatAnAwaitedOneIsFreeOf(t *testing.T) {
	d, _ := begin(t, `[{name: a, wait: awaited}]`, "{}")
	for i := range events.MaxEarlySignals + 1 {
		out := d.must(t, machine.Input{Signal: &events.Signal{Signal: strconv.Itoa(i)}})
		if refused := out.Refusal != nil; refused != (i == events.MaxEarlySignals) {
			t.Fatalf("signal %d: %v", i+1, out.Refusal)
		}
	}
	if d.must(t, machine.Input{Signal: &events.Signal{Signal: "awaited"}}); d.Status != events.Completed {
		t.Errorf("the saga is %s", d.Status)
	}
}

func TestTheLongestKeyFitsItsLimit(t *testing.T) {
	name := strings.Repeat("n", events.MaxNameBytes) + "[999][999][999]"
	if key := events.UndoKey(strings.Repeat("i", 100), name, 3) + "~9999"; len(key) > 200 {
		t.Errorf("%d characters", len(key))
	}
}

func TestACommandExpiresWhenItsSuccessorIsDue(t *testing.T) {
	d, out := begin(t, `[{name: a, do: a.do, timeout: 5s, retry: {attempts: 2}}]`, "{}")
	first := out.commands[0]
	for out.commands = nil; len(out.commands) == 0; out = d.must(t, timerInput()) {
		d.now = d.Due
	}
	if first.Expires != d.now || out.commands[0].Expires != d.now+5000 {
		t.Errorf("attempt 2 is sent at %d; the attempts expire at %d and %d", d.now, first.Expires, out.commands[0].Expires)
	}
}

func TestLifecycleEventsHaveDistinctIDsAndNoData(t *testing.T) {
	d, out := begin(t, `[{name: a, do: a.do, compensate: a.undo}]`, `"secret"`)
	failed := d.must(t, answer(out.commands[0], events.Failed, func(r *events.Result) {
		r.Error = &events.Error{Code: "no", Details: raw(`"secret"`)}
	}))
	all := append(failed.lifecycle, d.must(t, answer(failed.commands[0], events.Succeeded, nil)).lifecycle...)
	if len(all) != 2 || all[0].Type != "sagajet.saga.compensating.v1" || all[1].Type != "sagajet.saga.compensated.v1" ||
		all[0].ID == all[1].ID || all[1].Data.Error.Code != "no" || strings.Contains(string(encode(all)), "secret") {
		t.Errorf("got %s", encode(all))
	}
}

func TestAPanicMakesOneSagaStuck(t *testing.T) {
	d, out := begin(t, `[{name: a, do: a.do}, {name: b, do: a.do}]`, "{}")
	root := d.plan.Nodes[0]
	second := root.Children[1]
	root.Children[1] = nil
	if _, err := d.apply(answer(out.commands[0], events.Succeeded, nil)); err == nil || d.Status != events.Stuck || code(d.Error) != events.CodeInternal {
		t.Fatalf("the saga is %s with %v", d.Status, d.Error)
	}
	root.Children[1] = second
	if d.finish(t, d.must(t, operation(events.VerbRetry)).commands); d.Status != events.Completed {
		t.Errorf("once the bug is mended, a retry leaves the saga %s", d.Status)
	}
}

func BenchmarkFanOut(b *testing.B) {
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				d, out := begin(b, fanOut, list(size))
				d.finish(b, out.commands)
			}
		})
	}
}
