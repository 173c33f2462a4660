package broker

import (
	"slices"
	"time"
)

// lock is one key's holders and waiters.
//
// Sagas wait for a key in lines. Those whose ancestor holds it are in that ancestor's line, and borrow it one at a time.
// All others are in the common line, whose name is "", and share the key's permits.
type lock struct {
	name           string
	holders, queue []*Entry
	// descendants counts the waiters that have ancestors.
	descendants int
}

func (e *Entry) keyIndex(l *lock) int {
	return slices.IndexFunc(e.Keys, func(k Key) bool { return k.Name == l.name })
}

// holder returns a granted claim of an instance, or nil.
func (l *lock) holder(instance string) *Entry {
	if i := slices.IndexFunc(l.holders, func(e *Entry) bool { return e.Instance == instance }); i >= 0 {
		return l.holders[i]
	}
	return nil
}

// lineOf returns the instance of a waiter's nearest ancestor that holds the key, or "".
func (l *lock) lineOf(e *Entry) string {
	for _, ancestor := range slices.Backward(e.Ancestors) {
		if l.holder(ancestor) != nil {
			return ancestor
		}
	}
	return ""
}

// blocker returns a holder that leaves a waiter no room, or else the first waiter before it in its line, or else nil.
func (l *lock) blocker(e *Entry) *Entry {
	if l.holder(e.Instance) != nil {
		return nil
	}
	line, room := l.lineOf(e), e.Keys[e.keyIndex(l)].Permits
	if line != "" {
		room = 1
	}
	var first *Entry
	inLine := map[string]bool{}
	for _, holder := range l.holders {
		if i := holder.keyIndex(l); holder.Lenders[i] == line {
			inLine[holder.Instance], room = true, min(room, holder.Keys[i].Permits)
			if first == nil {
				first = holder
			}
		}
	}
	if len(inLine) >= room {
		return first
	}
	for _, earlier := range l.queue {
		if earlier == e {
			break
		}
		if earlier.Instance != e.Instance && l.holder(earlier.Instance) == nil && l.lineOf(earlier) == line {
			return earlier
		}
	}
	return nil
}

// blocker returns what a waiter waits for, or nil if it can have all its keys.
func (t *Table) blocker(e *Entry) *Entry {
	for _, key := range e.Keys {
		if other := t.locks[key.Name].blocker(e); other != nil {
			return other
		}
	}
	return nil
}

func (t *Table) addToLocks(e *Entry) {
	for _, key := range e.Keys {
		l := t.locks[key.Name]
		if l == nil {
			l = &lock{name: key.Name}
			t.locks[key.Name] = l
		}
		if e.Granted {
			l.holders = append(l.holders, e)
		} else {
			l.queue, l.descendants = append(l.queue, e), l.descendants+min(len(e.Ancestors), 1)
		}
	}
}

func (l *lock) dequeue(e *Entry) {
	l.queue, l.descendants = without(l.queue, e), l.descendants-min(len(e.Ancestors), 1)
}

func (t *Table) removeFromLocks(e *Entry) {
	for i, key := range e.Keys {
		l := t.locks[key.Name]
		if e.Granted {
			l.holders = without(l.holders, e)
			l.passOn(e.Instance, e.Lenders[i])
		} else {
			l.dequeue(e)
		}
		if len(l.holders)+len(l.queue) == 0 {
			delete(t.locks, key.Name)
		}
	}
}

// passOn leaves a key with its borrower when the lender no longer holds it.
func (l *lock) passOn(lender, lendersLender string) {
	if l.holder(lender) != nil {
		return
	}
	for _, holder := range l.holders {
		if i := holder.keyIndex(l); holder.Lenders[i] == lender {
			holder.Lenders[i] = lendersLender
		}
	}
}

func (t *Table) askForKeys(e *Entry) {
	if t.blocker(e) == nil {
		t.serveKeys(t.grantKeys(e))
	} else {
		t.checkForCirclesSoon()
	}
}

// grantKeys returns the keys whose waiters may now be able to go: its own, and those that its saga waits for.
func (t *Table) grantKeys(e *Entry) (affected []Key) {
	for _, key := range e.Keys {
		l := t.locks[key.Name]
		lender := l.lineOf(e)
		if own := l.holder(e.Instance); own != nil {
			lender = own.Lenders[own.keyIndex(l)]
		}
		l.dequeue(e)
		l.holders, e.Lenders = append(l.holders, e), append(e.Lenders, lender)
	}
	t.grant(e)
	affected = slices.Clone(e.Keys)
	for _, other := range t.bySaga[e.Instance] {
		if !other.Granted && other.Action == "" && t.blocker(other) == nil {
			affected = append(affected, t.grantKeys(other)...)
		} else if !other.Granted {
			affected = append(affected, other.Keys...)
		}
	}
	return affected
}

// serveKeys grants whatever can be granted after a change to some keys.
func (t *Table) serveKeys(keys []Key) {
	for pending := slices.Clone(keys); len(pending) > 0; pending = pending[1:] {
		l := t.locks[pending[0].Name]
		if l == nil || len(l.queue) == 0 {
			continue
		}
		t.checkForCirclesSoon()
		if next := t.nextToGo(l); next != nil {
			pending = append(pending, t.grantKeys(next)...)
		}
	}
}

// nextToGo returns the first waiter for a key that can have all its keys, or nil.
func (t *Table) nextToGo(l *lock) *Entry {
	commonLineWaits := false
	for _, e := range l.queue {
		if commonLineWaits && l.descendants == 0 {
			break // only a borrower, or a saga with several claims, could go now, and grantKeys sees to those
		}
		if t.blocker(e) == nil {
			return e
		}
		commonLineWaits = commonLineWaits || (len(t.bySaga[e.Instance]) == 1 && l.lineOf(e) == "")
	}
	return nil
}

// unlock takes all of a saga's claims out before any waiter is served, so that none of them is granted in passing.
func (t *Table) unlock(instance string, upTo int) {
	var freed []Key
	for _, e := range slices.Clone(t.bySaga[instance]) {
		if e.Action == "" && e.ID <= upTo {
			t.forget(e)
			t.removeFromLocks(e)
			freed = append(freed, e.Keys...)
		}
	}
	t.serveKeys(freed)
}

func (t *Table) checkForCirclesSoon() {
	if t.CircleCheck == 0 {
		t.CircleCheck = t.Now.Add(time.Second)
	}
}
