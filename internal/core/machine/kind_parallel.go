package machine

import "encoding/json"

// parallelKind runs its children at the same time.
type parallelKind struct{ basic }

func (parallelKind) drive(t *turn, group *Step) bool {
	return t.runChildren(group, len(group.node.Children), len(group.node.Children))
}

// output has the output of each branch that succeeded, under its name.
func (parallelKind) output(s *State, group *Step) json.RawMessage {
	branches := map[string]json.RawMessage{}
	for _, n := range group.node.Children {
		if output, ok := s.outputOf(s.Step(n.Name + group.suffix())); ok {
			branches[n.Name] = output
		}
	}
	return marshalValue(branches).Raw()
}
