package sim

import (
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

func (w *world) reachNote(s *machine.State, n *machine.Note) {
	switch n.Kind {
	case machine.NoteSent:
		w.reachIf(n.Phase == events.PhaseDo && n.Attempt > 5, "outages: an outage is waited out past five attempts")
	case machine.NoteAttemptFailed:
		w.reachIf(n.Error.Code == events.CodeTimeout, "outcomes: an attempt times out")
		w.reachIf(n.Phase == events.PhaseUndo, "compensations: a compensation is retried")
	case machine.NoteIgnored:
		w.reach("outcomes: a stale answer or timer changes nothing")
	case machine.NoteRollback:
		w.reach(rollbackCause(n.Error))
	case machine.NoteUndoFailed:
		w.reach("compensations: a compensation fails")
	case machine.NoteRecheck:
		w.reach("late effects: a recheck is made")
	case machine.NoteLateSuccess:
		w.reach("late effects: a success turns up late")
	case machine.NoteLateCommandRefused:
		w.reach("late effects: a late command is refused")
	case machine.NoteVoided:
		w.reach("voids: a void finds " + string(n.Finding))
		w.reachIf(n.Step != "" && s.Step(n.Step).Undo != nil, "compensations: a void is awaited for the output")
	case machine.NotePivoted:
		w.reach("pivots: a pivot succeeds")
	case machine.NoteBlocked:
		w.reachIf(s.Pivoted, "pivots: a failure past the pivot needs a person")
		w.reachIf(!s.Pivoted, "pivots: a pivot's outcome is unknown")
	case machine.NoteOperated:
		w.reach("operation: " + string(n.Operation.Verb))
	case machine.NoteOwed:
		w.reach("lifecycle: a change of owed is told")
	}
}

func rollbackCause(e *events.Error) string {
	switch {
	case e.Code == events.CodeBadExpression:
		return "rollback: a bad expression starts a rollback"
	case e.Code == "planned":
		return "rollback: a fail step starts a rollback"
	case e.Step != "":
		return "rollback: a step's error starts a rollback"
	case e.Code == events.CodeCancelled:
		return "rollback: a cancel starts a rollback"
	}
	return "rollback: the deadline starts a rollback"
}

func (w *world) reachResult(r *events.Result) {
	w.reach(outcomes[r.Outcome])
	w.reachIf(r.UnknownAttempt, "outcomes: a decline follows an unknown attempt")
	w.reachIf(r.Error != nil && r.Error.Code == events.CodeKeyExpired, "keys: a key has expired")
}

var outcomes = map[events.Outcome]string{
	events.Succeeded: "outcomes: succeeded", events.Declined: "outcomes: declined", events.Failed: "outcomes: failed",
	events.Retry: "outcomes: retry", events.Pending: "outcomes: pending", events.Refused: "outcomes: refused",
}

// reachRow counts the cell of the guard's table that a message meets.
func (p *process) reachRow() {
	c := p.req.Command
	if c.Expires != 0 && c.Expires < events.At(p.Now()) {
		return
	}
	value := p.records.get(guard.Key(c.Saga, c.Step)).value
	p.w.reach("guard: " + rowOf(value, events.At(p.Now())) + " / " + string(p.req.Phase))
}

func rowOf(value []byte, now events.Millis) string {
	if value == nil {
		return "none"
	}
	var r struct {
		Do struct {
			Is      events.Outcome `json:"is"`
			Unknown bool           `json:"unknown"`
			Until   events.Millis  `json:"until"`
		} `json:"do"`
		Closed string     `json:"closed"`
		Runs   []struct{} `json:"runs"`
	}
	_ = jsonx.Unmarshal(value, &r) // a record that cannot be read is the guard's to find
	switch do := r.Do; {
	case len(r.Runs) > 0:
		return "compensated"
	case do.Is == events.Succeeded, do.Is == events.Pending:
		return string(do.Is)
	case do.Until > now:
		return "running"
	case do.Is == events.Failed, do.Is == events.Declined && do.Unknown:
		return "failed"
	case do.Is == events.Declined:
		return "declined"
	case do.Unknown, do.Until != 0:
		return "unknown"
	case r.Closed != "":
		return "tombstone"
	}
	return "none"
}
