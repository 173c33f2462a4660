package machine

import (
	"slices"

	"github.com/sagajet/sagajet/internal/core/plan"
)

// beginRollback stops everything that is under way.
func (t *turn) beginRollback() {
	t.enter(rollingBack)
	t.note(Note{Kind: NoteRollback, Error: t.Error})
	for _, step := range slices.Backward(slices.Clone(t.live)) {
		t.stop(step, stoppedBy(t.Error), true)
	}
}

// rollBack starts the compensations whose turn has come.
func (t *turn) rollBack() {
	for !t.Unwound && !t.held() && !awaitsEarlierWork(t.live, t.Steps[0]) {
		ready, remaining := t.nextToUndo(t.Steps)
		if !remaining {
			t.enter(unwound)
		}
		if len(ready) == 0 {
			return
		}
		t.beginUndos(ready)
	}
}

// beginUndos starts compensations, up to the first that fails at once.
func (t *turn) beginUndos(steps []*Step) {
	for _, step := range steps {
		t.beginUndo(step, nil)
		if step.blocks() {
			return
		}
	}
}

// runOnFailure runs the steps of on_failure once the rollback has gone past every step.
func (t *turn) runOnFailure() {
	if !t.Unwound || !t.onFailureUnfinished() {
		return
	}
	if node := t.plan.OnFailure; t.Step(node.Name) == nil && t.mayGoOn() {
		t.start(t.Steps[0], node, &Step{Name: node.Name})
	}
	t.goOn()
}

func (s *State) onFailureUnfinished() bool {
	if s.plan.OnFailure == nil || len(s.Steps) == 1 { // which is a child that was undone before it started
		return false
	}
	group := s.Step(s.plan.OnFailure.Name)
	return group == nil || !group.Closed
}

// awaitsEarlierWork reports whether, among the steps that a group is rolling back, an emit or a lock is unanswered, or a
// compensation that was begun for another reason is unfinished.
func awaitsEarlierWork(steps []*Step, group *Step) bool {
	return slices.ContainsFunc(steps, func(s *Step) bool {
		if s.node.AfterFailure && s.node.Kind != plan.Lock && group.Index == 0 {
			return false
		}
		return !s.Closed || s.Status == Running || (s.Undo != nil && (s.Undo.Cause != nil || s.Undo.By != group.Index) && !s.passed())
	})
}

// nextToUndo returns those of some steps to compensate now, and whether the rollback has yet to get past any of them.
// A step waits for each that started after it, unless the innermost group that holds both rolls back in parallel.
func (t *turn) nextToUndo(steps []*Step) (ready []*Step, remaining bool) {
	const several = -1
	// busyChild says through which of its children a group holds a later step that is not passed.
	var busyChild map[int]int
	for _, step := range slices.Backward(steps) {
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
