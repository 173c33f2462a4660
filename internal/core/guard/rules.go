package guard

import (
	"fmt"
	"slices"

	"github.com/sagajet/sagajet/events"
)

// command is the rule for a step's forward command.
func (j *job) command() (Reply, error) {
	rec, c := &j.rec, &j.rec.Do
	retried := j.cmd.Round > c.Round
	switch {
	case rec.Closed == events.PhaseUndo, j.cmd.Round < c.Round, rec.Closed != "" && !retried:
		return j.reply(events.Refused), nil
	case rec.Forgotten:
		return j.commit(j.guardExpired())
	case c.Claim != 0 && c.Outcome != events.Succeeded:
		return j.awaitClaim(c), nil
	case retried:
		c.retryAs(j.cmd.Round)
		rec.Closed, j.dirty = "", true
	}
	return j.answerCall(forward, j.cmd.FirstSent)
}

// answerCall answers the message's own call from the record if it can, and from the handler if not.
func (j *job) answerCall(run int, firstSent events.Millis) (Reply, error) {
	c := j.rec.call(run)
	if c.Outcome == "" && c.Unknown && j.keyExpired(firstSent) {
		c.apply(&Answer{Outcome: events.Failed, Error: j.keyExpiredError()}, 0)
		j.dirty = true
	}
	if c.settled() || (c.Outcome == events.Pending && j.cmd.Poll <= c.Poll) {
		return j.commit(j.stored(c))
	}
	answer, err := j.attempt(run, j.cmd.Poll)
	switch {
	case err != nil && answer.provesEffect():
		// The effect happened, so it is reported though it could not be stored. A compensation will carry the output.
		reply := j.reply(events.Succeeded)
		reply.Result.Output = answer.Output
		if run != forward {
			reply = j.stored(&call{Outcome: events.Succeeded, Found: true, Blind: c.Blind, StillPending: c.StillPending})
		}
		return reply, nil
	case err != nil:
		return j.answerUnstored(err)
	case answer.Outcome == events.Retry && !j.rec.call(run).settled():
		return j.retryAfter(&answer), nil
	}
	return j.stored(j.rec.call(run)), nil
}

func (j *job) keyExpired(firstSent events.Millis) bool {
	return j.action.Bind == nil && !j.cmd.Force && j.olderThan(firstSent, j.action.KeyTTL)
}

func (j *job) keyExpiredError() *events.Error {
	return &events.Error{Code: events.CodeKeyExpired, Message: fmt.Sprintf(
		"an attempt's outcome is unknown, and after %s the provider may have forgotten its key: check, then retry with force", j.action.KeyTTL)}
}

// void is the rule for a void.
func (j *job) void() (Reply, error) {
	rec, c := &j.rec, &j.rec.Do
	if j.cmd.Round < c.Round {
		return j.reply(events.Refused), nil
	}
	if rec.Closed == "" {
		rec.Closed, j.dirty = events.PhaseVoid, true
	}
	if j.cmd.Round > c.Round {
		c.Round, j.dirty = j.cmd.Round, true
	}
	switch {
	case c.Outcome == events.Succeeded:
		return j.commit(j.finding(events.Happened))
	case c.Claim != 0:
		return j.commit(j.pending(millis(busyDelay)))
	case c.Outcome == events.Pending:
		return j.settleForward()
	case rec.neverRan():
		return j.commit(j.finding(events.NeverRan))
	}
	return j.commit(j.finding(events.Unknown))
}

// compensate is the rule for a compensation.
func (j *job) compensate() (Reply, error) {
	rec, c, undo := &j.rec, &j.rec.Do, j.cmd.Undo
	if rec.Closed != events.PhaseUndo {
		rec.Closed, j.dirty = events.PhaseUndo, true
	}
	if rec.Forgotten && len(rec.Runs) == 0 && (undo.Output == nil || j.forgotten(undo.FirstSent)) {
		return j.commit(j.guardExpired())
	}
	if undo.Output != nil && c.Outcome != events.Succeeded {
		c.apply(&Answer{Outcome: events.Succeeded, Output: undo.Output}, 0)
		j.dirty = true
	}
	if undo.Run <= len(rec.Runs) {
		return j.continueRun()
	}
	if last := len(rec.Runs); last > 0 {
		if j.undone() {
			return j.commit(j.finding(events.Undone))
		}
		if undo.Run > last+1 || rec.Runs[last-1].Outcome != events.Succeeded {
			return j.retry(events.CodeUnavailable, fmt.Sprintf("run %d of the compensation has not ended with nothing found", undo.Run-1)), nil
		}
	}
	unsettled := c.Unknown && (c.Outcome == "" || (c.Outcome == events.Failed && c.Error != nil && c.Error.Code == events.CodeKeyExpired))
	switch {
	case c.Claim != 0:
		return j.commit(j.pending(millis(busyDelay)))
	case rec.neverRan():
		return j.commit(j.finding(events.NeverRan))
	case c.Outcome == events.Pending && (j.cmd.Deadline == 0 || events.At(j.now) <= j.cmd.Deadline):
		return j.settleForward()
	case unsettled && undo.Resolve && len(rec.Runs) == 0:
		return j.resolve()
	}
	return j.beginRun()
}

