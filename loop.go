package sagajet

import (
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/sagajet/sagajet/saga"
)

// ForEach runs the body's steps once for each item, one item at a time unless [Concurrency] says otherwise. It gives
// the list of what the body returns. Where that is the output of a step that was skipped or failed, the list has a gap:
// an item that is not [Value.Present].
func ForEach[Item, Out any](f *Flow, list Value[[]Item], body func(f *Flow, item Value[Item]) Value[Out], options ...Option) Value[[]Out] {
	var result term
	inner := f.group(eachBody, func(f *Flow) {
		item := &variable{text: itemText, flow: f}
		result = f.asStep(body(f, Value[Item]{item.term()}).term)
	})
	loop := f.configure(saga.Step{ForEach: f.use("ForEach", orEmpty(list)), As: inner.as, Steps: inner.steps}, options)
	gaps := loop.OnError.Then != "" || slices.ContainsFunc(pathTo(loop.Steps, result.step), mayLeaveNothing)
	if needsNoGroup(loop) {
		only := loop.Steps[0]
		only.ForEach, only.As, only.Concurrency, only.Rollback = loop.ForEach, loop.As, loop.Concurrency, loop.Rollback
		loop = only
	}
	whole := f.add(loop, "each", nil)
	if result.source == "" {
		return Value[[]Out]{}
	}
	outputs := f.outputOf(result.step)
	outputs.gapsFrom = result.gapsFrom
	if loop.OnError.Then != "" {
		outputs.handler = whole.step
	}
	// A handler can tell a nil pointer from a real item, but not a zero struct or number.
	if kind := reflect.TypeFor[Out]().Kind(); gaps && kind != reflect.Pointer && kind != reflect.Interface {
		outputs.gapsFrom = result.step
	}
	return Value[[]Out]{outputs}
}

func mayLeaveNothing(s saga.Step) bool {
	return s.When != "" || s.OnError.Then != "" || len(s.Race) > 0
}

// needsNoGroup reports whether a loop's settings can go on its only step.
func needsNoGroup(loop saga.Step) bool {
	bare := saga.Step{ForEach: loop.ForEach, As: loop.As, Concurrency: loop.Concurrency, Rollback: loop.Rollback, Steps: loop.Steps}
	if len(loop.Steps) != 1 || !reflect.DeepEqual(loop, bare) {
		return false
	}
	// A when that does not read the item would skip the whole list, and not each item.
	only := loop.Steps[0]
	return only.ForEach == nil && only.Repeat == nil && only.Rollback == "" && only.When == ""
}

// Index stands for the position, from 0, of the innermost [ForEach]'s item or [Repeat]'s turn. Outside a loop it is 0.
func (f *Flow) Index() Value[int] {
	loop := f.innermost(eachBody, repeatBody)
	if loop.parent == nil {
		return Const(0)
	}
	return Value[int]{(&variable{text: indexText, flow: loop}).term()}
}

// Repeat runs the body's steps so many times, or until the condition of [Flow.Until] holds, and gives what the last turn
// returns. Previous is what the turn before returned, and is not [Value.Present] in the first. A rollback compensates
// every turn.
func Repeat[T any](f *Flow, turns int, body func(f *Flow, previous Value[T]) Value[T], options ...Option) Value[T] {
	var result term
	repeat := &saga.Repeat{Max: turns}
	inner := f.group(repeatBody, func(f *Flow) {
		f.repeat = repeat
		previous := &variable{text: previousText, flow: f}
		result = f.asStep(body(f, Value[T]{previous.term()}).term)
		if previous.read && !f.endsWith(result.step) {
			Let(f, "carried", Value[T]{result}.Or(Value[T]{}))
		}
	})
	return Value[T]{f.addGiving(result, saga.Step{Repeat: repeat, Steps: inner.steps}, "repeat", options)}
}

// endsWith reports whether a body's own output, which is that of the last step that ran, is always this step's or null.
func (f *Flow) endsWith(step string) bool {
	last := len(f.steps) - 1
	return last >= 0 && f.steps[last].Name == step && len(f.steps[last].Steps) == 0 && (last == 0 || !mayLeaveNothing(f.steps[last]))
}

// Until ends the [Repeat] whose body this is, after the first turn at whose end the condition holds. If it does not hold
// after the last, the Repeat fails with repeat_exhausted.
func (f *Flow) Until(done Value[bool]) {
	r := f.turns("Until")
	if r.Until != "" {
		f.mistake("Until", "join the conditions with Any", "it is given twice")
	}
	r.Until = f.use("Until", done)
}

// Delay gives the pause between two turns of the [Repeat] whose body this is.
func (f *Flow) Delay(d Value[time.Duration]) {
	r := f.turns("Delay")
	if fixed, err := strconv.ParseInt(d.source, 10, 64); err == nil {
		r.Delay, r.DelayExpr = time.Duration(fixed), ""
	} else {
		r.Delay, r.DelayExpr = 0, f.duration("Delay", d)
	}
}

func (f *Flow) turns(where string) *saga.Repeat {
	if f.repeat == nil {
		f.mistake(where, "call it on the Flow that Repeat's function is given", "this Flow is not the body of a Repeat")
		return new(saga.Repeat)
	}
	return f.repeat
}
