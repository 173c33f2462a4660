package machine

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/core/plan"
)

func (s *scope) Members(group string) []string {
	var names []string
	for _, node := range s.plan.Nodes[1:] {
		if s.plan.ByName[node.Name] == node {
			if _, ok := s.Member(group, node.Name); ok {
				names = append(names, node.Name)
			}
		}
	}
	return names
}

func (s *scope) Member(group, name string) (*expr.Value, bool) {
	node := s.plan.ByName[name]
	if node == nil {
		return nil, false
	}
	loops, suffix := s.loopsBetween(node)
	outermost := s.Step(name + suffix)
	if len(loops) > 0 {
		outermost = s.Step(loops[0].Name + suffix)
	}
	if outermost == nil {
		return nil, false
	}
	if group == "steps" && s.hides(outermost) {
		return nil, false
	}
	key := group + "." + name + suffix
	if s.seesDiscarded() {
		key += " discarded"
	}
	if known := s.values[key]; known != nil {
		return known, true
	}
	raw, ok := s.collect(group == "errors", node, loops, suffix)
	switch {
	case !ok:
		return nil, false
	case outermost.Status == Succeeded:
		return s.remember(key, raw), true
	}
	return expr.NewValue(raw), true
}

// hides reports whether a step's output is missing because its group has discarded it.
func (s *scope) hides(step *Step) bool { return step.DiscardedBy != 0 && !s.seesDiscarded() }

// seesDiscarded holds for the compensation of a discarded step, which may read the steps before it.
func (s *scope) seesDiscarded() bool { return s.undoing && s.step.DiscardedBy != 0 }

// loopsBetween returns the loops around node that the scope's step is outside of, outermost first, and the
// indexes of those that it is inside of.
func (s *scope) loopsBetween(node *plan.Node) (loops []*plan.Node, suffix string) {
	for around := node.Parent; around != nil; around = around.Parent {
		if !around.Loop() {
			continue
		}
		for at := s.iteration(s.step); at != nil; at = s.iteration(s.Steps[at.Parent]) {
			if at.node.Parent == around {
				return loops, at.suffix()
			}
		}
		loops = slices.Insert(loops, 0, around)
	}
	return loops, ""
}

// collect returns a node's output, or its handled error, as a list for each for_each among the loops. Of a
// repeat it takes the last turn's.
func (s *scope) collect(wantError bool, node *plan.Node, loops []*plan.Node, suffix string) (json.RawMessage, bool) {
	if len(loops) == 0 {
		step := s.Step(node.Name + suffix)
		switch {
		case step == nil || (wantError && !step.Handled) || (!wantError && s.hides(step)):
			return nil, false
		case wantError:
			return marshalValue(step.Error).Raw(), true
		}
		return s.outputOf(step)
	}
	loop := s.Step(loops[0].Name + suffix)
	if loop == nil || loop.Status == Skipped {
		return nil, false
	}
	if loop.Settled && !wantError && loop.node.Name == node.Name {
		return orNull(loop.Output), true
	}
	if loop.node.Kind == plan.Repeat {
		return s.collect(wantError, node, loops[1:], suffix+"["+strconv.Itoa(loop.Next-1)+"]")
	}
	present := !wantError
	list := s.joinList(loop.Next, func(i int) json.RawMessage {
		raw, ok := s.collect(wantError, node, loops[1:], suffix+"["+strconv.Itoa(i)+"]")
		present = present || ok
		return raw
	})
	return list, present
}

func (s *State) joinList(size int, element func(int) json.RawMessage) json.RawMessage {
	list := json.RawMessage{'['}
	for i := range size {
		if s.cutLists && len(list) > events.MaxPayloadBytes {
			break
		}
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, orNull(element(i))...)
	}
	return append(list, ']')
}

// outputOf returns the output of a step that succeeded in time. A group's is put together from its children's.
func (s *State) outputOf(step *Step) (json.RawMessage, bool) {
	if step == nil || (step.Status != Succeeded && step.Index > 0) {
		return nil, false
	}
	if step.Settled {
		return orNull(step.Output), true
	}
	return orNull(step.kind.output(s, step)), true
}

// OutputOf returns a step's or a group's output, or nil unless it has succeeded.
func (s *State) OutputOf(step *Step) json.RawMessage {
	output, _ := s.outputOf(step)
	return output
}
