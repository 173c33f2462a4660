package saga

import (
	"slices"

	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/text/suggest"
)

// advise warns about what is legal but probably wrong, in a definition that has no mistakes.
func (v *validator) advise() {
	var pivot *entry
	for _, e := range v.all {
		undone := e.Compensate != nil && !e.Compensate.None
		switch {
		case pivot != nil && e.Pivot:
			v.warn(e.to("pivot"), "keep one", "the saga is past its pivot, %s, already", pivot.Name)
		case undone && e.OnError.Then != Undo && (pivot != nil || e.Pivot):
			v.warn(e.to("compensate"), "nothing is rolled back once a pivot has succeeded", "the compensation never runs")
		case undone && e.Compensate.Do == e.Do:
			v.warn(e.to("compensate"), "name the action that undoes it", "the compensation is the step's own action")
		case e.Do != "" && e.Compensate == nil && !e.Pivot && pivot == nil:
			if later := v.failsAfter(e); later != nil {
				v.warn(e.place, "add compensate, or compensate: none if there is nothing to undo",
					"it has no compensation, so its effect stays if %s fails", later.Name)
			}
		}
		if e.Pivot && pivot == nil && e.certain() && e.OnError.Then == "" {
			pivot = e
		}
		if e.Fail != nil && e.certain() && e.order+1 < len(v.all) {
			v.warn(e.to("fail"), "add when", "it always fails, so the steps after it never run")
		}
		if limit := v.Deadline; pivot == nil && limit > 0 && e.Sleep >= limit {
			v.warn(e.to("sleep"), "shorten it, or raise the deadline", "it sleeps past the saga's deadline")
		}
		v.adviseOnEvents(e)
	}
	v.adviseOnSignals()
}

// certain reports whether the step runs in every saga that gets so far.
func (e *entry) certain() bool {
	return e.within(func(g *entry) bool { return g.When != "" || g.ForEach != nil }) == nil
}

// failsAfter returns a step that can fail the saga after e has taken effect.
func (v *validator) failsAfter(e *entry) *entry {
	outermostLoop := e.within(func(g *entry) bool { return g.ForEach != nil && g.loops == 1 })
	for _, other := range v.all {
		errs := other.Do != "" || other.Emit != nil || (other.Wait != "" && (other.Timeout != 0 || other.TimeoutExpr != ""))
		handled := other.OnError.Then != "" && len(other.OnError.Codes) == 0
		if other.Fail == nil && (!errs || handled) {
			continue
		}
		if other.order > e.order || e.beside(other) || (outermostLoop != nil && outermostLoop.holds(other)) {
			return other
		}
	}
	return nil
}

func (v *validator) adviseOnEvents(e *entry) {
	if e.Emit == nil || !e.certain() {
		return
	}
	if slices.ContainsFunc(v.On, func(t Trigger) bool {
		return t.Start && t.When == "" && t.Subject == e.Emit.Subject && (t.Type == "" || t.Type == e.Emit.Type)
	}) {
		v.warn(e.to("emit"), "give the trigger another type, or a when", "the event starts this same saga again")
	}
}

func (v *validator) adviseOnSignals() {
	var awaited []string
	computed := false
	for _, e := range v.all {
		if e.Wait == "" {
			continue
		}
		name, err := expr.Compile(e.Wait)
		switch {
		case err != nil:
		case e.loops > 0 && len(name.Refs()) == 0:
			v.warn(e.to("wait"), "put ${index} or the item in its name", "every item waits for the same signal, so one signal ends them all")
		case e.certain() && slices.Contains(awaited, e.Wait):
			v.warn(e.to("wait"), "give each its own signal", "an earlier step waits for the same signal, and one signal ends both")
		}
		awaited, computed = append(awaited, e.Wait), computed || hasExpression(e.Wait)
	}
	for i, t := range v.On {
		if t.Signal == "" || computed || hasExpression(t.Signal) || slices.Contains(awaited, t.Signal) {
			continue
		}
		hint := "add a step with wait: " + clip(t.Signal)
		if len(awaited) > 0 {
			hint = suggest.Hint(t.Signal, awaited, "steps wait for")
		}
		v.warn(place{path: path{"on"}.at(i).to("signal")}, hint, "no step waits for the signal %.80q", t.Signal)
	}
}
