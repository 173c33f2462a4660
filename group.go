package sagajet

import (
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/saga"
)

// Steps adds a group whose steps run one after another: a branch of [Flow.Parallel], or steps that share a [When].
// For a group that gives a value, there is [Group].
func (f *Flow) Steps(body func(*Flow), options ...Option) {
	f.add(saga.Step{Steps: f.group(groupBody, body).steps}, "steps", options)
}

// Parallel adds a group whose steps run at the same time. To use an output after the group, assign it to a variable
// that is declared before.
func (f *Flow) Parallel(body func(*Flow), options ...Option) {
	f.add(saga.Step{Parallel: f.group(groupBody, body).steps}, "parallel", options)
}

// Group is [Flow.Steps] for a body that returns a value. That is not [Value.Present] if the group is skipped or undone.
func Group[T any](f *Flow, body func(*Flow) Value[T], options ...Option) Value[T] {
	var result term
	inner := f.group(groupBody, func(f *Flow) { result = f.asStep(body(f).term) })
	return Value[T]{f.addGiving(result, saga.Step{Steps: inner.steps}, "steps", options)}
}

// Try runs the attempt's steps, and gives what it returns. If one of them fails, they are all compensated, and the
// fallback runs in their place. The option OnError(saga.Undo, codes...) limits that to some errors.
func Try[T any](f *Flow, attempt func(*Flow) Value[T], fallback func(f *Flow, failure Value[events.Error]) Value[T], options ...Option) Value[T] {
	whole := f.configure(saga.Step{OnError: saga.OnError{Then: saga.Undo}}, options)
	var tried, result term
	whole.Steps = f.group(groupBody, func(f *Flow) {
		var first, second Value[T]
		steps := f.group(groupBody, func(f *Flow) { first = attempt(f) }).steps
		tried = f.add(saga.Step{Steps: steps, OnError: whole.OnError}, "attempt", nil)
		failure := Value[T]{tried}.Failure()
		if steps = f.group(groupBody, func(f *Flow) { second = fallback(f, failure) }).steps; len(steps) > 0 {
			f.add(saga.Step{Steps: steps}, "fallback", []Option{When(failure.Present())})
		}
		if first.source != "" || second.source != "" {
			result = f.asStep(If(failure.Present(), second, first).term)
		}
	}).steps
	whole.OnError = saga.OnError{}
	result = f.addGiving(result, whole, "try", nil)
	result.handler = tried.step
	return Value[T]{result}
}

// Race starts every branch, and gives what the first to succeed returns. The others are stopped and compensated. A
// branch that fails fails the race. One that is a single step or [Group] drops out if that is skipped, or its error
// handled. To give a race options, put it in a Group.
func Race[T any](f *Flow, branches ...func(*Flow) Value[T]) Value[T] {
	return Group(f, func(f *Flow) Value[T] {
		var won []Value[bool]
		var results []Value[T]
		race := f.group(groupBody, func(f *Flow) {
			for _, branch := range branches {
				steps := f.group(groupBody, func(f *Flow) { results = append(results, branch(f)) }).steps
				step := saga.Step{Steps: steps}
				if len(steps) == 1 {
					step = steps[0]
				}
				won = append(won, Value[T]{f.add(step, "branch", nil)}.Present())
			}
		})
		ended := Value[T]{f.add(saga.Step{Race: race.steps}, "race", nil)}
		var winner Value[T]
		for i, result := range slices.Backward(results) {
			if result.source != "" {
				winner = If(won[i], result, winner)
			}
		}
		switch {
		case winner.source == "":
			return winner
		case slices.ContainsFunc(race.steps, func(s saga.Step) bool { return s.When == "" }):
			return Let(f, "winner", winner)
		}
		return Let(f, "winner", winner, When(ended.Present()))
	})
}

// asStep returns a body's result as the whole output of one of the body's steps, which it adds if there is none. Such
// an output can be tested for, and outside a ForEach it is a list. The zero Value stays as it is.
func (f *Flow) asStep(result term) term {
	if (result.source == "" && result.err == nil) || pathTo(f.steps, result.step) != nil {
		return result
	}
	return Let(f, "result", Value[any]{result}).term
}

// addGiving adds a group, and returns the result that asStep gave for its body, or else the group's own output.
func (f *Flow) addGiving(result term, group saga.Step, usualName string, options []Option) term {
	group = f.configure(group, options)
	output := f.add(group, usualName, nil)
	if result.source == "" {
		return output
	}
	if group.OnError.Then != "" {
		result.handler = output.step
	}
	return result
}

// pathTo returns the groups around a step, outermost first, and then the step. It returns nil if there is none of that name.
func pathTo(steps []saga.Step, name string) []saga.Step {
	for _, s := range steps {
		if s.Name == name {
			return []saga.Step{s}
		}
		if inner := pathTo(slices.Concat(s.Steps, s.Parallel, s.Race), name); inner != nil {
			return slices.Insert(inner, 0, s)
		}
	}
	return nil
}
