package storetest

import (
	"context"
	"errors"

	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant"
)

// transactionCases are about the record and the business change committing together.
func transactionCases() []testCase {
	return []testCase{
		{"a decline rolls the work back, and is recorded", func(t *trial) {
			t.script(writesAnd(declined))
			t.expect(t.Command(), "declined limit")
			t.expect(t.Command(), "declined limit")
			t.ran(1, 0)
			t.nets(0)
		}},
		{"an error or a panic rolls the work back, and leaves nothing to undo", func(t *trial) {
			t.script(writesAnd(errBroken), func(_ context.Context, add add) error { panic(add(amount)) })
			t.expect(t.Command(), "retry error")
			t.expect(t.Command(probe.Attempt(2)), "retry error")
			t.expect(t.Compensation(1), "succeeded never_ran")
			t.nets(0)
		}},
		{"a failure rolls the work back, and leaves nothing to undo", func(t *trial) {
			t.script(writesAnd(participant.Fail("garbled", "")))
			t.expect(t.Command(), "failed garbled")
			t.expect(t.Compensation(1), "succeeded never_ran")
			t.nets(0)
		}},
		{"pending commits the work", func(t *trial) {
			t.script(writesAnd(pending))
			t.expect(t.Command(), "pending")
			t.nets(amount)
		}},
		{"a compensation that errs is rolled back, and runs again", func(t *trial) {
			t.scriptUndo(func(add add) (bool, error) { return true, errors.Join(add(-amount), errBroken) })
			t.expect(t.Command(), "succeeded")
			t.expect(t.Compensation(1), "retry error")
			t.nets(amount)
			t.expect(t.Command(), "refused")
			t.expect(t.Compensation(1), "succeeded undone")
			t.nets(0)
		}},
		{"a transaction that outlasts its timeout is rolled back", func(t *trial) {
			t.script(func(ctx context.Context, add add) error {
				err := add(amount)
				t.clock.Advance(t.Timeout)
				return errors.Join(err, ctx.Err())
			})
			t.expect(t.Command(), "retry timeout")
			t.expect(t.Compensation(1), "succeeded never_ran")
			t.nets(0)
		}},
		{"a compensation waits for the transaction under way, and undoes it", func(t *trial) {
			finish := t.slowly(t.Command(), succeeds)
			t.together(2, func(i int) {
				if i == 0 {
					t.settle(t.Compensation(1))
				} else {
					finish("succeeded")
				}
			})
			t.ran(1, 1)
			t.nets(0)
		}},
	}
}
