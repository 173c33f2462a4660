package machine

import (
	"slices"
)

// beginRollback stops everything that is under way.
func (t *turn) beginRollback() {
	t.enter(rollingBack)
	t.note(Note{Kind: NoteRollback, Error: t.Error})
	for _, step := range slices.Backward(slices.Clone(t.live)) {
		switch {
		case step.Closed, step.Status == Running && !step.kind.stoppable(step):
			continue
		case step.node.Group() && step.Status == Running:
			step.Status, step.Ended = Failed, t.now
		case step.Status == Running:
			t.end(step, Failed, stoppedBy(t.Error))
		}
		t.close(step)
		if step.node.Undo == nil {
			t.voidIfUnknown(step)
		}
	}
}

// rollBack starts the compensations whose turn has come.
func (t *turn) rollBack() {
	for !t.Unwound && t.blocker() == nil && !t.awaitsEarlierWork() {
		ready, remaining := t.nextToUndo()
		if !remaining {
			t.enter(unwound)
		}
		if len(ready) == 0 {
			return
		}
		for _, step := range ready {
			t.beginUndo(step, nil)
			if step.blocks() {
				return
			}
		}
	}
}

// awaitsEarlierWork reports whether an emit, or an `on_error: undo`, that began before the rollback is unfinished.
func (t *turn) awaitsEarlierWork() bool {
	return slices.ContainsFunc(t.live, func(s *Step) bool {
		return !s.Closed || (s.Undo != nil && s.Undo.Cause != nil && !s.passed())
	})
}

// nextToUndo returns the steps to compensate now, and whether the rollback has yet to get past any step.
// A step waits for each that started after it, unless the innermost group that holds both rolls back in parallel.
func (t *turn) nextToUndo() (ready []*Step, remaining bool) {
	const several = -1
	// busyChild says through which of its children a group holds a later step that is not passed.
	var busyChild map[int]int
	for _, step := range slices.Backward(t.Steps) {
		if step.passed() {
			continue
		}
		free := step.Undo == nil
		if !t.plan.Concurrent {
			if free {
				ready = append(ready, step)
			}
			return ready, true
		}
		remaining = true
		if busyChild == nil {
			busyChild = map[int]int{}
		}
		for child := step; child.Index > 0; child = t.Steps[child.Parent] {
			switch other, marked := busyChild[child.Parent]; {
			case !marked:
				busyChild[child.Parent] = child.Index
			case other != child.Index:
				busyChild[child.Parent] = several
				free = free && t.Steps[child.Parent].node.ParallelRollback
			}
		}
		if free {
			ready = append(ready, step)
		}
	}
	return ready, remaining
}
