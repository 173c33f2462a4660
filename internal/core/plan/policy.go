package plan

import (
	"cmp"
	"time"

	"github.com/sagajet/sagajet/saga"
)

const (
	defaultTimeout       = 30 * time.Second
	defaultDeadline      = 24 * time.Hour
	defaultRecheck       = 5 * time.Minute
	defaultDelay         = time.Second
	stepMaxDelay         = time.Minute
	compensationMaxDelay = 5 * time.Minute
	// stepErrors is how many errors, outages aside, fail a step whose attempts are not set.
	stepErrors = 5
)

// Policy says how long a call may take, and how it is retried.
type Policy struct {
	Timeout, Deadline time.Duration
	Retry             saga.Retry
	// RetryUntilDeadline ignores the limit on errors and allows longer pauses, as compensations and steps after a pivot do.
	RetryUntilDeadline bool
}

func newPolicy(timeout, deadline time.Duration, own, defaults saga.Retry) Policy {
	return Policy{
		Timeout: cmp.Or(timeout, defaultTimeout), Deadline: cmp.Or(deadline, defaultDeadline),
		Retry: saga.Retry{
			Attempts: cmp.Or(own.Attempts, defaults.Attempts),
			Delay:    cmp.Or(own.Delay, defaults.Delay, defaultDelay),
			Backoff:  cmp.Or(own.Backoff, defaults.Backoff, saga.Exponential),
			MaxDelay: cmp.Or(own.MaxDelay, defaults.MaxDelay),
		},
	}
}

// ForVoid returns the policy of a step's void: the step's pace, with a compensation's persistence.
func (p Policy) ForVoid() Policy {
	p.Retry.Attempts, p.RetryUntilDeadline, p.Deadline = 0, true, max(p.Deadline, defaultDeadline)
	return p
}

// Exhausted reports whether a call has run out after so many attempts, of which so many erred with no outage to blame.
func (p Policy) Exhausted(attempts, errors int) bool {
	if p.Retry.Attempts > 0 {
		return attempts >= p.Retry.Attempts
	}
	return !p.RetryUntilDeadline && errors >= stepErrors
}

// Delay returns the pause after the given attempt, counted from 1. Jitter is in [0, 1); it shortens an exponential
// delay by up to a quarter.
func (p Policy) Delay(attempt int, jitter float64) time.Duration {
	longest := p.Retry.MaxDelay
	if longest == 0 {
		longest = stepMaxDelay
		if p.RetryUntilDeadline {
			longest = compensationMaxDelay
		}
		longest = max(longest, p.Retry.Delay)
	}
	delay := min(p.Retry.Delay, longest)
	switch p.Retry.Backoff {
	case saga.Constant:
		return delay
	case saga.Linear:
		return time.Duration(min(float64(delay)*float64(attempt), float64(longest)))
	}
	for i := 1; i < attempt && delay < longest; i++ {
		delay += min(delay, longest-delay)
	}
	return delay - time.Duration(float64(delay)*jitter/4)
}
