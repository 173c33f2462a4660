package sagajet

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/saga"
)

// Flow is a list of steps that is being declared: a saga's own, or a group's.
type Flow struct {
	*draft
	parent *Flow
	steps  []saga.Step
	// loops says that this is the body of a ForEach.
	loops bool
	// waiting says that a group inside is being declared, or that this one is finished.
	waiting bool
}

// draft is a saga that is being declared.
type draft struct {
	definition saga.Definition
	uses       []use
	names      map[string]bool
	mistakes   saga.Problems
}

func (d *draft) mistake(where, hint string, cause any) {
	d.mistakes = append(d.mistakes, saga.Problem{Message: fmt.Sprintf("%s: %v", where, cause), Hint: hint})
}

// Deadline makes the saga roll back if it runs longer.
func (f *Flow) Deadline(d time.Duration) { f.definition.Deadline = d }

// Defaults gives the settings of every call and compensation that has none of its own.
func (f *Flow) Defaults(defaults saga.Defaults) { f.definition.Defaults = defaults }

// Rollback gives the order of the whole saga's rollback. For one group's, there is the option [Rollback].
func (f *Flow) Rollback(order saga.Order) { f.definition.Rollback = order }

// On lets other services' events start, signal or cancel the saga.
func (f *Flow) On(triggers ...saga.Trigger) { f.definition.On = append(f.definition.On, triggers...) }

// Add adds a step as the package saga describes it.
func (f *Flow) Add(step saga.Step) { f.add(step, "step", nil) }

// Sleep adds a durable pause.
func (f *Flow) Sleep(d time.Duration, options ...Option) {
	f.add(saga.Step{Sleep: d}, "sleep", options)
}

// Fail adds a step that fails the saga. It is for use with [When].
func (f *Flow) Fail(code, message string, options ...Option) {
	f.add(saga.Step{Fail: &saga.Fail{Code: code, Message: message}}, nameOr(code, "fail"), options)
}

// Emit adds a step that publishes a CloudEvent.
func (f *Flow) Emit(subject, eventType string, data Operand, options ...Option) {
	f.add(saga.Step{Emit: &saga.Emit{Subject: subject, Type: eventType}, With: f.data(eventType, data)}, "emit", options)
}

// Steps adds a group whose steps run one after another: a branch of [Flow.Parallel], or steps that share a [When].
func (f *Flow) Steps(body func(*Flow), options ...Option) {
	f.add(saga.Step{Steps: f.group(false, body)}, "steps", options)
}

// Parallel adds a group whose steps run at the same time. To use an output after the group, assign it to a variable
// that is declared before.
func (f *Flow) Parallel(body func(*Flow), options ...Option) {
	f.add(saga.Step{Parallel: f.group(false, body)}, "parallel", options)
}

// Index stands for the position, from 0, of the innermost [ForEach]'s item.
func (f *Flow) Index() Value[int] {
	return Value[int]{term{source: "index", needs: []need{{f.scope(), true}}}}
}

// Let adds a step whose output is a value, so that the value is computed once and shown with the saga. With [UndoBy], a
// saga can begin by owing something.
func Let[T any](f *Flow, name string, value Value[T], options ...Option) Value[T] {
	return Value[T]{f.add(saga.Step{Set: f.use(name, value)}, name, options)}
}

// ForEach runs the body's steps once for each item, one item at a time unless [Concurrency] says otherwise. The body
// returns the output of one of its steps, or the zero Value; ForEach gives the list of those.
func ForEach[Item, Out any](f *Flow, list Value[[]Item], body func(f *Flow, item Value[Item]) Value[Out], options ...Option) Value[[]Out] {
	var result term
	var inner *Flow
	steps := f.group(true, func(f *Flow) {
		inner = f
		result = body(f, Value[Item]{term{source: "item", needs: []need{{f, true}}}}).term
	})
	// encoding/json writes a nil slice as null.
	loop := saga.Step{ForEach: f.use("ForEach", Expr[[]Item]("$1 == null ? [] : $1", list)), Steps: steps}
	own := f.configure(loop, options)
	if needsNoGroup(own) {
		steps[0].ForEach, steps[0].Concurrency, steps[0].Rollback = own.ForEach, own.Concurrency, own.Rollback
		f.add(steps[0], "", nil)
	} else {
		f.add(own, "each", nil)
	}
	if result.source == "" {
		return Value[[]Out]{}
	}
	if result.step == "" || result.needs[0].flow != inner {
		f.mistake("ForEach", "take fields where the list is used", "the body must return the whole output of one of its steps")
		return Value[[]Out]{}
	}
	return Value[[]Out]{f.outputOf(result.step)}
}

