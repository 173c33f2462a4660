package sim

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/core/retention"
)

// expire is a world's last part, once its sagas have settled and been audited. The retention passes, the server
// crashes and brings deleted keys back, and clients ask again for sagas that are long gone. None of those may act again,
// and none that must be kept may be lost.
func (w *world) expire() {
	for _, c := range slices.Clone(w.coordinators) {
		c.deposed = true
		c.die()
	}
	w.runFor(time.Minute)
	w.journal.start, w.over = w.journal.last+1, true
	for _, t := range w.sagas {
		// A parent is listed before its children, which are kept with it.
		t.final, t.expired = t.stored(), !t.stored().Kept() && (t.parent == nil || t.parent.expired)
		w.reachIf(!t.expired && !t.stored().Kept(), "children: a child is kept for its parent")
	}
	withFloor := !w.dice.oneIn(4)
	if withFloor {
		w.sweep()
	} else {
		w.deleteWithNoFloor()
	}
	w.crashServer(withFloor)
	for _, t := range w.sagas {
		t.checkStanding(withFloor)
	}
	w.hireTeam()
	for _, t := range w.sagas {
		if t.expired && t.parent == nil && w.dice.oneIn(2) {
			t.start(t.name, t.input)
		} else if t.expired {
			t.signal()
		}
	}
	w.runFor(2 * time.Second)
}

func (w *world) runFor(d time.Duration) {
	over := false
	w.After(d, func() { over = true })
	for !over && w.violation == nil && w.Step() {
		continue
	}
}

// sweep runs retention until it succeeds. Between any two of its requests it may fail, the server may crash, a kept
// saga may be written, or another coordinator may sweep.
func (w *world) sweep() {
	ctx, d := context.Background(), w.dice
	meddle := func() error {
		switch d.below(24) {
		case 0:
			return errTimeout
		case 1:
			w.crashServer(true)
		case 2:
			if t := w.sagas[d.below(len(w.sagas))]; !t.expired {
				w.state.put(t.key, w.state.get(t.key).value)
			}
		case 3:
			w.reach("retention: two coordinators sweep at once")
			other := retention.Sweeper{Store: retained{w: w, dice: d}, Retention: time.Second}
			_ = other.Sweep(ctx) // what it leaves undone, the first does
			w.crashServer(true)
		}
		return nil
	}
	sweeper := retention.Sweeper{Store: retained{w, d, meddle}, Retention: time.Second}
	for len(w.sagas) > 0 && sweeper.Sweep(ctx) != nil {
		w.reach("retention: a sweep is cut short")
	}
	sweeper.Store = retained{w: w, dice: d}
	if err := sweeper.RemoveLeftovers(ctx); err != nil {
		w.violate("retention", "%v", err)
	}
}

// deleteWithNoFloor drops sagas as the first release did.
func (w *world) deleteWithNoFloor() {
	for _, t := range w.sagas {
		if !t.expired {
			continue
		}
		w.state.remove(t.key)
		for _, hint := range t.hints {
			w.state.remove(hint)
		}
	}
}

// crashServer gives most deleted keys one of the values that they once had. With no floor only heads come back, since
// a head that comes back together with its own hint cannot be told from a true one.
func (w *world) crashServer(allKeys bool) {
	for _, key := range slices.Sorted(maps.Keys(w.state.entries)) {
		isHint := strings.HasPrefix(key, "h.")
		if (isHint && !allKeys) || w.dice.oneIn(4) || !w.state.revive(key, w.dice) {
			continue
		}
		w.reach("retention: a deleted key comes back")
		if t := w.owner(key); isHint && !slices.Contains(t.hints, key) {
			t.hints = append(t.hints, key)
		}
	}
}

func (t *trial) checkStanding(withFloor bool) {
	w := t.w
	entry, standing, err := retention.ReadHead(context.Background(), retained{w: w, dice: t.dice}, t.key)
	w.reachIf(standing == retention.Dropped, "retention: a head below the floor is absent")
	w.reachIf(standing == retention.Doubtful, "retention: a head with no hint is doubtful")
	switch {
	case err != nil:
		w.violate("retention", "%s: %v", t.id, err)
	case !t.expired:
		if r, err := record.Load(entry.Value, entry.Revision, w.source()); standing != retention.Live || err != nil || r.LastSeq != t.final.LastSeq {
			w.violate("kept", "%s is %s, and its record was not kept whole (%v)", t.id, t.final.Saga.Status, err)
		}
	case withFloor && t.parent != nil && standing == retention.Live: // it goes in a later pass than its parent
		if head, err := record.ReadHead(entry.Value); err != nil || head.LastSeq != t.final.LastSeq {
			w.violate("dropped", "%s has an older record again (%v)", t.id, err)
		}
	case withFloor && (standing == retention.Live || standing == retention.Doubtful):
		w.violate("dropped", "%s was dropped, and has a record again", t.id)
	}
}

// noteAfterExpiry sees each command and lifecycle event of a saga id that has expired. A new saga under the id gets no answer.
func (t *trial) noteAfterExpiry(body []byte) {
	if string(field(body, `"instance":"`)) == t.final.Saga.Instance {
		t.w.violate("dropped", "%s was dropped, and sends %.200s", t.id, body)
	}
	t.w.reach("retention: an id is used again")
}
