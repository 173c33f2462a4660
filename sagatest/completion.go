package sagatest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Completion is how a provider ends a step that awaits, as by a webhook. It comes only if the provider was asked: if the
// step's handler has succeeded, or its event has gone out. None comes for a step whose await's condition is false.
type Completion struct {
	// Step is named as for a [Fault]. With no index it stands for each item or turn that has no Completion of its own.
	Step string
	// After is how long the provider takes.
	After time.Duration
	// Output completes the step, unless Declined is set, which is the code to decline it with.
	Output   any
	Declined string
	// Settle, if set, gives those two instead. It is called at the moment when the provider acts, with the step's
	// idempotency key, so that a fake can book the effect then, or decline one that has been called off.
	Settle func(key string) (output any, declined string)
}

// outcome is a Completion of one call.
type outcome struct {
	Completion
	saga            *instance
	step, path, key string
	// message is set once the provider has acted.
	message *events.Completion
	// stands says that the provider has had the effect, and that no compensation has undone it since.
	stands bool
	// resend says that the provider tells again if a person's retry opens the wait again.
	resend bool
}

var indexes = regexp.MustCompile(`\[\d+\]`)

// checkCompletions finds a misspelt step, which would otherwise just time out.
func (r *run) checkCompletions() error {
	for _, c := range r.Completions {
		p := r.catalog.root
		names := strings.Split(indexes.ReplaceAllString(c.Step, ""), ".")
		for _, name := range names[:len(names)-1] {
			if p == nil || p.ByName[name] == nil {
				return fmt.Errorf("a Completion names %s, and there is no such child", c.Step)
			}
			p = r.catalog.byName[p.ByName[name].Action]
		}
		if last := names[len(names)-1]; p == nil || p.ByName[last] == nil || p.ByName[last].Await == nil {
			return fmt.Errorf("a Completion names %s, which is no step that awaits", c.Step)
		}
	}
	return nil
}

func (r *run) completionsOf(path string) []Completion {
	named := func(name string) []Completion {
		return slices.DeleteFunc(slices.Clone(r.Completions), func(c Completion) bool { return c.Step != name })
	}
	if own := named(path); len(own) > 0 {
		return own
	}
	return named(indexes.ReplaceAllString(path, ""))
}

// accepted is called when a provider has taken a call or an event. A repeat with the same key changes nothing.
func (r *run) accepted(c *events.Command, answer json.RawMessage) {
	s := r.byID[c.Saga]
	if !awaits(s, c.Step, answer) || slices.ContainsFunc(r.outcomes, func(o *outcome) bool { return o.key == c.Key }) {
		return
	}
	for _, completion := range r.completionsOf(s.pathOf(c.Step)) {
		o := &outcome{Completion: completion, saga: s, step: c.Step, path: s.pathOf(c.Step), key: c.Key}
		r.outcomes = append(r.outcomes, o)
		r.schedule(o)
	}
}

// awaits asks await's condition itself, since the saga may never hear the handler's answer. One that needs more than the
// answer and the saga's input is taken to hold, until the saga has said otherwise.
func awaits(s *instance, step string, answer json.RawMessage) bool {
	await := s.Step(step).Definition().Await
	if await == nil || await.When == nil {
		return await != nil
	}
	value, _ := await.When.Eval(variables{"output": answer, "input": s.Input})
	return string(value) != "false"
}

// variables is a scope with no steps.
type variables map[string]json.RawMessage

func (v variables) Var(name string) (*expr.Value, bool) {
	raw, known := v[name]
	return expr.NewValue(raw), known
}
func (variables) Member(_, _ string) (*expr.Value, bool) { return nil, false }
func (variables) Members(string) []string                { return nil }

func (r *run) schedule(o *outcome) {
	complete := func() { r.complete(o) }
	// The handler's answer needs one hop, and comes first.
	due := o.After + 2*hop
	switch succeeds := o.Declined == ""; {
	case r.strikes(CompletionEarly(o.path)):
		r.After(0, complete)
	case r.strikes(CompletionLate(o.path)):
		r.whenIdle = append(r.whenIdle, complete)
	case succeeds && r.strikes(CompletionDeclined(o.path)):
		r.After(due, func() { r.decline(o) })
	case succeeds && r.strikes(DeclinedThenCompleted(o.path)):
		r.After(due, func() { r.decline(o) })
		r.whenIdle = append(r.whenIdle, complete)
	default:
		r.After(due, complete)
	}
}

func (r *run) decline(o *outcome) {
	failure := &events.Error{Code: Code, Message: "declined by the test"}
	r.apply(machine.Input{Saga: o.saga.ID, Completion: &events.Completion{Step: o.step, Error: failure}})
}

// complete lets the provider act, if it has not yet, and tell the saga.
func (r *run) complete(o *outcome) {
	step := o.saga.Step(o.step)
	if step.Await.Waived {
		return
	}
	if o.message == nil {
		r.decide(o)
	}
	// Once the step has been given up, only the completion can tell of the effect. Nothing could make up for its loss.
	if step.Status == machine.Running && r.strikes(CompletionLost(o.path)) {
		return
	}
	send := func() { r.apply(machine.Input{Saga: o.saga.ID, Completion: o.message}) }
	send()
	switch {
	case r.strikes(CompletionRepeated(o.path)):
		r.After(hop, send)
		r.whenIdle = append(r.whenIdle, send)
	case o.message.Error == nil && r.strikes(CompletedThenDeclined(o.path)):
		r.After(hop, func() { r.decline(o) })
	}
}

func (r *run) decide(o *outcome) {
	output, declined := o.Output, o.Declined
	if o.Settle != nil {
		output, declined = o.Settle(o.key)
	}
	o.message = &events.Completion{Step: o.step}
	if declined != "" {
		o.message.Error = &events.Error{Code: declined}
		r.tell("outside", o.path, "is declined with", declined)
		return
	}
	data, err := jsonx.Marshal(output)
	if err = cmp.Or(err, events.CheckPayload("its output", data)); err != nil {
		r.fail("step %s cannot be completed: %w", o.path, err)
		return
	}
	o.message.Output, o.stands = data, true
	r.tell("outside", o.path, "takes effect")
}

func (r *run) resendOutcomes(path string) {
	for _, o := range r.outcomes {
		if o.path == path && o.resend {
			o.resend = false
			r.After(hop, func() { r.complete(o) })
		}
	}
}

// undone is called when a compensation has undone a step.
func (r *run) undone(path string) {
	for _, o := range r.outcomes {
		o.stands = o.stands && o.path != path
	}
}

// accountForOutcomes fails the run if a provider has had an effect that its saga neither keeps, has undone, nor owes.
func (r *run) accountForOutcomes() {
	for _, o := range r.outcomes {
		step := o.saga.Step(o.step)
		kept := (step.Status == machine.Succeeded && step.Undo == nil) || step.Definition().NeedsNoUndo
		if o.stands && !kept && r.stuck() == nil && !slices.Contains(o.saga.Owed, o.step) {
			r.fail("step %s took effect when it was completed, but its compensation has found nothing to undo, and it is not owed", o.path)
		}
	}
}
