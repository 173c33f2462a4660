package machine

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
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
	if step.Closed {
		t.values = nil // they were remembered as final, with this step missing
	}
	step.Output, step.Blocked, step.Inquiring, step.Handled = output, false, false, false
	step.Void.stop()
	t.end(step, Succeeded, nil)
	t.close(step)
	if step.node.Pivot && !t.Pivoted {
		// A cancel or deadline that came while the pivot was under way has lost.
		t.enter(pastPivot)
		t.Doubt, t.Deadline = 0, 0
		t.note(Note{Kind: NotePivoted, Step: step.Name})
	}
	parent := t.Steps[step.Parent]
	parent.kind.childSucceeded(t, parent, step)
}

// fail ends a running step with an error of its own.
func (t *turn) fail(step *Step, status StepStatus, failure *events.Error) {
	earlier := step.Error
	t.end(step, status, failure)
	switch {
	case t.stopped(step):
		t.voidIfUnknown(step)
		t.close(step)
	case step.Closed:
		// A person's retry has only tried to settle a turn that is over, so it is too late for an error that fails it.
		if earlier != nil && !step.node.Handles(step.Error.Code) {
			step.Error = earlier
		}
		t.voidIfUnknown(step)
		step.Inquiring = step.Void.active()
	case step.node.Pivot && !t.Pivoted && step.outcomeUnknown():
		t.Doubt = step.Index
		if step.Effect == UnknownEffect {
			t.void(step)
		}
	case t.inquiresFirst(step):
		step.Inquiring = true
		t.void(step)
	default:
		t.recoverFrom(step)
	}
}

// recoverFrom applies a failed step's on_error.
func (t *turn) recoverFrom(step *Step) {
	if t.Phase == failing {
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

// handlerOf returns the innermost of a failed step and the groups around it whose on_error takes its error, or nil.
func (s *State) handlerOf(failed *Step) *Step {
	for step := failed; step.Index > 0; step = s.Steps[step.Parent] {
		if step.node.Handles(failed.Error.Code) {
			return step
		}
	}
	return nil
}

// escalate passes on an error that the step itself does not handle: to a group's on_error, or else to the saga.
func (t *turn) escalate(step *Step) {
	if group := t.handlerOf(step); group != nil {
		t.handleInGroup(group, step.Error)
	} else {
		t.giveUpOn(step)
	}
}

// giveUpOn makes a step's error the saga's.
func (t *turn) giveUpOn(step *Step) {
	switch {
	case t.Pivoted:
		t.block(step, "the saga is past its pivot, so it cannot roll back")
	case step.node.AfterFailure:
		t.block(step, "the saga has been rolled back, and this step is still to be done")
	default:
		t.failSaga(step.Error)
	}
}

func (t *turn) block(step *Step, why string) {
	step.Blocked = true
	t.touch(step)
	t.note(Note{Kind: NoteBlocked, Step: step.Name, Why: why})
}

// failSaga starts the rollback, unless a pivot's outcome has to be learnt first.
func (t *turn) failSaga(failure *events.Error) {
	if t.Failed {
		return
	}
	t.enter(failing)
	t.Error, t.Deadline = failure, 0
	switch i := slices.IndexFunc(t.live, func(s *Step) bool { return s.node.Pivot && s.Status == Running }); {
	case i >= 0 && t.live[i].Awaiting(): // nothing can stop it, so its completion decides
	case i >= 0:
		t.fail(t.live[i], Failed, stoppedBy(failure))
	case t.Doubt == 0:
		t.beginRollback()
	}
}

func stoppedBy(failure *events.Error) *events.Error {
	return &events.Error{Code: events.CodeCancelled, Message: "stopped because the saga failed with " + failure.Code}
}
