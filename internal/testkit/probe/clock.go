package probe

import (
	"slices"
	"sync"
	"time"

	"github.com/sagajet/sagajet/internal/core/guard"
)

// Clock is a guard.Clock that moves only when it is told to.
type Clock struct {
	mu     sync.Mutex
	now    time.Time
	timers []*timer
}

type timer struct {
	clock *Clock
	due   time.Time
	call  func()
}

// NewClock returns a clock that stands at now.
func NewClock(now time.Time) *Clock { return &Clock{now: now} }

// Now implements guard.Clock.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// AfterFunc implements guard.Clock.
func (c *Clock) AfterFunc(d time.Duration, f func()) guard.Timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &timer{c, c.now.Add(d), f}
	c.timers = append(c.timers, t)
	return t
}

func (t *timer) Stop() bool {
	c := t.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.timers)
	c.timers = slices.DeleteFunc(c.timers, func(other *timer) bool { return other == t })
	return len(c.timers) < before
}

// Advance moves the clock, and makes the calls that fall due on the way.
func (c *Clock) Advance(d time.Duration) {
	end := c.Now().Add(d)
	for t := c.next(end); t != nil; t = c.next(end) {
		t.call()
	}
}

func (c *Clock) next(end time.Time) *timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.SortStableFunc(c.timers, func(a, b *timer) int { return a.due.Compare(b.due) })
	if len(c.timers) == 0 || c.timers[0].due.After(end) {
		c.now = end
		return nil
	}
	t := c.timers[0]
	c.now, c.timers = t.due, c.timers[1:]
	return t
}

// Skip moves the clock and drops its timers, as if the process that set them had died or frozen.
func (c *Clock) Skip(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now, c.timers = c.now.Add(d), nil
}
