package machine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/expr"
)

// eachKind runs its only child once for each item of a list.
type eachKind struct{ basic }

func (eachKind) begin(t *turn, step *Step) error {
	list, err := evalPayload(step.node.Value, t.scope(step), "for_each")
	if err != nil {
		return err
	}
	items, ok := expr.NewValue(list).Items()
	if !ok && (!bytes.Equal(list, null) || t.Rules < edition.Second) {
		return errors.New("for_each must give a list")
	}
	if t.leaves+len(items) > events.MaxSteps {
		return fmt.Errorf("%w: for_each has %d items, and a saga may have %d steps after fan-out",
			events.ErrLimit, len(items), events.MaxSteps)
	}
	step.Value, step.items = list, items
	return nil
}

func (eachKind) drive(t *turn, group *Step) bool {
	return t.runChildren(group, len(group.list()), group.node.Concurrency)
}

func (eachKind) output(s *State, group *Step) json.RawMessage {
	return s.joinList(group.Next, func(i int) json.RawMessage {
		output, _ := s.outputOf(s.Step(group.Name + "[" + strconv.Itoa(i) + "]"))
		return output
	})
}

func (s *Step) list() []json.RawMessage {
	if s.items == nil {
		s.items, _ = expr.NewValue(s.Value).Items()
	}
	return s.items
}
