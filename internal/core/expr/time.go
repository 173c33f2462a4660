package expr

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines that have no zone files

	"github.com/sagajet/sagajet/internal/text/duration"
)

const (
	// The first and the last second of the years 1 to 9999.
	minUnixSeconds, maxUnixSeconds = -62135596800, 253402300799
	// unknownZoneCost is charged for a search that finds no zone, since that is not cached.
	unknownZoneCost = 2000
)

func toTimestamp(r *run, args []*Value) (*Value, error) {
	if !r.firstRules() {
		switch args[0].kind {
		case kindNumber:
			return r.fromUnix(args[0])
		case kindTimestamp:
			return args[0], nil
		}
	}
	text, err := r.texts(args)
	if err != nil {
		return nil, err
	}
	t, err := time.Parse(time.RFC3339Nano, text[0])
	if err != nil {
		return nil, errors.New("the string is not an RFC 3339 time such as 2030-01-31T12:00:00Z")
	}
	return TimeValue(t), nil
}

func (r *run) fromUnix(v *Value) (*Value, error) {
	n, err := r.number(v)
	if err != nil {
		return nil, err
	}
	seconds := floorOf(n.rat)
	if !seconds.IsInt64() || seconds.Int64() < minUnixSeconds || seconds.Int64() > maxUnixSeconds {
		return nil, errors.New("that many seconds are outside the years 1 to 9999; divide milliseconds by 1000")
	}
	fraction := new(big.Rat).Sub(n.rat, new(big.Rat).SetInt(seconds))
	nanos := floorOf(fraction.Mul(fraction, big.NewRat(int64(time.Second), 1)))
	return TimeValue(time.Unix(seconds.Int64(), nanos.Int64())), r.spend(2 * numberCost)
}

func toDuration(r *run, args []*Value) (*Value, error) {
	if args[0].kind == kindDuration && !r.firstRules() {
		return args[0], nil
	}
	text, err := r.texts(args)
	if err != nil {
		return nil, err
	}
	if err := r.spend(len(text[0])); err != nil {
		return nil, err
	}
	if length, negative := strings.CutPrefix(text[0], "-"); negative && !r.firstRules() {
		d, err := duration.Parse(length)
		return durationValue(-d), err
	}
	d, err := duration.Parse(text[0])
	return durationValue(d), err
}

// timeParts count as CEL does: the month, and the days of the month, the week and the year, begin at 0.
var timeParts = map[string]func(time.Time) int{
	"getFullYear":     time.Time.Year,
	"getMonth":        func(t time.Time) int { return int(t.Month()) - 1 },
	"getDate":         time.Time.Day,
	"getDayOfMonth":   func(t time.Time) int { return t.Day() - 1 },
	"getDayOfWeek":    func(t time.Time) int { return int(t.Weekday()) },
	"getDayOfYear":    func(t time.Time) int { return t.YearDay() - 1 },
	"getHours":        time.Time.Hour,
	"getMinutes":      time.Time.Minute,
	"getSeconds":      time.Time.Second,
	"getMilliseconds": func(t time.Time) int { return t.Nanosecond() / int(time.Millisecond) },
}

var durationParts = map[string]func(time.Duration) time.Duration{
	"getHours":        func(d time.Duration) time.Duration { return d / time.Hour },
	"getMinutes":      func(d time.Duration) time.Duration { return d / time.Minute },
	"getSeconds":      func(d time.Duration) time.Duration { return d / time.Second },
	"getMilliseconds": func(d time.Duration) time.Duration { return d % time.Second / time.Millisecond },
}

func timeFunctions() map[string]function {
	table := map[string]function{}
	for name, part := range timeParts {
		table[name] = function{"now." + name + `("Europe/Berlin")`, 1, 2, func(r *run, args []*Value) (*Value, error) {
			if args[0].kind == kindDuration && len(args) == 1 && durationParts[name] != nil {
				return r.whole(big.NewInt(int64(durationParts[name](args[0].duration()))))
			}
			if args[0].kind != kindTimestamp {
				return nil, fmt.Errorf("a timestamp is needed, not a %s; timestamp(x) converts", args[0].kind)
			}
			zone, err := r.zone(args[1:])
			if err != nil {
				return nil, err
			}
			return intValue(part(args[0].time().In(zone))), r.spend(numberCost)
		}}
	}
	return table
}

// zone reads an argument that may be left out, and then means UTC.
func (r *run) zone(args []*Value) (*time.Location, error) {
	name, err := r.texts(args)
	if len(args) == 0 || err != nil {
		return time.UTC, err
	}
	zone, err := location(name[0])
	if err != nil {
		return nil, errors.Join(r.spend(unknownZoneCost), err)
	}
	return zone, r.spend(10)
}

var (
	zoneOffset = regexp.MustCompile(`^([-+]?)([01]?\d|2[0-3]):([0-5]\d)$`)
	// zoneName leaves out the files that only some machines have, such as localtime and right/UTC.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,30}(/[A-Z][\w+-]{0,30}){0,2}$`)
	zones    sync.Map
)

// location finds a zone by its IANA name or its offset.
func location(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	var zone *time.Location
	if m := zoneOffset.FindStringSubmatch(name); m != nil {
		hours, _ := strconv.Atoi(m[1] + m[2])
		minutes, _ := strconv.Atoi(m[1] + m[3])
		zone = time.FixedZone(name, hours*3600+minutes*60)
	} else if zoneName.MatchString(name) && name != "Local" {
		zone, _ = time.LoadLocation(name) // its error may name this machine's files, and would go into a history
	}
	if zone == nil {
		return nil, fmt.Errorf("there is no time zone %.64q", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
