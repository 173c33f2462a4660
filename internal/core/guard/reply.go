package guard

import (
	"time"

	"github.com/sagajet/sagajet/events"
)

// busyDelay is when a compensation or void asks again while the forward call runs.
const busyDelay = 500 * time.Millisecond

func millis(d time.Duration) int64 { return int64(events.Millis(0).Add(max(d, 0))) }

func (j *job) reply(outcome events.Outcome) Reply {
	result := j.cmd.Answer(j.req.Phase, outcome)
	return Reply{Result: &result}
}

func (j *job) problem(outcome events.Outcome, code, message string) Reply {
	r := j.reply(outcome)
	r.Result.Error = (&events.Error{Code: code, Message: message}).Fit()
	return r
}

func (j *job) retry(code, message string) Reply { return j.problem(events.Retry, code, message) }

func (j *job) retryAfter(a *Answer) Reply {
	r := j.reply(events.Retry)
	r.Result.Error, r.Result.DelayMillis = a.Error, millis(a.Delay)
	return r
}

func (j *job) pending(delayMillis int64) Reply {
	r := j.reply(events.Pending)
	r.Result.DelayMillis = delayMillis
	return r
}

func (j *job) finding(f events.Finding) Reply {
	r := j.reply(events.Succeeded)
	r.Result.Finding, r.Result.Output = f, j.rec.Do.Output
	return r
}

func (j *job) guardExpired() Reply {
	return j.problem(events.Failed, events.CodeGuardExpired,
		"the step is older than the guard's memory of "+j.Memory.String()+", so its effect must be checked by hand")
}

// stored repeats the answer that a call has.
func (j *job) stored(c *call) Reply {
	reply := j.reply(c.Outcome)
	r := reply.Result
	r.Output, r.Error, r.State, r.DelayMillis = j.rec.Do.Output, c.Error, c.State, c.DelayMillis
	r.Blind, r.StillPending = c.Blind, c.StillPending
	r.UnknownAttempt = c.Outcome == events.Declined && c.Unknown
	if j.req.Phase == events.PhaseUndo && c.Outcome == events.Succeeded {
		if r.Finding = events.NothingFound; c.Found {
			r.Finding = events.Undone
		}
	}
	return reply
}

// awaitClaim leaves the answer to the holder of a call's claim. The message comes back in case that holder is dead.
func (j *job) awaitClaim(c *call) Reply {
	return Reply{Again: max(c.Until.Time().Sub(j.now), time.Millisecond)}
}
