package guard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sagajet/sagajet/events"
)

// defaultTimeout stands in for a command that names none.
const defaultTimeout = 30 * time.Second

// watch renews the claim of a running handler, and cancels its context once its timeout and linger have passed.
type watch struct {
	*Config
	ctx      context.Context
	cancel   context.CancelCauseFunc
	deadline time.Time
	first    Timer
	stopped  atomic.Bool

	key   string
	run   int
	token uint64
}

// watch starts the timer for a handler that is about to run. A token of zero means that there is no claim.
func (j *job) watch(run int, token uint64) *watch {
	timeout := defaultTimeout
	if j.cmd.TimeoutMillis > 0 {
		const century = 100 * 365 * 24 * time.Hour
		timeout = time.Duration(min(j.cmd.TimeoutMillis, century.Milliseconds())) * time.Millisecond
	}
	w := &watch{Config: j.Config, deadline: j.now.Add(timeout).Add(j.action.Linger), key: j.key, run: run, token: token}
	w.ctx, w.cancel = context.WithCancelCause(j.ctx)
	w.first = w.arm(j.now)
	return w
}

func (w *watch) arm(now time.Time) Timer {
	wait := w.deadline.Sub(now)
	if renewal := w.ClaimTTL / 4; w.token != 0 && (wait <= 0 || wait > renewal) {
		wait = renewal
	}
	return w.Clock.AfterFunc(wait, w.tick)
}

// stop ends the watch. Only the first timer is stopped; a later one fires, and does nothing.
func (w *watch) stop() {
	w.stopped.Store(true)
	w.first.Stop()
	w.cancel(nil)
}

func (w *watch) tick() {
	if w.stopped.Load() {
		return
	}
	now := w.Clock.Now()
	overdue := !now.Before(w.deadline)
	if overdue {
		w.cancel(context.DeadlineExceeded)
	}
	if w.token != 0 || !overdue {
		w.arm(now)
	}
	if w.token != 0 {
		w.renew()
	}
}

// renew shares nothing with the handler's job but the record. If it fails, the next tick tries again.
func (w *watch) renew() {
	ctx := context.WithoutCancel(w.ctx)
	for range 3 {
		value, revision, err := w.Store.Load(ctx, w.key)
		if err != nil || revision == 0 {
			return
		}
		rec, err := decodeRecord(value)
		c := rec.call(w.run)
		if err != nil || c == nil || c.Claim != w.token || w.stopped.Load() {
			return
		}
		now := w.Clock.Now()
		c.Until = events.At(now).Add(w.ClaimTTL)
		if _, err := w.Store.Swap(ctx, w.key, rec.encode(), revision, now); !errors.Is(err, ErrConflict) {
			return
		}
	}
}
