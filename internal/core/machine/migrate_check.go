package machine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sagajet/sagajet/internal/core/plan"
)

// binding reports whether a step may have had an effect, or has messages on their way, so that a migration must keep it.
func (s *Step) binding() bool {
	called := s.Call != nil && (!s.Call.Clean || s.Call.active() || s.Void.active())
	effect := s.Effect != NoEffect && (s.node.Kind != plan.Set || s.node.Undo != nil)
	return called || effect || s.Undo != nil || s.Child != nil || s.Claim != 0 || len(s.Tickets) > 0 || s.Settled || s.Stopping
}

// wantedSoFar reports whether a step runs or has succeeded, and no group has stopped or discarded it.
func (s *Step) wantedSoFar() bool {
	return (s.Status == Succeeded || s.Status == Running) && !s.Stopped && s.DiscardedBy == 0
}

func sameEvent(a, b *plan.Event) bool {
	return a == b || (a != nil && b != nil && a.Subject == b.Subject && a.Type == b.Type)
}

func sameAction(a, b *plan.Node) bool {
	return a.Kind == b.Kind && a.Service == b.Service && a.Action == b.Action && sameEvent(a.Event, b.Event)
}

func sameUndo(a, b *plan.Undo) bool {
	return a.Service == b.Service && a.Action == b.Action && sameEvent(a.Event, b.Event)
}

// checkRemoval is for a step that the new version lacks, or has in another place.
func (m *migration) checkRemoval(step *Step) error {
	elsewhere := m.next.plan.ByName[step.node.Name] != nil
	switch {
	case step.binding() && elsewhere:
		return errors.New("may have had an effect, and is in another group or loop now")
	case step.binding():
		return errors.New("may have had an effect, and is no longer there")
	case step.Closed && elsewhere:
		return errors.New("has run, and would run again in its new place")
	case m.kept[step.Parent] && m.old.Steps[step.Parent].Winner == step.Index:
		return errors.New("has won its race, and is no longer there")
	}
	return nil
}

// checkKept is for a step that is binding, and has a node in the new version.
func (m *migration) checkKept(step *Step, node *plan.Node) error {
	old, s := step.node, m.old
	switch {
	case old.Kind != node.Kind:
		return fmt.Errorf("may have had an effect, and was a %s step, not a %s step", old.Kind, node.Kind)
	case !sameAction(old, node) && (!step.Settled || step.Await != nil): // a late completion unsettles a step
		return errors.New("may have had an effect, and has another action now: only a call that was cleanly declined can take one")
	case step.Await != nil && node.Await == nil:
		return errors.New("may yet be completed, and has no await now")
	case step.Stopping && old.OnError.Then != node.OnError.Then:
		return errors.New("is being stopped, and has another on_error now")
	case old.Pivot && !node.Pivot && !s.RollingBack:
		return errors.New("may have had an effect, and is no longer a pivot")
	case !old.Pivot && node.Pivot && !s.Pivoted && (s.Failed || s.Doubt != 0 || !step.wantedSoFar()):
		return errors.New("has failed or is to be undone, and is a pivot now")
	}
	return m.checkCompensation(step, node)
}

func (m *migration) checkCompensation(step *Step, node *plan.Node) error {
	old, u := step.node.Undo, step.Undo
	switch {
	case u == nil && old != nil && node.Undo == nil && !node.NeedsNoUndo && !m.old.Pivoted:
		return errors.New("may have had an effect, and has no compensation now: if it needs none, write compensate: none")
	case u == nil:
		return nil
	case node.Undo == nil || node.Undo.Guarded != old.Guarded:
		return errors.New("is being compensated, or has been, in a way that is no longer there")
	}
	keyInUse := u.Call != nil && (u.Stage == UndoRunning || (u.Stage == UndoFailed && !u.Call.Clean))
	if keyInUse && !sameUndo(old, node.Undo) {
		return errors.New("has a compensation that may have had an effect, and has another action now: only a call that was cleanly declined can take one")
	}
	return nil
}

// checkOrder holds each sequence to the order of those of its steps that are binding, or hold one that is.
func (m *migration) checkOrder() error {
	binds := make([]bool, len(m.old.Steps))
	for _, step := range slices.Backward(m.old.Steps) {
		binds[step.Index] = binds[step.Index] || step.binding()
		binds[step.Parent] = binds[step.Parent] || binds[step.Index]
	}
	last := map[int]*Step{}
	for i, step := range m.moved {
		if i == 0 || !binds[i] || step.node.Parent.Kind != plan.Sequence || step.node.AfterFailure != step.node.Parent.AfterFailure {
			continue
		}
		if before := last[step.Parent]; before != nil && before.node.Index > step.node.Index {
			return fmt.Errorf("step %s ran after step %s, and comes before it now", step.Name, before.Name)
		}
		last[step.Parent] = step
	}
	return nil
}

// checkNoneIsPassedOver refuses to skip a step that the saga was still to run. Only new steps are skipped.
func (m *migration) checkNoneIsPassedOver() error {
	for _, old := range m.old.plan.Nodes[1:] {
		node := m.next.plan.ByName[old.Name]
		if node != nil && m.old.plan.ByName[old.Name] == old && m.old.Step(old.Name) == nil && m.old.mayYetStart(old) && !m.next.mayYetStart(node) {
			return errPassedOver(old.Name)
		}
	}
	for i, step := range m.old.Steps {
		node := m.next.plan.ByName[step.node.Name]
		if node != nil && !step.Closed && m.moved[i] == nil && !m.next.mayYetStart(node) {
			return errPassedOver(step.Name)
		}
	}
	return nil
}

func errPassedOver(step string) error {
	return fmt.Errorf("step %s has not run, and comes before the saga's place now, so it never would", step)
}
