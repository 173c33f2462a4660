package machine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

var null = json.RawMessage("null")

func orNull(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 {
		return null
	}
	return raw
}

// fits reports whether a value that is known to be JSON is within the limits.
func fits(raw json.RawMessage) bool {
	return len(raw) <= events.MaxPayloadBytes && utf8.Valid(raw) &&
		(len(raw) <= events.MaxPayloadDepth || jsonx.Depth(raw) <= events.MaxPayloadDepth)
}

func evalPayload(t *expr.Template, s expr.Scope, field string) (json.RawMessage, error) {
	raw, err := t.Eval(s)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	if !fits(raw) {
		return nil, events.CheckPayload("the value of "+field, raw)
	}
	return raw, nil
}

func evalAs[T any](t *expr.Template, s expr.Scope, field, want string) (value T, err error) {
	raw, err := t.Eval(s)
	if err != nil {
		return value, fmt.Errorf("%s: %w", field, err)
	}
	if bytes.Equal(raw, null) || json.Unmarshal(raw, &value) != nil {
		return value, fmt.Errorf("%s must give %s", field, want)
	}
	return value, nil
}

// scope is what the expressions of one step see.
type scope struct {
	*State
	step    *Step
	undoing bool
}

func (s *State) scope(step *Step) expr.Scope     { return &scope{State: s, step: step} }
func (s *State) undoScope(step *Step) expr.Scope { return &scope{State: s, step: step, undoing: true} }

func (s *scope) Spent(cost int) { s.spent += cost }

func (s *scope) Var(name string) (*expr.Value, bool) {
	switch name {
	case "input":
		return s.remember("input", s.Input), true
	case "saga":
		return marshalValue(map[string]string{"id": s.ID, "name": s.Name}), true
	case "item", "index":
		iteration := s.iteration(s.step)
		if iteration == nil {
			return nil, false
		}
		if name == "index" {
			return marshalValue(iteration.Item), true
		}
		return expr.NewValue(s.item(iteration)), true
	case "output":
		return expr.NewValue(s.step.Output), s.undoing
	case "cause":
		if s.undoing {
			return marshalValue(s.cause(s.step)), true
		}
	}
	return nil, false
}

func marshalValue(v any) *expr.Value {
	raw, _ := jsonx.Marshal(v) // only strings, numbers and checked JSON come here
	return expr.NewValue(raw)
}

// remember keeps a value that will not change, so that it is parsed once however many items read it.
func (s *State) remember(key string, raw json.RawMessage) *expr.Value {
	if s.values == nil {
		s.values = map[string]*expr.Value{}
	}
	if s.values[key] == nil {
		s.values[key] = expr.NewValue(raw)
	}
	return s.values[key]
}

// iteration returns the innermost item of a for_each that holds the step, or is it.
func (s *State) iteration(step *Step) *Step {
	for ; step.Index > 0; step = s.Steps[step.Parent] {
		if step.node.Parent.Kind == plan.Each {
			return step
		}
	}
	return nil
}

func (s *State) item(iteration *Step) json.RawMessage {
	return s.Steps[iteration.Parent].list()[iteration.Item]
}

// DataOf returns a step's input: its `with`, or else its item, or else the saga's input.
func (s *State) DataOf(step *Step) json.RawMessage {
	if len(step.Value) > 0 {
		return step.Value
	}
	if iteration := s.iteration(step); iteration != nil {
		return s.item(iteration)
	}
	return orNull(s.Input)
}

func (s *State) cause(step *Step) *events.Error {
	if step.Undo.Cause != nil {
		return step.Undo.Cause
	}
	return s.Error
}

func (s *scope) Members(group string) []string {
	var names []string
	for _, node := range s.plan.Nodes[1:] {
		if node.Kind != plan.Each {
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
	key := group + "." + name + suffix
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

// loopsBetween returns the for_each groups around node that the scope's step is outside of, outermost first, and the
// indexes of those that it is inside of.
func (s *scope) loopsBetween(node *plan.Node) (loops []*plan.Node, suffix string) {
	for around := node.Parent; around != nil; around = around.Parent {
		if around.Kind != plan.Each {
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

// collect returns a node's output, or its handled error, as a list for each of the loops.
func (s *State) collect(wantError bool, node *plan.Node, loops []*plan.Node, suffix string) (json.RawMessage, bool) {
	if len(loops) == 0 {
		step := s.Step(node.Name + suffix)
		switch {
		case step == nil || (wantError && !step.Handled):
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
	present := !wantError
	list := joinList(loop.Next, func(i int) json.RawMessage {
		raw, ok := s.collect(wantError, node, loops[1:], suffix+"["+strconv.Itoa(i)+"]")
		present = present || ok
		return raw
	})
	return list, present
}

func joinList(size int, element func(int) json.RawMessage) json.RawMessage {
	list := json.RawMessage{'['}
	for i := range size {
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
