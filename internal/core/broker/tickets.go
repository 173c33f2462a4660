package broker

import (
	"maps"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/events"
)

const (
	// burstMillis is how much of a rate may be sent at once. It is well under a second, so that commands which bunch up
	// on their way still arrive within a provider's burst.
	burstMillis = 200
	// leastTickMillis keeps a high rate from filling the journal with ticks.
	leastTickMillis = 20
)

// service is the tickets for one service.
type service struct {
	name string
	// queues holds the tickets that wait, by action and then compensations apart.
	queues map[queueName][]*Entry
	// out counts the granted tickets by target.
	out map[string]*outstanding
}

type queueName struct {
	action  string
	undoing bool
}

// outstanding counts granted tickets. One that is not used yet keeps its share of the rate set aside, so that grants
// which pile up at a coordinator that is down cannot make a burst when it returns.
type outstanding struct{ inFlight, unused int64 }

// bucket is what a rate has left at a time. One command costs its limit's PerMillis, and each millisecond brings Count.
type bucket struct {
	Credit int64         `json:"credit"`
	At     events.Millis `json:"at"`
}

func (l Limit) mostCredit() int64 { return max(l.Count*burstMillis, l.PerMillis) }

// credit returns what a rate has left now.
func (t *Table) credit(l Limit) int64 {
	b := t.Buckets[l.Target]
	if b == nil {
		return l.mostCredit()
	}
	untilFull := (l.mostCredit()-b.Credit)/l.Count + 1
	return min(b.Credit+min(int64(t.Now-b.At), untilFull)*l.Count, l.mostCredit())
}

func (t *Table) setLimits(limits Limits) {
	if limits.Revision <= t.Limits.Revision {
		return
	}
	for _, old := range t.Limits.List {
		if !slices.ContainsFunc(limits.List, func(l Limit) bool { return l.Target == old.Target && l.Count > 0 && l.PerMillis == old.PerMillis }) {
			delete(t.Buckets, old.Target)
		}
	}
	t.Limits = limits
	t.serveAllTickets()
}

// limitsOn returns the limits of an action: its service's, and its own.
func (t *Table) limitsOn(action string) []Limit {
	name, _, _ := strings.Cut(action, ".")
	return slices.DeleteFunc(slices.Clone(t.Limits.List), func(l Limit) bool { return l.Target != name && l.Target != action })
}

func (t *Table) serviceOf(e *Entry) *service {
	name, _, _ := strings.Cut(e.Action, ".")
	if t.services[name] == nil {
		t.services[name] = &service{name: name, queues: map[queueName][]*Entry{}, out: map[string]*outstanding{}}
	}
	return t.services[name]
}

func (s *service) outTo(target string) *outstanding {
	if s.out[target] == nil {
		s.out[target] = new(outstanding)
	}
	return s.out[target]
}

func (s *service) count(e *Entry, inFlight, unused int64) {
	for _, target := range []string{s.name, e.Action} {
		out := s.outTo(target)
		out.inFlight, out.unused = out.inFlight+inFlight, out.unused+unused
	}
}

func (t *Table) addTicket(e *Entry) {
	s, name := t.serviceOf(e), queueName{e.Action, e.Undoing}
	if e.Granted {
		s.count(e, 1, int64(rank(!e.Used)))
	} else {
		s.queues[name] = append(s.queues[name], e)
	}
}

func (s *service) dequeue(e *Entry) {
	name := queueName{e.Action, e.Undoing}
	s.queues[name] = without(s.queues[name], e)
	if len(s.queues[name]) == 0 {
		delete(s.queues, name)
	}
}

// use charges a ticket to its rates, at the time when its command is known to have been sent.
func (t *Table) use(e *Entry) {
	if !e.Granted || e.Used {
		return
	}
	e.Used = true
	t.serviceOf(e).count(e, 0, -1)
	for _, l := range t.limitsOn(e.Action) {
		if l.Count > 0 {
			t.Buckets[l.Target] = &bucket{t.credit(l) - l.PerMillis, t.Now}
		}
	}
	t.serveTickets(t.serviceOf(e))
}

func (t *Table) dropTicket(e *Entry) {
	s := t.serviceOf(e)
	if e.Granted {
		t.use(e) // its command may have been sent, and the drop have overtaken the word of that
		s.count(e, -1, 0)
	} else {
		s.dequeue(e)
	}
	t.serveTickets(s)
}

// wait returns how long the next command of an action must wait for its rates. It reports false if time alone does not help.
func (t *Table) wait(s *service, action string) (millis int64, timeHelps bool) {
	for _, l := range t.limitsOn(action) {
		out := s.outTo(l.Target)
		needed := (out.unused + 1) * l.PerMillis
		if (l.Concurrency > 0 && out.inFlight >= int64(l.Concurrency)) || (l.Count > 0 && needed > l.mostCredit()) {
			return 0, false
		}
		if l.Count > 0 {
			millis = max(millis, (needed-t.credit(l)+l.Count-1)/l.Count)
		}
	}
	return millis, true
}

// serveTickets grants what the limits allow: compensations first, and otherwise in order of arrival.
func (t *Table) serveTickets(s *service) {
	for {
		var next *Entry
		for name, queue := range s.queues {
			head := queue[0]
			earlier := next == nil || (head.Undoing && !next.Undoing) || (head.Undoing == next.Undoing && head.Order < next.Order)
			if millis, timeHelps := t.wait(s, name.action); earlier && timeHelps && millis == 0 {
				next = head
			}
		}
		if next == nil {
			return
		}
		s.dequeue(next)
		s.count(next, 1, 1)
		t.grant(next)
	}
}

func (t *Table) serveAllTickets() {
	for _, name := range slices.Sorted(maps.Keys(t.services)) {
		t.serveTickets(t.services[name])
	}
}

// nextToken returns when time alone will let one of a service's tickets go, or zero.
func (t *Table) nextToken(s *service) (due events.Millis) {
	for name := range s.queues {
		millis, timeHelps := t.wait(s, name.action)
		if at := t.Now + events.Millis(max(millis, leastTickMillis)); timeHelps && (due == 0 || at < due) {
			due = at
		}
	}
	return due
}
