package sim

import (
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/testkit/judge"
)

// family is what the books say of a saga's parent and children.
type family struct {
	parent *trial
	// parentStep is the step that it runs for.
	parentStep string
	children   []*trial
	// undoOrdered is the sequence of the first order to roll it back.
	undoOrdered uint64
	// completedAt is when it was first stored as completed, and compensatedAt the journal's end when it first was as compensated.
	completedAt   events.Millis
	compensatedAt uint64
}

func (t *trial) descendsFrom(other *trial) bool {
	return t.parent != nil && (t.parent == other || t.parent.descendsFrom(other))
}

// noteOrder sees a parent's order reach the journal, and returns the saga that it is for. The first order makes the child.
func (w *world) noteOrder(in *machine.Input) *trial {
	parent, t := w.byID[in.Parent.Saga], w.byID[in.Saga]
	if t == nil {
		t = w.newTrial(in.Saga, SagasPerWorld+events.Partition(in.Saga, 1<<30))
		t.name, t.input, t.started = in.Start.Name, in.Start.Input, in.Seq
		t.parent, t.parentStep, parent.children = parent, in.Parent.Step, append(parent.children, t)
		w.reachIf(parent.parent != nil, "children: a child has a child")
		w.reachIf(parent.partition != t.partition, "children: a child is in another partition")
		w.reachIf(in.Parent.Undo != nil, "children: an undo overtakes the start")
		t.plot()
	}
	if a := parent.account(in.Parent.Step); in.Parent.Undo != nil && t.undoOrdered == 0 {
		t.undoOrdered, a.undoSent = in.Seq, in.Seq
	}
	return t
}

// takeChildsID starts a saga under the id that another's child is going to need.
func (t *trial) takeChildsID() {
	for _, step := range t.w.catalog.current[t.name].Steps {
		if step.Saga != "" && t.dice.strikes(idTaken) {
			other := t.w.newTrial(t.id+"."+step.Name, SagasPerWorld+events.Partition(t.id+step.Name, 1<<30))
			other.name = step.Saga
			other.begin()
		}
	}
}

// childTruth takes the start of a step's child for its effect.
func (t *trial) childTruth(step *machine.Step) (truth judge.Truth) {
	for _, child := range t.children {
		if child.parentStep != step.Name {
			continue
		}
		if truth.Happened && !truth.Undone {
			t.w.violate("children", "%s has a second child for %s, though the first was not compensated", t.id, step.Name)
		}
		truth = judge.Truth{Sent: true, Happened: true, UndoSent: child.undoOrdered != 0, Undone: child.compensatedAt != 0}
		truth.Answered = child.completedAt
		t.w.reachIf(child.completedAt != 0 && truth.Undone, "children: a completed child is undone")
		t.w.reachIf(child.completedAt == 0 && truth.UndoSent && truth.Undone, "children: a running child is cancelled")
		if c := t.definition().Of(step.Name).Compensate; c != nil && c.None {
			t.w.reachIf(t.stored().Saga.RollingBack, "children: a child is left alone")
			if truth.UndoSent {
				t.w.violate("children", "%s rolled back %s, which it was to leave alone", t.id, child.id)
			}
		}
	}
	return truth
}

// childUndoneBy reports whether a step's child had been compensated by the time of a sequence.
func (t *trial) childUndoneBy(step string, seq uint64) bool {
	return !slices.ContainsFunc(t.children, func(child *trial) bool {
		return child.parentStep == step && (child.compensatedAt == 0 || child.compensatedAt >= seq)
	})
}
