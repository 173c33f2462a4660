package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/sagajet/sagajet/internal/core/schedule"
	"github.com/sagajet/sagajet/saga"
)

// Schedule is a trigger whose events are the ticks of a clock.
type Schedule struct {
	Trigger
	Times *schedule.Times
	// MakeUp is how many missed ticks start a saga.
	MakeUp int
	// Identity stays the same through versions that leave the times as they are.
	Identity string
}

func (c *compiler) schedule(t saga.Trigger) {
	s := &Schedule{Trigger: Trigger{Source: t, ID: c.text(t.ID), When: c.text(t.When), With: c.template(t.With)}}
	if t.ID == "" {
		s.ID = c.text(c.plan.Name + "-${event.id}")
	}
	s.MakeUp = map[saga.Missed]int{"": 1, saga.MissedLatest: 1, saga.MissedAll: schedule.MostMadeUp}[t.Missed]
	zone, err := schedule.Zone(t.Zone)
	if err == nil {
		s.Times, err = schedule.Parse(t.Cron, zone)
	}
	c.err = errors.Join(c.err, err)
	alike := 0
	for _, earlier := range c.plan.Schedules {
		if timesOf(earlier.Source) == timesOf(t) {
			alike++
		}
	}
	sum := sha256.Sum256(fmt.Append(nil, timesOf(t), alike))
	s.Identity = hex.EncodeToString(sum[:8])
	c.plan.Schedules = append(c.plan.Schedules, s)
}

func timesOf(t saga.Trigger) string {
	return strings.Join(strings.Fields(t.Cron), " ") + " in " + t.Zone + " "
}
