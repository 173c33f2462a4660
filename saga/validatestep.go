package saga

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
)

const (
	maxGroupDepth = 32
	// maxLoopDepth keeps a step's name, and so its keys, within their length.
	maxLoopDepth = 3
)

// entry is a step in its place.
type entry struct {
	Step
	place
	parent *entry
	// kinds are those whose key the step has, and group says that one of them holds steps.
	kinds []kind
	group bool
	// order is its index among all steps, and end that of the first step after its children.
	order, end int
	// depth counts the groups around it, and loops the for_each steps, itself included.
	depth, loops int
	// items is how many items its for_each is known to have.
	items int
}

// holds reports whether other is e or lies inside it.
func (e *entry) holds(other *entry) bool { return e.order <= other.order && other.order < e.end }

// within returns the innermost of e and its groups that passes the test.
func (e *entry) within(test func(*entry) bool) *entry {
	for e != nil && !test(e) {
		e = e.parent
	}
	return e
}

// beside reports whether e and other are in different branches of one parallel.
func (e *entry) beside(other *entry) bool {
	shared := e.within(func(g *entry) bool { return g.holds(other) })
	return shared != nil && shared != e && shared != other && len(shared.Parallel) > 0
}

// index lists the steps, and reports false if they are too many or too deep to go on with.
func (v *validator) index(parent *entry, list path, steps []Step) bool {
	for i, s := range steps {
		e := &entry{Step: s, place: place{list.at(i), "step " + s.Name}, parent: parent, order: len(v.all), items: 1}
		if events.CheckName("", s.Name) != nil {
			e.owner = fmt.Sprintf("step %d", e.order+1)
		}
		if parent != nil {
			e.depth, e.loops = parent.depth+1, parent.loops
		}
		if s.ForEach != nil {
			e.loops++
		}
		if e.depth > maxGroupDepth {
			v.mistake(e.place, "flatten them", "groups are nested more than %d deep", maxGroupDepth)
			return false
		}
		if e.order >= 2*events.MaxSteps {
			v.mistake(e.place, "split the saga", "a saga may have %d steps, and as many groups", events.MaxSteps)
			return false
		}
		if v.all = append(v.all, e); v.byName[s.Name] == nil {
			v.byName[s.Name] = e
		}
		e.kinds = e.givenKinds()
		for _, k := range e.kinds {
			e.group = e.group || k.children != nil
			if k.children != nil && !v.index(e, e.path.to(k.name), *k.children) {
				return false
			}
		}
		e.end = len(v.all)
	}
	return true
}

func (v *validator) step(e *entry) {
	if v.name(e.to("name"), "the name", e.Name) && v.byName[e.Name] != e {
		v.mistake(e.to("name"), "names go into idempotency keys, so each step needs its own", "an earlier step has this name")
	}
	here := sight{step: e, item: e.loops > 0}
	v.condition(e.to("when"), e.When, here)
	v.loop(e)
	v.template(e.to("with"), e.With, here)
	v.policy(e.place, e.Timeout, e.Deadline, e.Retry)
	v.computedDuration(e.to("timeout"), e.Timeout, e.TimeoutExpr, here)
	oneOf(v, e.to("rollback"), e.Rollback, Sequential, Parallel)
	v.onError(e)
	for _, k := range e.kinds {
		if k.check != nil {
			k.check(v, e.to(k.name), here)
		}
	}
	v.compensation(e)
	if e.Pivot && e.within(func(g *entry) bool { return g.ForEach != nil || len(g.Parallel) > 0 }) != nil {
		v.mistake(e.to("pivot"), "move it to before or after the group", "a pivot cannot be inside parallel or for_each")
	}
	v.kind(e)
}

func (v *validator) emit(at place, e Emit) {
	v.subject(at.to("subject"), e.Subject, false)
	if v.eventType(at.to("type"), e.Type); e.Type == "" {
		v.mistake(at.to("type"), "add one, such as shop.invoice.due", "the event has no type")
	}
}

// kind checks that a step does one thing, and has only the settings that go with that.
func (v *validator) kind(e *entry) {
	if len(e.kinds) != 1 {
		v.wrongKinds(e)
		return
	}
	kind := e.kinds[0]
	for _, setting := range e.settings() {
		fits := slices.Contains(kind.settings, setting.name) || (setting.name == "rollback" && e.ForEach != nil)
		if !fits && setting.write() != nil {
			v.mistake(e.to(setting.name), "it goes only with "+strings.Join(keysThatTake(setting.name), ", "),
				"%s cannot be used with %s", setting.name, kind.name)
		}
	}
	if e.TimeoutExpr != "" && (e.Do != "" || e.Emit != nil) {
		v.mistake(e.to("timeout"), "write a fixed duration", "only the timeout of a wait may be an expression")
	}
}

