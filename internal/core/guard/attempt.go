package guard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
)

// errClaimLost says that a handler's answer was not stored, because its claim had been taken for dead.
var errClaimLost = errors.New("the claim was lost")

// attempt calls a handler and stores its answer, together with the job's other changes to the record.
// With an error, the answer is either empty or not stored.
func (j *job) attempt(run, poll int) (Answer, error) {
	if j.action.Bind != nil {
		return j.inTransaction(run, poll)
	}
	token := j.Token() | 1
	c := j.rec.call(run)
	c.Claim, c.Until = token, events.At(j.now).Add(j.ClaimTTL)
	if err := j.save(j.ctx); err != nil {
		return Answer{}, err
	}
	w := j.watch(run, token)
	answer := j.invoke(w.ctx, run, nil)
	w.stop()
	return answer, j.release(run, token, &answer, poll)
}

// provesEffect reports whether the answer tells of an effect, which no other attempt can take back.
func (a *Answer) provesEffect() bool {
	return a.Outcome == events.Succeeded && (a.Found || a.Output != nil)
}

// release stores an answer and gives up the claim. A holder that lost its claim may only add a success.
func (j *job) release(run int, token uint64, answer *Answer, poll int) error {
	ctx := context.WithoutCancel(j.ctx)
	for range maxTries {
		// A stale read may lack the call altogether.
		if c := j.rec.call(run); c != nil && j.rec.Instance == j.cmd.Instance && j.revision != 0 {
			if c.Claim == token {
				c.Claim, c.Until = 0, 0
			} else if !answer.provesEffect() {
				return errClaimLost
			}
			c.apply(answer, poll)
			if err := j.save(ctx); !errors.Is(err, ErrConflict) {
				return err
			}
		}
		if err := j.load(ctx); err != nil {
			return err
		}
	}
	return errClaimLost
}

// answerUnstored deals with an attempt whose answer is not in the record.
func (j *job) answerUnstored(err error) (Reply, error) {
	if errors.Is(err, errClaimLost) {
		return Reply{Again: busyDelay}, nil
	}
	return Reply{}, err
}

// rollback makes a store roll back, and lets it see whether the handler met a deadlock.
type rollback struct{ cause error }

func (r *rollback) Error() string { return fmt.Sprint("the handler did not succeed: ", r.cause) }
func (r *rollback) Unwrap() error { return r.cause }

// inTransaction commits a success or a pending answer with the handler's work. Any other answer rolls the work back,
// and is then stored alone, unless another attempt came between.
func (j *job) inTransaction(run, poll int) (Answer, error) {
	store := j.action.Bind(unwrap(j.Store))
	if store == nil {
		return Answer{}, errors.New("it cannot give this action a transaction")
	}
	var answer Answer
	var next record
	w := j.watch(run, 0)
	defer w.stop()
	revision, err := store.Transact(w.ctx, j.key, j.revision, j.now, func(tx any) ([]byte, error) {
		answer = j.invoke(w.ctx, run, tx)
		if answer.Outcome != events.Succeeded && answer.Outcome != events.Pending {
			return nil, &rollback{answer.Cause}
		}
		next = j.rec
		next.Runs = slices.Clone(next.Runs)
		next.call(run).apply(&answer, poll)
		return next.encode(), nil
	})
	var rolledBack *rollback
	switch {
	case err == nil:
		j.rec, j.revision, j.dirty = next, revision, false
		return answer, nil
	case !errors.As(err, &rolledBack) && !answer.Escaped:
		return Answer{}, err
	case answer.Outcome == events.Retry && (j.req.Phase == events.PhaseDo || !j.dirty):
		return answer, nil
	}
	answer.NoEffect = !answer.Escaped
	j.rec.call(run).apply(&answer, poll)
	return answer, j.save(context.WithoutCancel(j.ctx))
}

// invoke calls a handler, and returns an answer that is within the limits.
func (j *job) invoke(ctx context.Context, run int, tx any) (answer Answer) {
	defer func() {
		if value := recover(); value != nil {
			j.Logger.Error("a handler panicked", "saga_id", j.cmd.Saga, "step", j.cmd.Step, "attempt", j.cmd.Attempt, "stack", string(debug.Stack()))
			failure := events.Error{Code: events.CodeError, Message: fmt.Sprint("panic: ", value)}
			answer = Answer{Outcome: events.Retry, Error: failure.Fit()}
		}
	}()
	c := j.rec.call(run)
	handler := j.action.Do
	in := &Invocation{Request: j.req, Undoing: run != forward, Polling: c.Outcome == events.Pending, State: c.State, Tx: tx}
	if in.Undoing {
		handler = j.undo
		if !c.Blind {
			in.Output = j.rec.Do.Output
		}
	}
	answer = handler(ctx, in)
	answer.fit(in.Undoing)
	if answer.Outcome == events.Pending && answer.Delay <= 0 {
		answer.Delay = pollDelay(j.cmd.Poll)
	}
	if answer.Outcome == events.Retry && answer.Error.Code == events.CodeError && ctx.Err() != nil {
		// The handler did not go wrong: we interrupted it.
		answer.Error.Code = events.CodeUnavailable
		if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			answer.Error.Code = events.CodeTimeout
		}
	}
	return answer
}

func (a *Answer) fit(undoing bool) {
	fail := func(code string, err error) {
		*a = Answer{Outcome: events.Failed, Error: &events.Error{Code: code, Message: err.Error()}}
	}
	switch a.Outcome {
	case events.Succeeded:
		if undoing {
			a.Output = nil
			return
		}
		a.Found = false
		if len(a.Output) == 0 {
			a.Output = []byte("null")
		}
		if err := events.CheckPayload("the output", a.Output); errors.Is(err, events.ErrLimit) {
			fail(events.CodeOutputTooLarge, err)
		} else if err != nil {
			fail(events.CodeError, err)
		}
	case events.Pending:
		if len(a.State) > events.MaxStateBytes {
			fail(events.CodeLimitExceeded, fmt.Errorf("the pending state has %d bytes, and may have %d KiB", len(a.State), events.MaxStateBytes>>10))
		} else if err := events.CheckPayload("the pending state", a.State); err != nil {
			fail(events.CodeLimitExceeded, err)
		}
	default:
		a.Output = nil
		if a.Error == nil {
			a.Error = &events.Error{Code: events.CodeError}
		}
		a.Error = a.Error.Fit()
	}
}

// pollDelay is the wait after a pending answer that names none. It is a second at first, and grows by half each time,
// so that a call that is pending for days does not fill the journal.
func pollDelay(pollsSoFar int) time.Duration {
	const quickPolls, longest = 3, 5 * time.Minute
	seconds := math.Pow(1.5, float64(max(pollsSoFar-quickPolls+1, 0)))
	return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
}
