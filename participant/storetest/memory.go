package storetest

import (
	"time"

	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant"
)

// memoryCases are about steps whose record is gone, or is another saga's.
func memoryCases() []testCase {
	return []testCase{
		{"a later saga with the same id is declined, and leaves the record alone", func(t *trial) {
			later := t.Step
			later.Instance = "2"
			t.expect(t.Command(), "succeeded")
			t.expect(later.Command(), "declined id_reused")
			t.expect(later.Compensation(1), "succeeded never_ran")
			t.expect(later.Void(), "succeeded never_ran")
			t.expect(t.Command(), "succeeded")
			t.ran(1, 0)
		}},
		{"nothing is guessed about a step older than the guard's memory", func(t *trial) {
			t.clock.Advance(guard.DefaultMemory + time.Hour)
			t.UndoStarted = t.clock.Now()
			t.expect(t.Command(), "failed guard_expired")
			t.expect(t.Void(), "succeeded unknown")
			t.expect(t.Compensation(1), "failed guard_expired")
			t.ran(0, 0)
		}},
		{"a pruned step is compensated once if the compensation is new and knows of its success", func(t *trial) {
			if _, ok := t.store.(participant.Pruner); ok {
				t.expect(t.Command(), "succeeded")
			}
			t.forget()
			t.UndoStarted = t.clock.Now()
			t.expect(t.Compensation(1, probe.Knowing([]byte(receipt))), "succeeded undone")
			t.expect(t.Compensation(1, probe.Knowing([]byte(receipt))), "succeeded undone")
			t.require(len(t.undos) == 1 && t.undos[0].Output != nil, "Undo was called with %+v", t.undos)
		}},
		{"a compensation as old as its pruned record is not run again", func(t *trial) {
			t.forget()
			t.expect(t.Compensation(1, probe.Knowing([]byte(receipt))), "failed guard_expired")
			t.ran(0, 0)
		}},
	}
}

func (t *trial) forget() {
	t.clock.Advance(guard.DefaultMemory + time.Hour)
	if pruner, ok := t.store.(participant.Pruner); ok {
		t.must(pruner.Prune(t.ctx, t.prefix, t.clock.Now().Add(-guard.DefaultMemory)))
	}
	t.stores("s.pay", "", 0)
}
