package broker

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// forecast is a copy of the locks in which every saga that waits for nothing ends, and frees its keys. Whatever still
// waits then can never be granted.
type forecast struct {
	*Table
	// waits counts, by instance, the claims that a saga and its descendants wait for.
	waits map[string]int
}

// breakCircles fails one claim of each circle of sagas that wait for each other.
func (t *Table) breakCircles() {
	if t.CircleCheck == 0 || t.Now < t.CircleCheck {
		return
	}
	f := t.newForecast()
	for circle := f.circle(); circle != nil; circle = f.circle() {
		// The latest to come, among those that are going forward if any is.
		victim := slices.MaxFunc(circle, func(a, b *Entry) int {
			return cmp.Or(rank(!a.Undoing)-rank(!b.Undoing), cmp.Compare(a.Order, b.Order))
		})
		if e := t.find(victim.Instance, victim.ID); !e.Granted {
			t.replies = append(t.replies, Reply{e.Saga, e.Instance, e.ID, f.describeCircle(circle, victim)})
			t.drop(e)
		}
		f.drop(victim)
		f.run(f.noLongerWaits(victim))
	}
	t.CircleCheck = 0
}

func rank(first bool) int {
	if first {
		return 1
	}
	return 0
}

func (e *Entry) family() []string { return append(slices.Clip(e.Ancestors), e.Instance) }

func (t *Table) newForecast() *forecast {
	f := &forecast{Table: NewTable(), waits: map[string]int{}}
	entries := slices.DeleteFunc(t.Entries(), func(e *Entry) bool { return e.Action != "" })
	for _, e := range entries {
		for _, instance := range e.family() {
			f.waits[instance] += rank(!e.Granted)
		}
	}
	// A circle needs a saga that holds or is queued for one key, and waits for another.
	if !slices.ContainsFunc(entries, func(e *Entry) bool { return f.waits[e.Instance] > rank(!e.Granted) }) {
		return f
	}
	var free []string
	for _, e := range entries {
		own := *e
		own.Lenders = slices.Clone(e.Lenders)
		f.add(&own)
		if f.waits[e.Instance] == 0 {
			free = append(free, e.Instance)
		}
	}
	f.run(free)
	return f
}

// noLongerWaits returns the sagas that wait for nothing once a claim is granted or failed.
func (f *forecast) noLongerWaits(e *Entry) (free []string) {
	for _, instance := range slices.Backward(e.family()) {
		f.waits[instance]--
		if f.waits[instance] == 0 {
			free = append(free, instance)
		}
	}
	return free
}

// run ends the sagas that are free, and those that this frees in turn.
func (f *forecast) run(free []string) {
	for {
		for _, granted := range f.replies {
			free = append(free, f.noLongerWaits(f.find(granted.Instance, granted.ID))...)
		}
		f.replies = nil
		if len(free) == 0 {
			return
		}
		f.unlock(free[0], math.MaxInt)
		free = free[1:]
	}
}

// circle returns waiting claims of which each waits for the next, and the last for the first. It returns nil if none waits.
func (f *forecast) circle() []*Entry {
	waiting := slices.DeleteFunc(f.Entries(), func(e *Entry) bool { return e.Granted })
	if len(waiting) == 0 {
		return nil
	}
	var path []*Entry
	for e := waiting[0]; ; {
		if seen := slices.Index(path, e); seen >= 0 {
			return path[seen:]
		}
		path = append(path, e)
		e = f.blocker(e)
		if holder := e.Instance; e.Granted {
			e = waiting[slices.IndexFunc(waiting, func(w *Entry) bool { return slices.Contains(w.family(), holder) })]
		}
	}
}

func (f *forecast) describeCircle(circle []*Entry, victim *Entry) string {
	const mostNamed = 6
	at := slices.Index(circle, victim)
	var waits []string
	for _, e := range slices.Concat(circle[at:], circle[:at])[:min(len(circle), mostNamed)] {
		blocked := slices.IndexFunc(e.Keys, func(key Key) bool { return f.locks[key.Name].blocker(e) != nil })
		waits = append(waits, fmt.Sprintf("%.100q waits for %.100q", e.Saga, e.Keys[blocked].Name))
	}
	return "sagas wait for each other in a circle: " + strings.Join(waits, ", ")
}
