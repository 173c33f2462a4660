// Package schedule says when a cron trigger ticks.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container often has no zones of its own

	cron "github.com/netresearch/go-cron"

	"github.com/sagajet/sagajet/internal/text/duration"
)

// MostMadeUp bounds the missed ticks that are made up at once.
const MostMadeUp = 1000

// A day of the month and one of the week are alternatives, as in Unix cron.
var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
	cron.DowOrDom | cron.DomL | cron.DomW | cron.DowNth | cron.DowLast)

// Times is a schedule's ticks. It has either fields, which are read on the zone's clock, or an interval.
type Times struct {
	fields *cron.SpecSchedule
	zone   *time.Location
	every  time.Duration
}

// Zone finds a time zone by its IANA name. Empty means UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local || name == "localtime" {
		return nil, fmt.Errorf("the time zone %.60q is unknown", name)
	}
	return zone, nil
}

// Parse reads five fields, six with seconds first, a word such as "@daily", or "@every" and a duration.
func Parse(text string, zone *time.Location) (*Times, error) {
	const maxBytes = 500
	text = strings.Join(strings.Fields(text), " ")
	if length, ok := strings.CutPrefix(text, "@every "); ok {
		every, err := duration.Parse(length)
		if err == nil && (every < time.Second || every%time.Second != 0) {
			err = errors.New("the interval must be whole seconds, and at least 1s")
		}
		return &Times{zone: zone, every: every}, err
	}
	switch {
	case len(text) > maxBytes:
		return nil, fmt.Errorf("it has more than %d bytes", maxBytes)
	case strings.Contains(text, "TZ="):
		return nil, errors.New("a time zone goes in the key zone")
	}
	parsed, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	fields, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("it names no times")
	}
	fields.Location, fields.MaxSearchYears = time.UTC, 50 // a fifth Monday in February comes every 28 years, or 40
	if fields.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("it never fires: no month has such a day")
	}
	return &Times{fields: fields, zone: zone}, nil
}

// Next returns the first tick after a time, in UTC. An interval is counted from 1970, so a restart does not shift it.
//
// When clocks change, a schedule for some hours ticks once: at the change for a time that is skipped, and at the first of
// two that are alike. One for all hours follows the clock, and so keeps its pace.
func (t *Times) Next(after time.Time) time.Time {
	if t.fields == nil {
		every := int64(t.every / time.Second)
		return time.Unix((after.Unix()/every+1)*every, 0).UTC()
	}
	const allHours = 1<<24 - 1
	once := t.fields.Hour&allHours != allHours
	for within := after; ; {
		began, ends := within.In(t.zone).ZoneBounds()
		if !ends.IsZero() && !ends.After(within) {
			ends = within.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early
		}
		offset := t.offset(within)
		tick := t.fields.Next(after.UTC().Add(offset)).Add(-offset)
		switch {
		case !ends.IsZero() && !tick.Before(ends):
			if skipped := t.offset(ends) - offset; once && tick.Before(ends.Add(skipped)) {
				return ends.UTC()
			}
			within, after = ends, ends.Add(-time.Nanosecond)
		case once && !began.IsZero() && tick.Before(began.Add(t.offset(began.Add(-time.Second))-offset)):
			after = tick // the clock showed this time before it was set back
		default:
			return tick.UTC()
		}
	}
}

func (t *Times) offset(at time.Time) time.Duration {
	_, seconds := at.In(t.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Skipped is a run of ticks that start no saga.
type Skipped struct {
	Count       int
	First, Last time.Time
}

// Due returns the ticks after a time, up to now. Of those before missedBefore, all but the latest makeUp are skipped.
func (t *Times) Due(after, now, missedBefore time.Time, makeUp int) (ticks []time.Time, skipped Skipped) {
	for tick := t.Next(after); !tick.After(now); tick = t.Next(tick) {
		ticks = append(ticks, tick)
		if tick.Before(missedBefore) && len(ticks) > makeUp {
			if skipped.Count == 0 {
				skipped.First = ticks[0]
			}
			skipped.Count, skipped.Last, ticks = skipped.Count+1, ticks[0], ticks[1:]
		}
	}
	return ticks, skipped
}
