package jet

import (
	"sync"
	"time"
)

const clockRefresh = 30 * time.Second

// clock is a server timestamp plus the monotonic time since it arrived. It runs slightly behind the server.
type clock struct {
	mu        sync.Mutex
	server    time.Time
	arrived   time.Time
	refreshed time.Time
}

func (c *clock) observe(server, asked time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	arrived := time.Now()
	c.refreshed = arrived
	// An answer that was slow to arrive is a worse reading than the one we have, unless the two disagree outright.
	ahead := c.server.Add(arrived.Sub(c.arrived)).Sub(server)
	if c.server.IsZero() || ahead < 0 || ahead > arrived.Sub(asked) {
		c.server, c.arrived = server, arrived
	}
}

// read reports stale to one caller in each refresh period.
func (c *clock) read() (now time.Time, stale bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	local := time.Now()
	if stale = local.Sub(c.refreshed) > clockRefresh; stale {
		c.refreshed = local
	}
	return c.server.Add(local.Sub(c.arrived)), stale
}
