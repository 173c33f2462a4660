package machine

import (
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/duration"
)

var phases = []events.Phase{events.PhaseDo, events.PhaseVoid, events.PhaseUndo}

func (s *State) clockStopped() bool { return s.Paused != 0 || s.Abandoned || s.Panicked() }

func (t *turn) reached(due events.Millis) bool { return due != 0 && due <= t.stored }

// passDeadlines ends the waits and awaits, and the saga, whose time ran out before the input was stored, even if no coordinator
// was there to notice. An attempt's timeout is not like that: a result that is in the journal first wins over it.
func (t *turn) passDeadlines() {
	for !t.clockStopped() {
		var first *Step
		for _, step := range t.live {
			if t.reached(step.Until) && step.kind.timesOut(step) && (first == nil || step.Until < first.Until) {
				first = step
			}
		}
		switch {
		case t.reached(t.Deadline) && (first == nil || t.Deadline <= first.Until):
			t.failSaga(&events.Error{Code: events.CodeDeadlineExceeded,
				Message: "the saga did not finish within " + duration.Format(t.plan.Deadline)})
		case first != nil:
			first.kind.timeUp(t, first)
			if first.node.InRace {
				t.advance() // its branch is ahead of whatever the input brings
			}
		default:
			return
		}
	}
}

// fireTimers acts on whatever was due when the timer was stored.
func (t *turn) fireTimers() {
	if !t.clockStopped() {
		for _, step := range slices.Clone(t.live) {
			t.fireStep(step)
		}
	}
	if len(t.Notes) == 0 {
		t.ignore("", "nothing is due")
	}
}

func (t *turn) fireStep(step *Step) {
	if t.reached(step.Until) {
		step.kind.timeUp(t, step)
	}
	if u := step.Undo; u != nil && t.reached(u.Recheck) {
		u.Rechecked = true
		t.note(Note{Kind: NoteRecheck, Step: step.Name})
		t.startRun(step)
	}
	for _, phase := range phases {
		switch c := step.call(phase); {
		case c == nil || !t.reached(c.Due):
		case c.Sent != 0:
			waited := min(t.policy(step, phase).Timeout, c.Due.Time().Sub(c.Sent.Time()))
			t.retry(step, phase, &events.Error{Code: events.CodeTimeout, Message: "no answer within " + duration.Format(waited)}, 0)
		case c.Deadline != 0 && t.now >= c.Deadline:
			t.expire(step, phase)
		default:
			t.send(step, phase)
		}
	}
}

func (s *State) nextDue() events.Millis {
	if s.clockStopped() {
		return 0
	}
	next := s.Deadline
	consider := func(due events.Millis) {
		if due != 0 && (next == 0 || due < next) {
			next = due
		}
	}
	for _, step := range s.live {
		consider(step.Until)
		if step.Undo != nil {
			consider(step.Undo.Recheck)
		}
		for _, phase := range phases {
			if c := step.call(phase); c != nil {
				consider(c.Due)
			}
		}
	}
	return next
}

// postpone moves every time limit by the length of a pause. Sleeps, backoffs and rechecks went on meanwhile.
func (t *turn) postpone(by events.Millis) {
	if t.Deadline != 0 {
		t.Deadline += by
	}
	for _, step := range t.live {
		if step.Until != 0 && step.kind.timesOut(step) {
			step.Until += by
			t.touch(step)
		}
		for _, phase := range phases {
			c := step.call(phase)
			if !c.active() || c.Deadline == 0 || c.Queued != 0 {
				continue
			}
			c.Deadline += by
			if c.Sent != 0 {
				c.Due += by
			}
			t.touch(step)
		}
	}
}
