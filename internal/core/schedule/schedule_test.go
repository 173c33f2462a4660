package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, text, zoneName string) *Times {
	t.Helper()
	zone, err := Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	times, err := Parse(text, zone)
	if err != nil {
		t.Fatal(err)
	}
	return times
}

func at(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func TestTicks(t *testing.T) {
	for _, c := range []struct{ cron, zone, after, want string }{
		{"30 2 * * *", "Europe/Berlin", "2031-03-29T00:00:00Z", "2031-03-29T02:30:00+01:00 2031-03-30T03:00:00+02:00 2031-03-31T02:30:00+02:00"},
		{"30 2 * * *", "Europe/Berlin", "2031-10-25T12:00:00Z", "2031-10-26T02:30:00+02:00 2031-10-27T02:30:00+01:00"},
		{"30 2 * * *", "Europe/Berlin", "2031-10-26T02:10:00+01:00", "2031-10-27T02:30:00+01:00"},
		{"30 * * * *", "Europe/Berlin", "2031-10-26T02:00:00+02:00", "2031-10-26T02:30:00+02:00 2031-10-26T02:30:00+01:00 2031-10-26T03:30:00+01:00"},
		{"30 * * * *", "Europe/Berlin", "2031-03-30T01:00:00+01:00", "2031-03-30T01:30:00+01:00 2031-03-30T03:30:00+02:00"},
		{"0 2,3 * * *", "Europe/Berlin", "2031-03-30T00:00:00Z", "2031-03-30T03:00:00+02:00 2031-03-31T02:00:00+02:00"},
		{"@daily", "America/Santiago", "2025-09-06T12:00:00Z", "2025-09-07T01:00:00-03:00 2025-09-08T00:00:00-03:00"},
		{"0 12 * * *", "Europe/Berlin", "2040-12-30T12:00:00Z", "2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		{"*/20 * * * * *", "", "2031-01-01T00:00:20.5Z", "2031-01-01T00:00:40Z 2031-01-01T00:01:00Z"},
		{"0 0 13 * FRI", "", "2031-01-09T00:00:00Z", "2031-01-10T00:00:00Z 2031-01-13T00:00:00Z"},
		{"0  0 L * *", "", "2032-02-01T00:00:00Z", "2032-02-29T00:00:00Z 2032-03-31T00:00:00Z"},
		{"0 0 * * MON#2", "", "2031-01-01T00:00:00Z", "2031-01-13T00:00:00Z 2031-02-10T00:00:00Z"},
		{"0 0 * * 7", "", "2031-01-01T00:00:00Z", "2031-01-05T00:00:00Z"},
		{"0 0 29 2 *", "", "2097-01-01T00:00:00Z", "2104-02-29T00:00:00Z"},
		{"@every 5m", "", "2031-01-01T00:03:00Z", "2031-01-01T00:05:00Z 2031-01-01T00:10:00Z"},
	} {
		times, tick := parse(t, c.cron, c.zone), at(c.after)
		for want := range strings.FieldsSeq(c.want) {
			if tick = times.Next(tick); !tick.Equal(at(want)) {
				t.Errorf("%q in %q after %s: got %s, want %s", c.cron, c.zone, c.after, tick, want)
			}
		}
	}
}

func TestADailyTickComesOnceEachDayInEveryKindOfZone(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "Europe/Dublin", "America/New_York", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca"} {
		for _, cron := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "30 2 * * *", "0 3 * * *"} {
			times := parse(t, cron, zone)
			tick := times.Next(at("2035-01-01T00:00:00Z"))
			for range 7 * 365 {
				next := times.Next(tick)
				if days := (next.In(times.zone).Weekday() - tick.In(times.zone).Weekday() + 7) % 7; days != 1 {
					t.Fatalf("%q in %s: %s is followed by %s", cron, zone, tick, next)
				}
				tick = next
			}
		}
	}
}

func TestSchedulesThatCannotWorkAreRefused(t *testing.T) {
	for _, text := range []string{"", "* * * *", "61 * * * *", "0 0 31 4 *", "*/0 * * * *", "@every 500ms", "@every", "@reboot", "@triggered", "TZ=UTC 0 0 * * *", "@EVERY 1s"} {
		if _, err := Parse(text, time.UTC); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
	for _, name := range []string{"Local", "Berlin", "../etc/passwd"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("the zone %q was taken", name)
		}
	}
}

func TestOnlyTheLatestMissedTicksAreMadeUp(t *testing.T) {
	second := func(n int64) time.Time { return time.Unix(n, 0).UTC() }
	for makeUp, want := range map[int]struct {
		ticks   []time.Time
		skipped Skipped
	}{
		0: {[]time.Time{second(5), second(6)}, Skipped{4, second(1), second(4)}},
		1: {[]time.Time{second(4), second(5), second(6)}, Skipped{3, second(1), second(3)}},
		9: {[]time.Time{second(1), second(2), second(3), second(4), second(5), second(6)}, Skipped{}},
	} {
		if ticks, skipped := parse(t, "@every 1s", "").Due(second(0), second(6), second(5), makeUp); !slices.Equal(ticks, want.ticks) || skipped != want.skipped {
			t.Errorf("making up %d gives %v and %+v", makeUp, ticks, skipped)
		}
	}
}
