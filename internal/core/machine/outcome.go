package machine

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/saga"
)

// end gives a step's forward part its final status.
func (t *turn) end(step *Step, status StepStatus, failure *events.Error) {
	step.Status, step.Ended, step.Until, step.Error = status, t.now, 0, nil
	if failure != nil {
		named := *failure
		named.Step = step.Name
		step.Error = named.Fit()
	}
	step.Call.stop()
	t.touch(step)
	if !step.node.Group() || failure != nil || status == Skipped {
		t.note(Note{Kind: NoteStepEnded, Step: step.Name, Node: step.node, Status: status, Error: step.Error,
			Took: time.Duration(t.now-step.Started) * time.Millisecond})
	}
}

// close gives control back to the step's group.
func (t *turn) close(step *Step) {
	if step.Closed {
		return
	}
	step.Closed = true
	t.touch(step)
	if step.Index > 0 {
		parent := t.Steps[step.Parent]
		parent.Open--
		t.touch(parent)
	}
}

func (t *turn) succeed(step *Step, output json.RawMessage) {
	if step.kind.hasEffect() {
		step.Effect = Happened
	}
	if string(output) == "null" {
		output = nil
	}
	step.Output, step.Blocked = output, false
	step.Void.stop()
	t.end(step, Succeeded, nil)
	t.close(step)
	if step.node.Pivot && !t.Pivoted {
		// A cancel or deadline that came while the pivot was under way has lost.
		t.enter(pastPivot)
		t.Doubt, t.Deadline = 0, 0
		t.note(Note{Kind: NotePivoted, Step: step.Name})
	}
}

// fail ends a running step with an error of its own.
func (t *turn) fail(step *Step, status StepStatus, failure *events.Error) {
	t.end(step, status, failure)
	switch {
	case t.RollingBack:
		t.close(step)
	case step.node.Pivot && !t.Pivoted && step.Effect == UnknownEffect:
		t.Doubt = step.Index
		t.void(step)
	default:
		t.recoverFrom(step)
	}
}

// recoverFrom applies a failed step's on_error.
func (t *turn) recoverFrom(step *Step) {
	if t.Failed {
		t.beginRollback() // it was held back for this pivot
		return
	}
	if !step.node.Handles(step.Error.Code) {
		t.escalate(step)
		return
	}
	step.Handled = true
	t.note(Note{Kind: NoteHandled, Step: step.Name, Why: string(step.node.OnError.Then)})
	if step.node.OnError.Then == saga.Undo && step.needsUndo() {
		t.beginUndo(step, step.Error) // the step closes when its compensation has answered
		return
	}
	t.voidIfUnknown(step)
	t.close(step)
}

// escalate makes a step's error the saga's.
func (t *turn) escalate(step *Step) {
	if t.Pivoted {
		step.Blocked = true
		t.note(Note{Kind: NoteBlocked, Step: step.Name, Why: "the saga is past its pivot, so it cannot roll back"})
		return
	}
	t.failSaga(step.Error)
}

// failSaga starts the rollback, unless a pivot's outcome has to be learnt first.
func (t *turn) failSaga(failure *events.Error) {
	if t.Failed {
		return
	}
	t.enter(failing)
	t.Error, t.Deadline = failure, 0
	if i := slices.IndexFunc(t.live, func(s *Step) bool { return s.node.Pivot && s.Status == Running }); i >= 0 {
		t.fail(t.live[i], Failed, stoppedBy(failure))
	} else if t.Doubt == 0 {
		t.beginRollback()
	}
}

func stoppedBy(failure *events.Error) *events.Error {
	return &events.Error{Code: events.CodeCancelled, Message: "stopped because the saga failed with " + failure.Code}
}

// resolveDoubt acts on what has been learnt of a pivot whose outcome was unknown. Its success needs nothing here.
func (t *turn) resolveDoubt() {
	if t.Doubt == 0 {
		return
	}
	switch pivot := t.Steps[t.Doubt]; {
	case pivot.Effect == NoEffect:
		t.Doubt, pivot.Blocked = 0, false
		t.touch(pivot)
		t.recoverFrom(pivot)
	case !pivot.Void.active() && !pivot.Blocked:
		pivot.Blocked = true
		t.touch(pivot)
		t.note(Note{Kind: NoteBlocked, Step: pivot.Name, Why: "nobody knows whether the pivot took effect"})
	}
}

// learnSuccess takes the news, from any message and at any time, that a step's forward call succeeded.
func (t *turn) learnSuccess(step *Step, output json.RawMessage) {
	if step.Effect == Happened {
		return
	}
	open := step.Status == Running || step.Blocked || t.Doubt == step.Index
	if open && !t.Abandoned {
		t.succeed(step, output)
		return
	}
	step.Effect, step.Output = Happened, output
	step.Void.stop()
	t.touch(step)
	t.note(Note{Kind: NoteLateSuccess, Step: step.Name, Node: step.node})
	if step.node.Kind == plan.Emit {
		t.undoLateEvent(step)
	} else {
		t.reviewUndo(step)
	}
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
