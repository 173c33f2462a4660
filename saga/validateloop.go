package saga

import (
	"fmt"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
)

func (v *validator) loop(e *entry) {
	switch {
	case e.ForEach == nil && e.Concurrency != 0:
		v.mistake(e.to("concurrency"), "add for_each, or leave it out", "concurrency goes only with for_each")
	case e.Concurrency < 0 || e.Concurrency > events.MaxSteps:
		v.mistake(e.to("concurrency"), fmt.Sprintf("it may be 1 to %d", events.MaxSteps), "concurrency cannot be %d", e.Concurrency)
	}
	v.itemName(e)
	if e.ForEach == nil {
		return
	}
	if e.nestedTooDeep() {
		v.mistake(e.to("for_each"), "flatten the list with an expression", "for_each is nested more than %d deep", maxLoopDepth)
	}
	e.items = v.list(e.to("for_each"), e.ForEach, sight{step: e, outside: true})
}

// nestedTooDeep holds for the first step that is past the limit, and not again for those inside it.
func (e *entry) nestedTooDeep() bool {
	return e.loops > maxLoopDepth && (e.parent == nil || e.parent.loops <= maxLoopDepth)
}

func (v *validator) itemName(e *entry) {
	switch at := e.to("as"); {
	case e.As == "":
	case e.ForEach == nil:
		v.mistake(at, "add for_each, or leave it out", "as goes only with for_each")
	case !expr.FreeName(e.As):
		v.mistake(at, "write a word of your own, such as seller", "%.80q cannot name an item", e.As)
	case slices.Contains(sight{step: e, outside: true}.itemNames(), e.As):
		v.mistake(at, "give each loop its own", "a loop around this one has named its item %s", e.As)
	}
}

func (v *validator) repeat(e *entry) {
	r, at := e.Repeat, e.to("repeat")
	switch {
	case r == nil:
		return
	case r.Max == 0:
		v.mistake(at, "add max: N, so that it ends whatever happens", "repeat has no max")
	case r.Max < 0 || r.Max > events.MaxSteps:
		v.mistake(at.to("max"), fmt.Sprintf("it may be 1 to %d", events.MaxSteps), "max cannot be %d", r.Max)
	case e.nestedTooDeep() && e.ForEach == nil:
		v.mistake(at, "flatten the loops", "repeat and for_each are nested more than %d deep", maxLoopDepth)
	}
	v.condition(at.to("until"), r.Until, sight{step: e, afterTurn: true})
	v.computedDuration(at.to("delay"), r.Delay, r.DelayExpr, sight{step: e, afterTurn: true})
}

// fanOut refuses a saga whose steps are known to be too many.
func (v *validator) fanOut() {
	total := 0
	for _, e := range v.all {
		if e.group {
			continue
		}
		copies := 1
		for g := e; g != nil; g = g.parent {
			copies = min(copies*g.items, events.MaxSteps+1)
		}
		if total += copies; total > events.MaxSteps {
			v.mistake(e.place, "work in batches, or split the saga", "a saga may have %d steps after fan-out", events.MaxSteps)
			return
		}
	}
}
