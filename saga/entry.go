package saga

import (
	"fmt"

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
	parent   *entry
	children []*entry
	// afterFailure says that it is in on_failure.
	afterFailure bool
	// kinds are those whose key the step has, and group says that one of them holds steps.
	kinds []kind
	group bool
	// order is its index among all steps, and end that of the first step after its children.
	order, end int
	// depth counts the groups around it, and loops each for_each and repeat, its own included.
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

// beside reports whether e and other are in different branches of one parallel or race.
func (e *entry) beside(other *entry) bool {
	shared := e.within(func(g *entry) bool { return g.holds(other) })
	return shared != nil && shared != e && shared != other && len(shared.Parallel)+len(shared.Race) > 0
}

// index lists the steps, and reports false if they are too many or too deep to go on with.
func (v *validator) index(parent *entry, list path, steps []Step) bool {
	for i, s := range steps {
		e := &entry{Step: s, place: place{list.at(i), "step " + s.Name}, parent: parent, order: len(v.all), items: 1}
		e.afterFailure = list[0] == "on_failure"
		if events.CheckName("", s.Name) != nil {
			e.owner = fmt.Sprintf("step %d", e.order+1)
		}
		if parent != nil {
			e.depth, e.loops, parent.children = parent.depth+1, parent.loops, append(parent.children, e)
		}
		if s.ForEach != nil {
			e.loops++
		}
		if s.Repeat != nil {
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
