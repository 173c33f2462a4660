package machine

import (
	"encoding/json"
	"slices"
)

// sequenceKind runs its children one after another. The saga's own list of steps is one.
type sequenceKind struct{ basic }

func (sequenceKind) drive(t *turn, group *Step) bool {
	return t.runChildren(group, len(group.node.Children), 1)
}

// output is that of the last step that was not skipped.
func (sequenceKind) output(s *State, group *Step) json.RawMessage {
	for _, n := range slices.Backward(group.node.Children) {
		if last := s.Step(n.Name + group.suffix()); last != nil && last.Status != Skipped {
			output, _ := s.outputOf(last)
			return output
		}
	}
	return nil
}
