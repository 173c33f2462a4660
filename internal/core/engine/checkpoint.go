package engine

import (
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
)

// checkpoints is the state of the work that moves the stored position.
type checkpoints struct {
	// hintsStale holds the slots whose hints may be out of date.
	hintsStale []*slot
	// saved is the stored position. lagging is the watermark of one interval ago, up to which the next checkpoint goes,
	// so that a quick saga has ended before it would need a hint.
	saved, lagging record.Position
	saving         bool
	draining       func()

	scanning, recovered bool
	scanned             events.Millis
	// someUntracked says that some sagas are known only to their hints, which must be scanned again before they are due.
	someUntracked bool
}

// Drain stops the timers, and calls done once the inputs taken are finished and the position is stored.
func (e *Engine) Drain(done func()) {
	e.draining = done
	e.drain()
}

func (e *Engine) drain() {
	switch {
	case e.err != nil:
	case e.unfinished.Len() > 0 || e.saving:
		e.Clock.After(2*time.Millisecond, e.drain)
	case e.scanning:
		e.draining() // the position may not move until the hints are known
	default:
		e.checkpoint(e.watermark(), e.draining)
	}
}

// onInterval fires the timers, and makes a checkpoint or scans the hints.
func (e *Engine) onInterval() {
	if e.draining != nil || e.err != nil {
		return
	}
	e.Clock.After(e.Interval, e.onInterval)
	e.fire()
	switch {
	case e.saving || e.scanning:
	case e.someUntracked && e.now() >= e.scanned.Add(e.Horizon/2):
		e.scanHints()
	default:
		target := e.lagging
		e.lagging = e.watermark()
		e.checkpoint(target, func() {})
	}
}

// checkpoint moves the position to target. First, each saga whose last input will no longer be read after a crash
// gets the hint that it needs, and loses those that it does not.
func (e *Engine) checkpoint(target record.Position, done func()) {
	e.saving = true
	var writes, removals []job
	var settled []*slot
	e.hintsStale = slices.DeleteFunc(e.hintsStale, func(s *slot) bool {
		if (s.wantsHint || len(s.hints) > 0) && s.hint.LastSeq > max(target.Seq, e.saved.Seq) {
			return false
		}
		s.hintsStale, settled = false, append(settled, s)
		writes, removals = e.updateHints(s, writes, removals)
		return true
	})
	inOrder(
		func(next func()) { e.persistAll("storing hints", writes, next) },
		func(next func()) { e.persistAll("removing hints", removals, next) },
		e.storeTable,
		func(next func()) {
			e.persist("storing the position", func(stored func(error)) { e.savePosition(target, stored) }, 0, next)
		},
		func(func()) {
			for _, s := range settled {
				e.release(s)
			}
			e.saving = false
			done()
		},
	)
}

// savePosition never moves a position back, since another engine may be ahead.
func (e *Engine) savePosition(target record.Position, done func(error)) {
	if target.Seq <= e.saved.Seq {
		done(nil)
		return
	}
	e.Store.Get(record.PositionsKey, func(value []byte, revision uint64, err error) {
		var positions record.Positions
		if err == nil {
			positions, err = record.ReadPositions(value, len(e.Positions))
		}
		if err != nil {
			done(err)
			return
		}
		for _, partition := range e.Owned {
			if positions[partition].Seq < target.Seq {
				positions[partition] = target
			}
		}
		e.Store.Swap(record.PositionsKey, positions.Encode(value), revision, func(_ uint64, err error) {
			if err == nil {
				e.saved = target
			}
			done(err)
		})
	})
}
