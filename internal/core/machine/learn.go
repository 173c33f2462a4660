package machine

import (
	"encoding/json"
	"slices"

	"github.com/sagajet/sagajet/internal/core/edition"
)

// resolveDoubt acts on what has been learnt of a pivot whose outcome was unknown. Its success needs nothing here.
func (t *turn) resolveDoubt() {
	if t.Doubt == 0 {
		return
	}
	switch pivot := t.Steps[t.Doubt]; {
	case pivot.Effect == NoEffect || pivot.declined():
		t.Doubt, pivot.Blocked = 0, false
		t.touch(pivot)
		t.recoverFrom(pivot)
	case !pivot.Void.active() && !pivot.Blocked:
		t.block(pivot, "nobody knows whether the pivot took effect")
	}
}

// undecided reports whether a step has failed, but a success would still settle it.
func (s *State) undecided(step *Step) bool {
	return (step.Blocked || step.Inquiring || s.Doubt == step.Index) && step.DiscardedBy == 0
}

// resolveUndecided acts on what has been learnt of steps that held the saga up because their outcome was unknown.
func (t *turn) resolveUndecided() {
	if t.plan.Format < edition.Second {
		return
	}
	for _, step := range slices.Clone(t.live) {
		switch {
		case t.undecided(step) && step.completed() && step.Effect != NoEffect:
			t.endWait(step)
		case step.Inquiring && !step.Void.active():
			step.Inquiring = false
			t.touch(step)
			if !step.Closed {
				t.recoverFrom(step)
			}
		case step.Blocked && step.Closed && !step.outcomeUnknown(): // it held up a repeat's next turn
			step.Blocked = false
			t.touch(step)
		}
	}
}

// learnSuccess takes the news, from any message and at any time, that a step's forward call succeeded.
func (t *turn) learnSuccess(step *Step, output json.RawMessage) {
	if step.Effect == Happened {
		return
	}
	if (step.Status == Running || t.undecided(step)) && !t.Abandoned {
		t.accept(step, output)
		return
	}
	step.Effect, step.Output = Happened, output
	step.Void.stop()
	t.touch(step)
	t.note(Note{Kind: NoteLateSuccess, Step: step.Name, Node: step.node})
	if step.Await != nil && step.Status != Succeeded {
		_ = t.checkWaiver(step) // if that cannot be told, the outcome stays unknown
	}
	step.kind.tookEffectLate(t, step)
}

// learnNoEffect takes the guard's word that a step has no effect and never will.
func (t *turn) learnNoEffect(step *Step) {
	if step.Effect != UnknownEffect {
		return
	}
	step.Effect = NoEffect
	step.Void.stop()
	t.touch(step)
	t.reviewUndo(step)
}