func (j *job) undone() bool {
	return slices.ContainsFunc(j.rec.Runs, func(run call) bool { return run.Found })
}

// resolve repeats a forward call whose outcome is unknown.
func (j *job) resolve() (Reply, error) {
	if j.keyExpired(j.cmd.FirstSent) {
		failure := j.keyExpiredError()
		return j.commit(j.problem(events.Failed, failure.Code, failure.Message))
	}
	j.rec.Do.Outcome, j.rec.Do.Error = "", nil
	return j.settleForward()
}

// settleForward calls the forward handler on behalf of a compensation or a void.
func (j *job) settleForward() (Reply, error) {
	answer, err := j.attempt(forward, j.rec.Do.Poll)
	switch {
	case err != nil:
		return j.answerUnstored(err)
	case j.rec.Do.settled():
		return Reply{}, errDecideAgain
	case answer.Outcome == events.Retry:
		return j.retryAfter(&answer), nil
	}
	return j.pending(j.rec.Do.DelayMillis), nil
}

func (j *job) beginRun() (Reply, error) {
	rec, undo := &j.rec, j.cmd.Undo
	// Only a record that was pruned lacks the earlier runs, and those found nothing.
	for len(rec.Runs) < undo.Run-1 {
		rec.Runs = append(rec.Runs, call{Outcome: events.Succeeded, Blind: true})
	}
	rec.Runs = append(rec.Runs, call{
		Round: undo.Round, Blind: undo.Blind || rec.Do.Outcome != events.Succeeded, StillPending: rec.Do.Outcome == events.Pending,
	})
	j.dirty = true
	return j.answerCall(undo.Run, undo.FirstSent)
}

func (j *job) continueRun() (Reply, error) {
	undo := j.cmd.Undo
	run := j.rec.call(undo.Run)
	j.expireClaim(run)
	switch {
	case run.Outcome == events.Succeeded:
		return j.commit(j.stored(run))
	case j.undone():
		return j.commit(j.finding(events.Undone))
	case undo.Round < run.Round:
		return j.reply(events.Refused), nil
	case run.Claim != 0:
		return j.awaitClaim(run), nil
	case undo.Round > run.Round:
		run.retryAs(undo.Round)
		j.dirty = true
	}
	return j.answerCall(undo.Run, undo.FirstSent)
}

// answerReusedID answers a saga whose id another one used before it. The record is the other's, and stays as it is.
func (j *job) answerReusedID() Reply {
	j.rec = record{}
	// The record may have taken the place of this saga's own, which was pruned.
	lost := j.forgotten(j.cmd.FirstSent) || (j.req.Phase == events.PhaseUndo && j.cmd.Undo.Output != nil)
	switch {
	case lost && j.req.Phase == events.PhaseVoid:
		return j.finding(events.Unknown)
	case lost:
		return j.guardExpired()
	case j.req.Phase == events.PhaseDo:
		return j.problem(events.Declined, events.CodeIDReused, "the guard remembers this step from an earlier saga with the same id: use a new id")
	}
	return j.finding(events.NeverRan)
}

// unguarded runs an action that keeps no record, and so knows nothing of earlier attempts.
func (j *job) unguarded() Reply {
	if j.req.Phase == events.PhaseVoid {
		return j.finding(events.Unknown)
	}
	c := &j.rec.Do
	c.Unknown = j.cmd.Attempt > 1
	if j.cmd.Poll > 0 {
		c.Outcome, c.State = events.Pending, j.cmd.State
	}
	w := j.watch(forward, 0)
	answer := j.invoke(w.ctx, forward, nil)
	w.stop()
	if answer.Outcome == events.Retry {
		return j.retryAfter(&answer)
	}
	c.apply(&answer, j.cmd.Poll)
	return j.stored(c)
}
