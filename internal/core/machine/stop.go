package machine

import (
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/saga"
)

// stop gives a step up, if it is still under way. Undoing says that it will be sent its compensation now, if it has one.
func (t *turn) stop(step *Step, why *events.Error, undoing bool) {
	running := step.Status == Running
	switch {
	case step.Closed && !running && !step.Blocked && !step.Inquiring:
		return
	case running && !step.kind.stoppable(step):
		step.Stopped = !t.RollingBack || step.node.AfterFailure
		t.touch(step)
		return
	case running && step.node.Group():
		step.Status, step.Ended, step.Until = Failed, t.now, 0
	case running:
		t.end(step, Failed, why)
	}
	step.Blocked, step.Inquiring, step.Stopping = false, false, false
	t.touch(step)
	t.close(step)
	if step.Undo == nil && (step.node.Undo == nil || !undoing) {
		step.kind.leftAsItIs(t, step, why)
	}
}

// stopped reports whether a step is no longer wanted, and is open only because its answer is awaited.
func (s *State) stopped(step *Step) bool {
	return step.Stopped || (s.RollingBack && !step.node.AfterFailure)
}

// handleInGroup applies a group's on_error to the first error inside it that nothing else handles.
func (t *turn) handleInGroup(group *Step, failure *events.Error) {
	group.Status, group.Ended, group.Error, group.Handled = Failed, t.now, failure, true
	t.note(Note{Kind: NoteHandled, Step: group.Name, Why: string(group.node.OnError.Then)})
	t.stopGroup(group, group.node.OnError.Then == saga.Undo)
}

// stopGroup stops everything inside a group but a race's winner. With discard, all of that is to be compensated too.
// The group stays open until finishStopping has seen to it.
func (t *turn) stopGroup(group *Step, discard bool) {
	group.Stopping = true
	t.touch(group)
	why := &events.Error{Code: events.CodeCancelled, Message: "stopped because " + group.Name + " failed with " + t.causeIn(group).Code}
	if group.Winner != 0 {
		why = t.raceLost(group)
	}
	for _, step := range slices.Backward(t.inside(group)) {
		if group.Winner != 0 && t.within(step, group.Winner) {
			continue
		}
		if discard && (step.DiscardedBy == 0 || group.Winner != 0) {
			step.DiscardedBy = group.Index
			t.touch(step)
		}
		t.stop(step, why, discard)
	}
}

// causeIn returns why a group has discarded its steps.
func (s *State) causeIn(group *Step) *events.Error {
	if group.Winner != 0 {
		return s.raceLost(group)
	}
	return group.Error
}

// finishStopping starts the compensations in a stopped group whose turn has come, and ends the group after the last.
// It reports whether it did anything.
func (t *turn) finishStopping(group *Step) bool {
	if group.members == nil {
		group.members = t.inside(group)
	}
	if awaitsEarlierWork(group.members, group) {
		return false
	}
	discarded := slices.DeleteFunc(slices.Clone(group.members), func(s *Step) bool { return s.DiscardedBy == 0 })
	if ready, remaining := t.nextToUndo(discarded); remaining {
		t.beginUndos(ready)
		return len(ready) > 0
	}
	group.Stopping, group.members = false, nil
	if group.Status == Running {
		t.succeed(group, nil)
	} else {
		t.close(group)
	}
	return true
}

// inside returns the steps that a group holds, however deep, in order of start.
func (s *State) inside(group *Step) (steps []*Step) {
	for _, step := range s.Steps[group.Index+1:] {
		if s.within(step, group.Index) {
			steps = append(steps, step)
		}
	}
	return steps
}

// within reports whether a step is, or lies inside, the one with an index.
func (s *State) within(step *Step, index int) bool {
	for step.Index > index {
		step = s.Steps[step.Parent]
	}
	return step.Index == index
}