// wrongKinds reports a step that does nothing, or several things.
func (v *validator) wrongKinds(e *entry) {
	nameOf := func(k kind) string { return k.name }
	if names := slices.Sorted(slices.Values(convert(e.kinds, nameOf))); len(names) > 1 {
		v.mistake(e.to(names[1]), "make it two steps", "it has both %s and %s", names[0], names[1])
		return
	}
	all := e.Step.kinds()
	if i := slices.IndexFunc(all, func(k kind) bool { return k.children != nil && *k.children != nil }); i >= 0 {
		v.mistake(e.to(all[i].name), "add a step, or leave the group out", "%s is empty", all[i].name)
		return
	}
	v.mistake(e.place, "give it one of "+strings.Join(convert(all, nameOf), ", "), "it does nothing")
}

func (v *validator) loop(e *entry) {
	switch {
	case e.ForEach == nil && e.Concurrency != 0:
		v.mistake(e.to("concurrency"), "add for_each, or leave it out", "concurrency goes only with for_each")
	case e.Concurrency < 0 || e.Concurrency > events.MaxSteps:
		v.mistake(e.to("concurrency"), fmt.Sprintf("it may be 1 to %d", events.MaxSteps), "concurrency cannot be %d", e.Concurrency)
	}
	if e.ForEach == nil {
		return
	}
	if e.loops == maxLoopDepth+1 {
		v.mistake(e.to("for_each"), "flatten the list with an expression", "for_each is nested more than %d deep", maxLoopDepth)
	}
	e.items = v.list(e.to("for_each"), e.ForEach, sight{step: e, item: e.loops > 1})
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

func (v *validator) onError(e *entry) {
	at := e.to("on_error")
	if then := at.to("then"); len(e.OnError.Codes) > 0 {
		oneOf(v, then, e.OnError.Then, Continue, Undo)
	} else {
		oneOf(v, at, e.OnError.Then, Continue, Undo)
	}
	for i, code := range e.OnError.Codes {
		v.code(place{at.path.to("codes").at(i), at.owner}, code)
	}
	if e.OnError.Then == "" && len(e.OnError.Codes) > 0 {
		v.mistake(at, "add then: continue or then: undo", "on_error does not say what to do")
	}
	if e.OnError.Then == Undo && (e.Compensate == nil || e.Compensate.None) {
		v.mistake(at, "add compensate, or write on_error: continue", "on_error: undo needs a compensation")
	}
}

func (v *validator) code(at place, code string) {
	const maxBytes = 128
	if code == "" || (len(code) > maxBytes && !hasExpression(code)) {
		v.mistake(at, "write one like out_of_stock", "an error's code must be 1 to %d bytes", maxBytes)
	}
}

func (v *validator) compensation(e *entry) {
	service := serviceOf(e.Do)
	c, at := e.Compensate, e.to("compensate")
	switch {
	case c == nil:
		return
	case c.None:
		if c.With != nil || *c != (Compensation{None: true}) {
			v.mistake(at, "leave out either", "the compensation is None, and has settings too")
		}
		return
	case c.Do == "":
		v.mistake(at, "add do: service.action, or write compensate: none", "the compensation names no action")
	case service != "" && events.CheckName("", c.Do) == nil:
		v.mistake(at.to("do"), fmt.Sprintf("write %s.%s, or none if there is nothing to undo", service, c.Do), "%q does not name an action", c.Do)
	default:
		if own := v.action(at.to("do"), c.Do); own != "" && service != "" && own != service {
			v.mistake(at.to("do"), "only the guard of "+service+" knows whether the step took effect",
				"the compensation must be an action of %s, not of %s", service, own)
		}
	}
	v.compensationSettings(at, *c)
	v.template(at.to("with"), c.With, sight{step: e, item: e.loops > 0, undoing: true})
	if e.Wait != "" || e.Emit != nil {
		for _, key := range given(map[string]bool{"recheck": c.Recheck != time.Duration(0), "unknown": c.Unknown != ""}) {
			v.mistake(at.to(key), "leave it out", "%s is only for the compensation of a do step", key)
		}
	}
}
