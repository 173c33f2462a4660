// Package vtime runs callbacks and blocking tasks in virtual time, one at a time and always in the same order.
package vtime

import (
	"iter"
	"time"
)

// Loop is a clock with a queue of things to do. It is not safe for concurrent use.
type Loop struct {
	epoch   time.Time
	elapsed time.Duration
	serial  uint64
	queue   []event

	running   *task
	all, idle []*task
	closed    bool
}

type event struct {
	at     time.Duration
	serial uint64
	call   func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || (e.at == other.at && e.serial < other.serial)
}

// New returns a loop whose clock stands at epoch. Its caller closes it.
func New(epoch time.Time) *Loop { return &Loop{epoch: epoch} }

// Now returns the virtual time.
func (l *Loop) Now() time.Time { return l.epoch.Add(l.elapsed) }

// Elapsed returns the time since the epoch.
func (l *Loop) Elapsed() time.Duration { return l.elapsed }

// After calls f, which must not block, once d has passed.
func (l *Loop) After(d time.Duration, f func()) {
	// The heap is written out because container/heap would allocate for each event.
	l.serial++
	e, i := event{l.elapsed + max(d, 0), l.serial, f}, len(l.queue)
	l.queue = append(l.queue, e)
	for ; i > 0 && e.before(&l.queue[(i-1)/2]); i = (i - 1) / 2 {
		l.queue[i] = l.queue[(i-1)/2]
	}
	l.queue[i] = e
}

// Step makes the next call, and reports false if there is none.
func (l *Loop) Step() bool {
	n := len(l.queue) - 1
	if n < 0 {
		return false
	}
	next, last, i := l.queue[0], l.queue[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && l.queue[child+1].before(&l.queue[child]) {
			child++
		}
		if !l.queue[child].before(&last) {
			break
		}
		l.queue[i] = l.queue[child]
	}
	l.queue[i] = last
	l.queue[n] = event{}
	l.queue, l.elapsed = l.queue[:n], next.at
	next.call()
	return true
}

// Timer is a call that can be taken back.
type Timer struct{ over bool }

// Stop reports whether it prevented the call.
func (t *Timer) Stop() bool {
	prevented := !t.over
	t.over = true
	return prevented
}

// GoAfter starts f as a task once d has passed.
func (l *Loop) GoAfter(d time.Duration, f func()) *Timer {
	t := new(Timer)
	l.After(d, func() {
		if t.Stop() {
			l.Go(f)
		}
	})
	return t
}

// task is a coroutine. It is used again, with the stack that it has grown.
type task struct {
	work         func()
	yield        func(struct{}) bool
	resume, stop func()
}

// Go runs f, which may Sleep, until it first does so or returns.
func (l *Loop) Go(f func()) {
	if len(l.idle) == 0 {
		l.idle = append(l.idle, l.newTask())
	}
	t := l.idle[len(l.idle)-1]
	l.idle, t.work = l.idle[:len(l.idle)-1], f
	t.resume()
}

func (l *Loop) newTask() *task {
	t := new(task)
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		for t.yield = yield; ; {
			t.work()
			if l.idle = append(l.idle, t); !yield(struct{}{}) {
				return
			}
		}
	})
	t.stop, t.resume = stop, func() {
		outer := l.running
		l.running = t
		next()
		l.running = outer
	}
	l.all = append(l.all, t)
	return t
}

// Sleep blocks the task that calls it.
func (l *Loop) Sleep(d time.Duration) {
	if t := l.running; !l.closed {
		l.After(d, t.resume)
		t.yield(struct{}{})
	}
}

// Close lets the tasks that are asleep run to their ends, with no more time passing.
func (l *Loop) Close() {
	l.closed = true
	for _, t := range l.all {
		t.stop()
	}
}
