package machine

import (
	"cmp"
	"fmt"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
)

// Final says why a saga cannot be rolled back.
type Final struct {
	Why string `json:"why"`
	// Forcible says that the only reason is a step with no compensation.
	Forcible bool `json:"forcible,omitempty"`
}

// final returns why the saga cannot be rolled back, or nil. A completed saga with a step that cannot be undone must stay
// whole: to refund a debit while its credit stays would make money.
func (s *State) final(force bool) (final *Final) {
	switch {
	case s.Abandoned:
		return &Final{Why: fmt.Sprintf("saga %q has been abandoned", s.ID)}
	case s.Pivoted:
		return &Final{Why: fmt.Sprintf("saga %q is past its pivot", s.ID)}
	case s.Steps[0].Status != Succeeded:
		return nil
	}
	for _, step := range s.Steps {
		switch c := step.Child; {
		case step.Status != Succeeded || step.DiscardedBy != 0 || step.node.NeedsNoUndo:
		case c != nil && c.Final != nil && !c.Final.Forcible && !step.Settled:
			return c.Final
		case force || final != nil:
		case c != nil && c.Final != nil && !step.Settled:
			final = c.Final
		case step.staysDone():
			final = &Final{fmt.Sprintf("step %s of saga %q has no compensation", step.Name, s.ID), true}
		}
	}
	return final
}

// staysDone reports whether a step that has succeeded has an effect that no rollback would undo. So has one that a
// person has done by hand.
func (s *Step) staysDone() bool {
	return (s.node.Kind == plan.Do || s.node.Kind == plan.Saga) && !s.node.NeedsNoUndo && (s.node.Undo == nil || s.Settled)
}

// undo is a person's rollback of a saga that has completed.
func (t *turn) undo(force bool, reason string) bool {
	switch final := t.final(force); {
	case t.Parent != nil:
		t.refuse(RefusedState, "saga %q is a child of %q, and is undone only with that", t.ID, t.Parent.Saga)
	case t.Failed && t.Error.Code == events.CodeUndone:
		t.ignore("", "the saga has been undone already")
	case t.Status != events.Completed:
		t.refuse(RefusedState, "saga %q is %s, and only a completed one can be undone", t.ID, t.Status)
	case final != nil && final.Forcible:
		t.refuse(RefusedState, "%s, so its effect would stay while the rest is undone: --force does that, and lists the step as owed", final.Why)
	case final != nil:
		t.refuse(RefusedState, "%s, so it cannot be undone", final.Why)
	default:
		t.undoCompleted(&events.Error{Code: events.CodeUndone, Message: cmp.Or(reason, "the saga was undone")}, force)
		return true
	}
	return false
}

// undoCompleted begins the rollback of a saga that has run to its end. Its first step takes the saga's locks again.
func (t *turn) undoCompleted(failure *events.Error, force bool) {
	root := t.Steps[0]
	root.Status, t.Output, t.Forced = Failed, nil, force
	t.touch(root)
	t.failSaga(failure)
	if node := t.plan.Relock; node != nil {
		t.start(root, node, &Step{Name: node.Name})
	}
}
