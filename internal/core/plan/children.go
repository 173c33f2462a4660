package plan

import "fmt"

// ChildSteps returns the nodes that run other sagas.
func (p *Plan) ChildSteps() (steps []*Node) {
	for _, node := range p.Nodes {
		if node.Kind == Saga {
			steps = append(steps, node)
		}
	}
	return steps
}

// ChildWarnings names the children, among some plans, that p's rollback could not undo once they have completed.
func (p *Plan) ChildWarnings(byName map[string]*Plan) (warnings []string) {
	for _, step := range p.ChildSteps() {
		if why := whyChildStays(step, byName, map[string]bool{}); why != "" {
			warnings = append(warnings, fmt.Sprintf("saga %s cannot undo its step %s, since %s: a rollback would leave it stuck, "+
				"with the step owed; mend the child, or add compensate: none to leave it alone", p.Name, step.Name, why))
		}
	}
	return warnings
}

func whyChildStays(step *Node, byName map[string]*Plan, seen map[string]bool) string {
	child := byName[step.Action]
	if child == nil || step.NeedsNoUndo || step.AfterFailure || seen[child.Name] {
		return ""
	}
	seen[child.Name] = true
	for _, node := range child.Nodes {
		switch {
		case node.Pivot:
			return fmt.Sprintf("step %s of saga %s is a pivot", node.Name, child.Name)
		case node.Kind == Do && node.Undo == nil && !node.NeedsNoUndo && !node.AfterFailure:
			return fmt.Sprintf("step %s of saga %s has no compensation", node.Name, child.Name)
		case node.Kind == Saga:
			if why := whyChildStays(node, byName, seen); why != "" {
				return why
			}
		}
	}
	return ""
}