// needsNoGroup reports whether a loop's settings can go on its only step.
func needsNoGroup(loop saga.Step) bool {
	bare := saga.Step{ForEach: loop.ForEach, Concurrency: loop.Concurrency, Rollback: loop.Rollback, Steps: loop.Steps}
	if len(loop.Steps) != 1 || !reflect.DeepEqual(loop, bare) {
		return false
	}
	// A when that does not read the item would skip the whole list, and not each item.
	only := loop.Steps[0]
	return only.ForEach == nil && only.Rollback == "" && only.When == ""
}

func (f *Flow) group(loops bool, body func(*Flow)) []saga.Step {
	inner := &Flow{draft: f.draft, parent: f, loops: loops, steps: []saga.Step{}}
	was := f.waiting
	f.waiting = true
	body(inner)
	f.waiting, inner.waiting = was, true
	return inner.steps
}

// scope returns the body of the innermost ForEach, or else the saga's own flow.
func (f *Flow) scope() *Flow {
	for !f.loops && f.parent != nil {
		f = f.parent
	}
	return f
}

func (f *Flow) inside(other *Flow) bool { return f != nil && (f == other || f.parent.inside(other)) }

func (f *Flow) outputOf(step string) term {
	return term{source: "steps." + step, step: step, needs: []need{{flow: f.scope()}}}
}

// use returns a value's template, if it means here what it meant where it was made.
func (f *Flow) use(where string, value Operand) string {
	var t term
	if value != nil {
		t = value.operand()
	}
	switch {
	case t.err != nil:
		f.mistake(where, "", t.err)
	case slices.ContainsFunc(t.needs, func(n need) bool { return !f.inside(n.flow) }):
		f.mistake(where, "use what ForEach returns", t.expression()+" belongs to another saga, or to a ForEach that has ended")
	case slices.ContainsFunc(t.needs, func(n need) bool { return n.item && n.flow != f.scope() }):
		f.mistake(where, "pass it through a step of the outer ForEach", "an inner ForEach hides the item and index of the outer one")
	default:
		return t.template()
	}
	return term{}.template()
}

// data returns a step's With, which is nil for the default.
func (f *Flow) data(where string, value Operand) any {
	template := f.use(where, value)
	if loops := f.scope().loops; (loops && template == "${item}") || (!loops && template == "${input}") {
		return nil
	}
	return template
}

func (f *Flow) configure(step saga.Step, options []Option) saga.Step {
	for _, option := range options {
		option(f, &step)
	}
	return step
}

// add adds a step, and returns its output. With no name of its own it gets the usual one, numbered if that is taken.
func (f *Flow) add(step saga.Step, usualName string, options []Option) term {
	if step = f.configure(step, options); step.Name == "" {
		step.Name = usualName
		for n := 2; f.names[step.Name]; n++ {
			suffix := "_" + strconv.Itoa(n)
			step.Name = usualName[:min(len(usualName), events.MaxNameBytes-len(suffix))] + suffix
		}
	}
	if f.waiting {
		f.mistake("step "+step.Name, "inside a group, use the Flow that its function is given", "it is added to the wrong Flow")
	}
	f.names[step.Name] = true
	f.steps = append(f.steps, step)
	return f.outputOf(step.Name)
}

func nameOr(name, fallback string) string {
	if events.CheckName("", name) != nil {
		return fallback
	}
	return name
}
