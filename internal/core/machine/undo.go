package machine

import (
	"encoding/json"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
)

// needsUndo reports whether a rollback has a compensation to send for this step.
func (s *Step) needsUndo() bool { return s.node.Undo != nil && !s.Settled && s.kind.needsUndo(s) }

// passed reports whether the saga may go on beyond this step's compensation. Further runs happen on the side.
func (s *Step) passed() bool {
	u := s.Undo
	if u == nil {
		return !s.needsUndo()
	}
	return u.Run > 1 || u.Stage == AwaitingRecheck || u.Stage == UndoDone || (u.Stage == UndoFailed && s.node.Undo.Continue)
}

// beginUndo starts a step's compensation. Cause is the step's own error, or nil for that of its group or saga.
func (t *turn) beginUndo(step *Step, cause *events.Error) {
	step.Undo = &Undo{Cause: cause, By: step.DiscardedBy, Started: t.now}
	t.touch(step)
	t.prepareUndo(step)
}

// prepareUndo starts the first run, or the void that must come before it.
func (t *turn) prepareUndo(step *Step) {
	needsAnswer := step.node.Undo.ReadsOutput || step.node.Undo.Event != nil
	if step.node.Kind != plan.Do || !needsAnswer || step.Effect == Happened {
		step.kind.startUndo(t, step)
		return
	}
	step.Undo.Stage = AwaitingVoid
	if step.Effect == UnknownEffect && !step.Void.active() {
		t.void(step)
	}
	t.reviewUndo(step)
}

// reviewUndo acts on news about the step's effect.
func (t *turn) reviewUndo(step *Step) {
	u := step.Undo
	if u == nil || t.Abandoned {
		return
	}
	unsent := u.Stage == AwaitingVoid || (u.Stage == UndoFailed && u.Run == 0)
	answered := u.Stage == AwaitingRecheck || u.Stage == UndoDone
	switch {
	case step.Settled:
	case unsent && step.Effect == NoEffect:
		t.finishUndo(step, events.NeverRan)
	case unsent && !step.Void.active(), answered && step.needsFurtherRun():
		t.startRun(step)
	}
}

// needsFurtherRun reports whether a success has turned up that the compensation's last run may have missed.
func (s *Step) needsFurtherRun() bool {
	u := s.Undo
	if s.node.Undo.Event != nil { // which cannot say that it found nothing
		return u.Finding == events.Undone && ((!u.Informed && s.Effect == Happened) || (s.LateCharge() && u.Run < s.Await.CoveringRun))
	}
	return u.Finding == events.NothingFound && ((u.Blind && s.Effect == Happened) || (s.LateCharge() && u.Run < max(s.Await.CoveringRun, 2)))
}

// startRun starts the compensation's next run, which has a key of its own.
func (t *turn) startRun(step *Step) {
	u := step.Undo
	t.touch(step)
	u.Call, u.Finding, u.Error, u.Recheck, u.Ended = nil, "", nil, 0, 0
	if !t.evalUndo(step) {
		return
	}
	u.Run++
	u.Stage, u.Call = UndoRunning, new(Call)
	step.Void.stop() // the compensation closes the guard's record too, and an event follows the void's answer
	t.send(step, events.PhaseUndo)
}

// evalUndo computes what a fresh key of the compensation carries. If it cannot, it fails the compensation.
func (t *turn) evalUndo(step *Step) (ok bool) {
	u, definition := step.Undo, step.node.Undo
	u.Informed = step.Effect == Happened
	u.Blind = definition.ReadsOutput && !u.Informed
	var with, envelope json.RawMessage
	var err error
	if definition.With != nil {
		with, err = evalPayload(definition.With, t.undoScope(step), "the compensation's with")
	}
	if err == nil {
		u.With = with
		envelope, err = evalEnvelope(definition.Event, t.undoScope(step))
	}
	if err != nil {
		t.failUndo(step, expressionError(err))
		return false
	}
	u.Envelope, u.Outdated = envelope, false
	return true
}

func (t *turn) undoResult(step *Step, r *events.Result) {
	u := step.Undo
	open := r.Run == u.Run && (u.Stage == UndoRunning || u.Stage == UndoFailed)
	if len(r.Output) > 0 {
		t.learnSuccess(step, r.Output)
	}
	switch {
	case !open:
		t.ignore(step.Name, "that run of the compensation has been answered")
	case r.Outcome == events.Succeeded:
		t.undoSucceeded(step, r)
	case r.Round != u.Call.Round:
		t.ignore(step.Name, "the answer is from before a person's retry")
	case u.Stage == UndoFailed:
		t.ignore(step.Name, "the compensation has failed already")
	case r.Outcome == events.Declined || r.Outcome == events.Failed:
		u.Call.Clean = r.Outcome == events.Declined && !r.UnknownAttempt
		t.failUndo(step, r.Error)
	default:
		t.unsettled(step, r)
	}
}

func (t *turn) undoSucceeded(step *Step, r *events.Result) {
	u := step.Undo
	switch {
	case r.Finding == events.NeverRan && step.Effect == Happened:
		t.failUndo(step, &events.Error{Code: events.CodeGuardExpired, Message: "the step succeeded, but its guard says that it never ran"})
	case r.Finding == events.NeverRan:
		step.Effect = NoEffect
		t.finishUndo(step, r.Finding)
	case r.Finding == events.Undone:
		u.Blind = u.Blind || r.Blind
		t.finishUndo(step, r.Finding)
		t.reviewUndo(step)
	case r.Finding == events.NothingFound:
		u.Blind = u.Blind || (r.Blind && !u.Informed)
		u.StillPending = u.StillPending || r.StillPending
		t.finishUndo(step, r.Finding)
		if recheck := step.node.Undo.Recheck; recheck > 0 && !u.Rechecked {
			u.Stage, u.Recheck = AwaitingRecheck, t.now.Add(recheck)
		}
		t.reviewUndo(step)
	default:
		t.note(Note{Kind: NoteStray, Step: step.Name, Why: "the compensation's result has no finding that this build knows"})
	}
}

func (t *turn) finishUndo(step *Step, finding events.Finding) {
	u := step.Undo
	u.Call.stop()
	u.Stage, u.Finding, u.Error, u.Recheck, u.Ended = UndoDone, finding, nil, 0, t.now
	t.touch(step)
	t.note(Note{Kind: NoteUndoEnded, Step: step.Name, Node: step.node, Run: u.Run, Finding: finding,
		Late: finding == events.Undone && step.Status != Succeeded && step.Child == nil && (step.Await == nil || step.Await.Waived || step.LateCharge())})
	t.close(step)
}

func (t *turn) failUndo(step *Step, failure *events.Error) {
	u := step.Undo
	named := *failure
	named.Step = step.Name
	u.Call.stop()
	u.Stage, u.Error, u.Ended = UndoFailed, named.Fit(), t.now
	t.touch(step)
	t.note(Note{Kind: NoteUndoFailed, Step: step.Name, Node: step.node, Run: u.Run, Error: u.Error})
	if step.node.Undo.Continue {
		t.close(step)
	}
}
