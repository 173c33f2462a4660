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
		if !v.index(e, e.path.to("steps"), s.Steps) || !v.index(e, e.path.to("parallel"), s.Parallel) {
			return false
		}
		e.end = len(v.all)
	}
	return true
}

// kinds returns the keys that say what the step does. A valid step has one.
func (s Step) kinds() []string {
	return given(map[string]bool{
		"do": s.Do != "", "wait": s.Wait != "", "sleep": s.Sleep != 0 || s.SleepExpr != "", "emit": s.Emit != nil,
		"fail": s.Fail != nil, "steps": len(s.Steps) > 0, "parallel": len(s.Parallel) > 0,
	})
}

func (s Step) group() bool { return len(s.Steps)+len(s.Parallel) > 0 }

func (v *validator) step(e *entry) {
	if v.name(e.to("name"), "the name", e.Name) && v.byName[e.Name] != e {
		v.mistake(e.to("name"), "names go into idempotency keys, so each step needs its own", "an earlier step has this name")
	}
	here := sight{step: e, item: e.loops > 0}
	v.condition(e.to("when"), e.When, here)
	v.loop(e)
	v.template(e.to("with"), e.With, here)
	v.policy(e.place, e.Timeout, e.Deadline, e.Retry)
	v.duration(e.to("sleep"), e.Sleep)
	v.computedDuration(e.to("sleep"), e.Sleep, e.SleepExpr, here)
	v.computedDuration(e.to("timeout"), e.Timeout, e.TimeoutExpr, here)
	v.signal(e.to("wait"), e.Wait, here)
	oneOf(v, e.to("rollback"), e.Rollback, Sequential, Parallel)
	v.onError(e)
	v.compensation(e)
	if e.Emit != nil {
		v.subject(e.to("emit", "subject"), e.Emit.Subject, false)
		if v.eventType(e.to("emit", "type"), e.Emit.Type); e.Emit.Type == "" {
			v.mistake(e.to("emit", "type"), "add one, such as shop.invoice.due", "the event has no type")
		}
	}
	if e.Fail != nil {
		v.code(e.to("fail", "code"), e.Fail.Code)
		v.text(e.to("fail", "code"), e.Fail.Code, here)
		v.template(e.to("fail", "message"), e.Fail.Message, here)
		v.template(e.to("fail", "details"), e.Fail.Details, here)
	}
	if e.Pivot && e.within(func(g *entry) bool { return g.ForEach != nil || len(g.Parallel) > 0 }) != nil {
		v.mistake(e.to("pivot"), "move it to before or after the group", "a pivot cannot be inside parallel or for_each")
	}
	v.kind(e)
}

// kind checks that a step does one thing, and has only the settings that go with that.
func (v *validator) kind(e *entry) {
	kinds := e.kinds()
	switch {
	case len(kinds) == 0 && e.Steps != nil:
		v.mistake(e.to("steps"), "add a step, or leave the group out", "steps is empty")
	case len(kinds) == 0 && e.Parallel != nil:
		v.mistake(e.to("parallel"), "add a step, or leave the group out", "parallel is empty")
	case len(kinds) == 0:
		v.mistake(e.place, "give it one of do, wait, sleep, emit, fail, steps and parallel", "it does nothing")
	case len(kinds) > 1:
		v.mistake(e.to(kinds[1]), "make it two steps", "it has both %s and %s", kinds[0], kinds[1])
	}
	if len(kinds) != 1 {
		return
	}
	for _, setting := range []struct {
		key   string
		set   bool
		kinds string
	}{
		{"with", e.With != nil, "do, emit"},
		{"timeout", e.Timeout != 0 || e.TimeoutExpr != "", "do, emit, wait"},
		{"deadline", e.Deadline != 0, "do, emit"},
		{"retry", e.Retry != Retry{}, "do, emit"},
		{"compensate", e.Compensate != nil, "do, emit, wait"},
		{"on_error", e.OnError.Then != "", "do, emit, wait"},
		{"pivot", e.Pivot, "do"},
		{"rollback", e.Rollback != "" && e.ForEach == nil, "steps, parallel, for_each"},
	} {
		if setting.set && !slices.Contains(strings.Split(setting.kinds, ", "), kinds[0]) {
			v.mistake(e.to(setting.key), "it goes only with "+setting.kinds, "%s cannot be used with %s", setting.key, kinds[0])
		}
	}
	if e.TimeoutExpr != "" && (e.Do != "" || e.Emit != nil) {
		v.mistake(e.to("timeout"), "write a fixed duration", "only the timeout of a wait may be an expression")
	}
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
		if e.group() {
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
	var service string
	if e.Do != "" {
		service = v.action(e.to("do"), e.Do)
	}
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
