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

// Flow is a list of steps that is being declared: a saga's own, or a group's. A function that takes a Flow and some
// values is a sub-flow: it can be called more than once, inside a loop or outside.
type Flow struct {
	*draft
	parent *Flow
	kind   bodyKind
	steps  []saga.Step
	// waiting says that a group inside is being declared, or that this one is finished.
	waiting bool

	// last is the output of the latest step, and answer the type of that of the latest call. Await needs both.
	last   *variable
	answer reflect.Type
	// answering names the step whose handler's answer is in scope, for the options of an Await.
	answering string

	// as is a ForEach's name for its item, and kept names the steps that hold a loop's index and previous. They are set
	// once a loop further inside reads those.
	as   string
	kept map[string]string
	// repeat is a Repeat's settings.
	repeat *saga.Repeat
}

// bodyKind says what a Flow is the body of.
type bodyKind int

const (
	groupBody bodyKind = iota
	eachBody
	repeatBody
	failureBody
)

// draft is a saga that is being declared.
type draft struct {
	definition saga.Definition
	uses       []use
	children   []Declared
	names      map[string]bool
	// replaced holds the handlers' answers that a completion of another type takes the place of.
	replaced           map[*variable]bool
	mistakes, warnings saga.Problems
}

func (d *draft) mistake(where, hint string, cause any) {
	d.mistakes = append(d.mistakes, saga.Problem{Message: fmt.Sprintf("%s: %v", where, cause), Hint: hint})
}

// Description says what the saga is for. For a step, there is the option [Description].
func (f *Flow) Description(text string) { f.definition.Description = text }

// InputSchema makes a start be refused unless its input fits a JSON Schema. The schema is any value that encoding/json
// can write, such as a json.RawMessage.
func (f *Flow) InputSchema(schema any) { f.definition.Input = schema }

// Label gives each saga a value, from its input, by which it can be found.
func (f *Flow) Label(name string, value Operand) {
	if f.definition.Labels == nil {
		f.definition.Labels = map[string]string{}
	}
	f.definition.Labels[name] = fmt.Sprint(f.use("label "+name, value))
}

// Deadline makes the saga roll back if it runs longer.
func (f *Flow) Deadline(d time.Duration) { f.definition.Deadline = d }

// Defaults gives the settings of every call and compensation that has none of its own.
func (f *Flow) Defaults(defaults saga.Defaults) { f.definition.Defaults = defaults }

// Rollback gives the order of the whole saga's rollback. For one group's, there is the option [Rollback].
func (f *Flow) Rollback(order saga.Order) { f.definition.Rollback = order }

// On lets a schedule start the saga, or other services' events start, signal, complete or cancel it.
func (f *Flow) On(triggers ...saga.Trigger) { f.definition.On = append(f.definition.On, triggers...) }

// OnFailure adds steps that run once, after the last compensation of a rollback. They are never undone. The cause is
// the error that the saga failed with.
func (f *Flow) OnFailure(body func(f *Flow, cause Value[events.Error])) {
	if f.parent != nil {
		f.mistake("OnFailure", "call it on the saga's own Flow; for a group's failure there is Try", "it is inside a group")
	}
	inner := f.group(failureBody, func(f *Flow) {
		cause := &variable{text: "cause", flow: f}
		body(f, Value[events.Error]{cause.term()})
	})
	f.definition.OnFailure = append(f.definition.OnFailure, inner.steps...)
}

// Add adds a step as the package saga describes it.
func (f *Flow) Add(step saga.Step) {
	f.answer = nil
	f.add(step, "step", nil)
}

// Sleep adds a durable pause.
func (f *Flow) Sleep(d time.Duration, options ...Option) {
	f.add(saga.Step{Sleep: d}, "sleep", options)
}

// SleepUntil adds a durable pause that ends at a time. One that is past is no pause.
func (f *Flow) SleepUntil(end Value[time.Time], options ...Option) {
	f.add(saga.Step{SleepUntil: f.use("SleepUntil", end)}, "sleep", options)
}

// Fail adds a step that fails the saga. It is for use with [When], or in a branch of a [Race].
func (f *Flow) Fail(code, message string, options ...Option) {
	f.add(saga.Step{Fail: &saga.Fail{Code: code, Message: message}}, nameOr(code, "fail"), options)
}

// Lock adds a step that waits for a key, or for a list of keys all at once, and holds it until the saga has ended.
//
//	f.Lock(sagajet.Text(sagajet.Const("wallet/"), owner), sagajet.Timeout(time.Minute))
func (f *Flow) Lock(keys Operand, options ...Option) {
	f.add(saga.Step{Lock: f.use("Lock", keys)}, "lock", options)
}

// Let adds a step whose output is a value, so that the value is computed once and shown with the saga. With [UndoBy], a
// saga can begin by owing something.
func Let[T any](f *Flow, name string, value Value[T], options ...Option) Value[T] {
	output := f.add(saga.Step{Set: f.use(name, value)}, name, options)
	output.gapsFrom, output.fromClock = value.gapsFrom, value.fromClock
	return Value[T]{output}
}

func (f *Flow) nested(kind bodyKind) *Flow {
	return &Flow{draft: f.draft, parent: f, kind: kind, steps: []saga.Step{}, kept: map[string]string{}}
}

// group declares a body, and returns it finished.
func (f *Flow) group(kind bodyKind, body func(*Flow)) *Flow {
	inner, was := f.nested(kind), f.waiting
	f.waiting = true
	body(inner)
	f.waiting, inner.waiting = was, true
	return inner
}

// innermost returns the nearest body of one of the kinds, or else the saga's own flow.
func (f *Flow) innermost(kinds ...bodyKind) *Flow {
	for !slices.Contains(kinds, f.kind) && f.parent != nil {
		f = f.parent
	}
	return f
}

func (f *Flow) inside(other *Flow) bool { return f != nil && (f == other || f.parent.inside(other)) }

func (f *Flow) depth() int {
	if f.parent == nil {
		return 0
	}
	return f.parent.depth() + 1
}

// outputOf returns a step's output. Past the ForEach around it, the same words would give a list.
func (f *Flow) outputOf(step string) term {
	output := (&variable{text: "steps." + step, flow: f.innermost(eachBody), step: step}).term()
	output.step, output.handler = step, step
	return output
}

func (f *Flow) configure(step saga.Step, options []Option) saga.Step {
	for _, option := range options {
		option(f, &step)
	}
	return step
}

// add adds a step, and returns its output. With no name of its own it gets the usual one.
func (f *Flow) add(step saga.Step, usualName string, options []Option) term {
	if step = f.configure(step, options); step.Name == "" {
		step.Name = f.freeName(usualName)
	}
	if f.waiting {
		f.mistake("step "+step.Name, "inside a group, use the Flow that its function is given", "it is added to the wrong Flow")
	}
	output := f.outputOf(step.Name)
	f.names[step.Name], f.steps, f.last = true, append(f.steps, step), output.reads[0]
	return output
}

// freeName numbers a name if it is taken.
func (d *draft) freeName(usual string) string {
	name := usual
	for n := 2; d.names[name]; n++ {
		suffix := "_" + strconv.Itoa(n)
		name = usual[:min(len(usual), events.MaxNameBytes-len(suffix))] + suffix
	}
	return name
}

func nameOr(name, fallback string) string {
	if events.CheckName("", name) != nil {
		return fallback
	}
	return name
}
