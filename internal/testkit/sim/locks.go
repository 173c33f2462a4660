package sim

import (
	"slices"

	"github.com/sagajet/sagajet/internal/core/broker"
)

// enqueue lists a claim under each of its keys, in order of arrival.
func (w *world) enqueue(c *claim) {
	for _, key := range c.Keys {
		w.queues[key.Name] = append(w.queues[key.Name], c)
	}
	if c.Action != "" {
		w.tickets = append(w.tickets, c)
	}
}

// checkGrant holds a grant of keys to exclusion and to the order of arrival.
func (w *world) checkGrant(c *claim) {
	w.reachIf(len(c.Keys) > 1, "locks: several keys are granted at once")
	for _, key := range c.Keys {
		w.checkExclusion(c, key)
		if key.Permits == 1 { // or else two grants may pass each other on their way
			w.noteOvertaken(c, key)
		}
	}
}

// checkExclusion counts a saga and its descendants as one holder. They borrow a key one at a time.
func (w *world) checkExclusion(c *claim, key broker.Key) {
	var holders []*trial
	for _, other := range w.queues[key.Name] {
		w.reachIf(other != c && other.t == c.t && other.held(), "locks: a saga takes again what it holds")
		if other.held() && !slices.Contains(holders, other.t) {
			holders = append(holders, other.t)
		}
	}
	families := 0
	for _, holder := range holders {
		if !slices.ContainsFunc(holders, holder.descendsFrom) {
			families++
		}
		if key.Permits == 1 && holder != c.t && !holder.descendsFrom(c.t) && !c.t.descendsFrom(holder) {
			w.violate("exclusion", "%s was granted %s, which %s holds", c.Saga, key.Name, holder.id)
		}
	}
	if families > key.Permits {
		w.violate("exclusion", "%s has %d holders, and %d permits", key.Name, families, key.Permits)
	}
	w.reachIf(families < len(holders), "locks: a descendant borrows a key")
	w.reachIf(families > 1 && families == key.Permits, "locks: all of a key's permits are out")
}

// noteOvertaken marks the earlier claims that still wait. That is wrong unless they turn out to have been in a deadlock.
func (w *world) noteOvertaken(c *claim, key broker.Key) {
	queue := w.queues[key.Name]
	if slices.ContainsFunc(queue, func(other *claim) bool { return other != c && (other.t == c.t || c.t.descendsFrom(other.t)) }) {
		return // it may hold or borrow the key, and then does not queue
	}
	for _, earlier := range queue[:slices.Index(queue, c)] {
		w.reachIf(earlier.released > c.asked, "locks: a waiter is served in its turn")
		if earlier.granted == 0 && earlier.released == 0 {
			earlier.overtakenBy = c
		}
	}
}
