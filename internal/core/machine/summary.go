package machine

import (
	"slices"

	"github.com/sagajet/sagajet/events"
)

// summarize derives the saga's status, errors, debts and next timer from its steps.
func (t *turn) summarize() {
	t.live = slices.DeleteFunc(t.live, func(s *Step) bool {
		s.isLive = s.lively()
		return !s.isLive
	})
	if t.Steps[0].Closed {
		t.Deadline = 0
		if !t.takesSignals() {
			t.Signals = nil
		}
	}
	t.Status = t.statusNow()
	t.summarizeErrors()
	t.At = t.position()
	owed := t.owed()
	t.owedChanged = !slices.Equal(owed, t.Owed)
	t.Owed = owed
	if t.Status == events.Completed || t.Status == events.Compensated {
		t.Paused = 0 // nobody would think of resuming it, and its rechecks must run
	}
	t.Due = t.nextDue()
}

func (s *State) statusNow() events.Status {
	var failed, undoing bool
	for _, step := range s.live {
		failed = failed || step.needsPerson()
		if u := step.Undo; u != nil && (u.Stage == AwaitingVoid || u.Stage == UndoRunning) {
			undoing = undoing || u.Run <= 1 || u.Call.Round > 0
		}
	}
	held, finished := s.blocker() != nil, s.Steps[0].Status == Succeeded
	switch {
	case s.Abandoned:
		return events.Abandoned
	case s.Broken != nil:
		return events.Stuck
	case s.RollingBack && (undoing || (!held && (!s.Unwound || s.onFailureUnfinished()))):
		return events.Compensating
	case held || (failed && (finished || s.RollingBack)):
		return events.Stuck
	case s.RollingBack:
		return events.Compensated
	case finished:
		return events.Completed
	}
	return events.Running
}

func (s *State) summarizeErrors() {
	s.CompensationError = nil
	if !s.Failed {
		s.Error = nil
	}
	for _, step := range s.Repairable() {
		if s.Error == nil {
			s.Error = step.Error
		}
		if s.CompensationError == nil && step.Undo != nil {
			s.CompensationError = step.Undo.Error
		}
		if s.CompensationError == nil && step.node.AfterFailure {
			s.CompensationError = step.Error
		}
	}
	s.showBroken()
}

func (s *State) showBroken() {
	switch {
	case s.Broken == nil:
	case s.Failed:
		s.CompensationError = s.Broken
	default:
		s.Error = s.Broken
	}
}

// position returns the action that an operator would ask about.
func (s *State) position() string {
	candidates := s.Repairable()
	if len(candidates) == 0 {
		candidates = s.live
	}
	for _, step := range candidates {
		if step.Undo != nil {
			return step.actionOf(events.PhaseUndo)
		}
		if step.Call != nil || step.Child != nil {
			return step.actionOf(events.PhaseDo)
		}
	}
	if s.Error != nil && s.Error.Step != "" {
		if step := s.Step(s.Error.Step); step != nil && step.Call != nil {
			return step.actionOf(events.PhaseDo)
		}
	}
	return ""
}

// owed lists, for an ended saga, the steps whose effect is neither wanted nor known to be undone.
func (s *State) owed() []string {
	if !s.Status.Ended() {
		return nil
	}
	var names []string
	for _, step := range s.Steps {
		if s.owes(step) {
			names = append(names, step.Name)
		}
	}
	return names
}

func (s *State) owes(step *Step) bool {
	u := step.Undo
	switch {
	case s.Forced && step.Status == Succeeded && step.staysDone():
		return !step.WrittenOff
	case step.Settled || step.node.NeedsNoUndo:
		return false
	case step.LateCharge():
		return u == nil || u.Finding != events.Undone || u.Run < step.Await.CoveringRun
	case step.Effect == NoEffect:
		return false
	case u != nil && u.Finding == events.NothingFound && u.Stage == UndoDone:
		return u.StillPending || (u.Blind && step.Effect == Happened)
	case u != nil:
		return u.Finding != events.Undone || (step.node.Undo.Event != nil && step.outcomeUnknown() && step.Status != Succeeded)
	case step.declined() && step.Effect == Happened && !step.needsUndo():
		return false
	case step.Status == Succeeded && step.DiscardedBy != 0:
		return step.node.Undo != nil || (step.staysDone() && s.Lost(step))
	}
	unfinished := s.Steps[0].Status != Succeeded
	if step.Status == Succeeded {
		givenUp := s.Failed || s.Doubt != 0 || (s.Abandoned && unfinished)
		return step.node.Undo != nil && givenUp && !s.Pivoted
	}
	// A step that is still being tried, or that blocks a saga past its pivot, is wanted until a person gives up.
	wanted := step.Status == Running || (step.Blocked && !step.Closed && (s.Pivoted || step.node.AfterFailure))
	return !wanted || s.Abandoned
}

// announce adds the lifecycle event, if there is a change to tell of.
func (t *turn) announce() {
	change := string(t.Status)
	switch {
	case t.Status != t.before:
		t.note(Note{Kind: NoteStatus, Why: change})
		t.Ended = 0
		if t.Status.Ended() {
			t.Ended = t.now
		}
		if t.Status == events.Stuck {
			t.Revision++
		}
	case t.owedChanged:
		change = events.ChangeOwed
		t.note(Note{Kind: NoteOwed, Owed: t.Owed})
	default:
		return
	}
	if t.Status != events.Running {
		t.Changes++
		t.Sends = append(t.Sends, Send{Change: change})
	}
}

// Shown returns the status that a person sees: the compensation's, once there is one.
func (s *Step) Shown() StepStatus {
	u := s.Undo
	switch {
	case s.Settled:
		return Skipped
	case u == nil, s.Status == Declined && s.Effect == NoEffect && u.Stage == UndoDone:
		return s.Status
	case u.Stage == UndoFailed:
		return CompensationFailed
	case u.Stage == UndoDone:
		return Compensated
	}
	return Compensating
}
