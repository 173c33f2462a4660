package storetest

import (
	"context"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant"
)

const claimDies = 10 * time.Second

func resolving(c *events.Command) { c.Undo.Resolve = true }

// claimCases are the rows of the guard's table that only an effect outside the store has.
func claimCases() []testCase {
	return []testCase{
		{"a running call keeps its claim, and is undone when it returns", func(t *trial) {
			finish := t.slowly(t.Command(), succeeds)
			t.clock.Advance(3 * claimDies)
			t.expect(t.Command(probe.Attempt(2)), "deferred")
			t.expect(t.Void(), "pending")
			t.expect(t.Compensation(1), "pending")
			t.ran(1, 0)
			finish("succeeded")
			t.require(!t.expect(t.Compensation(1, probe.Poll(1, nil)), "succeeded undone").Blind, "the refund was blind")
			t.nets(0)
		}},
		{"a call is interrupted only when it has lingered past its timeout", func(t *trial) {
			finish := t.slowly(t.Command(), func(ctx context.Context, _ add) error { return ctx.Err() })
			t.clock.Advance(t.Timeout + guard.DefaultLinger - time.Second)
			finish("succeeded")
			finish = t.slowly(t.stepOf("slower").Command(), func(ctx context.Context, _ add) error { return ctx.Err() })
			t.clock.Advance(t.Timeout + guard.DefaultLinger)
			finish("retry timeout")
		}},
		{"an error after an outside call is remembered, and compensated blind", func(t *trial) {
			t.script(writesAnd(errBroken))
			t.expect(t.Command(), "retry error")
			t.expect(t.Void(), "succeeded unknown")
			t.require(t.expect(t.Compensation(1), "succeeded undone").Blind && t.undos[0].Output == nil, "the refund was not blind")
			t.nets(0)
		}},
		{"an unknown call runs again with the same key", func(t *trial) {
			t.script(answers(errBroken), func(context.Context, add) error { panic("broken") })
			t.expect(t.Command(), "retry error")
			t.expect(t.Command(probe.Attempt(2)), "retry error")
			t.expect(t.Command(probe.Attempt(3)), "succeeded")
			t.require(t.dos[0].Key == t.dos[2].Key, "the key changed from %s to %s", t.dos[0].Key, t.dos[2].Key)
		}},
		{"a failure is repeated, and compensated blind", func(t *trial) {
			t.script(writesAnd(participant.Fail("garbled", "")))
			t.expect(t.Command(), "failed garbled")
			t.expect(t.Command(), "failed garbled")
			t.expect(t.Void(), "succeeded unknown")
			t.expect(t.Compensation(1), "succeeded undone")
			t.ran(1, 1)
		}},
		{"a decline clears only its own attempt", func(t *trial) {
			t.script(writesAnd(errBroken), answers(declined))
			t.expect(t.Command(), "retry error")
			t.require(t.expect(t.Command(probe.Attempt(2)), "declined limit").UnknownAttempt, "the decline hides the unknown attempt")
			t.expect(t.Void(), "succeeded unknown")
			t.expect(t.Compensation(1), "succeeded undone")
			t.nets(0)
		}},
		{"a call that did not leave has no unknown attempt", func(t *trial) {
			t.script(answers(participant.NotSent(errBroken)))
			t.expect(t.Command(), "retry unavailable")
			t.expect(t.Compensation(1), "succeeded never_ran")
		}},
		{"a decline after a dead claim reports the unknown attempt", func(t *trial) {
			finish := t.slowly(t.Command(), answers(errBroken))
			t.clock.Skip(claimDies)
			t.script(answers(declined))
			t.require(t.expect(t.Command(), "declined limit").UnknownAttempt, "the decline hides the dead claim")
			finish("deferred")
			t.expect(t.Command(), "declined limit")
		}},
		{"a dead claim is compensated blind, and its late success by a second run", func(t *trial) {
			finish := t.slowly(t.Command(), succeeds)
			t.expect(t.Compensation(1), "pending")
			t.clock.Skip(claimDies)
			t.scriptUndo(findsNothing)
			t.expect(t.Compensation(1, probe.Poll(1, nil)), "succeeded nothing_found")
			finish("succeeded")
			r := t.expect(t.Compensation(1), "succeeded nothing_found")
			t.require(r.Blind && string(r.Output) == receipt, "run 1 does not report the late success: %+v", r)
			t.require(!t.expect(t.Compensation(2), "succeeded undone").Blind, "run 2 was blind")
			t.nets(0)
		}},
		{"a run that began blind stays blind", func(t *trial) {
			t.script(answers(errBroken))
			t.scriptUndo(undoAnswers(errBroken))
			t.expect(t.Command(), "retry error")
			t.expect(t.Compensation(1), "retry error")
			t.expect(t.Compensation(1, probe.Knowing([]byte(receipt))), "succeeded undone")
			t.require(t.undos[1].Output == nil, "one key went with other data")
		}},
		{"resolve repeats an unknown call, and undoes with its output", func(t *trial) {
			t.script(answers(errBroken), answers(errBroken))
			t.expect(t.Command(), "retry error")
			t.expect(t.Compensation(1, resolving), "retry error")
			t.require(!t.expect(t.Compensation(1, resolving), "succeeded undone").Blind, "the refund was blind")
			t.require(t.dos[2].Key == t.dos[0].Key, "the repeat had the key %s", t.dos[2].Key)
			t.nets(0)
		}},
		{"resolve goes blind when the repeat is declined", func(t *trial) {
			t.script(writesAnd(errBroken), answers(declined))
			t.expect(t.Command(), "retry error")
			t.require(t.expect(t.Compensation(1, resolving), "succeeded undone").Blind, "the refund was not blind")
			t.nets(0)
		}},
		{"an unknown call is not repeated past its key's life, unless forced", func(t *trial) {
			t.script(answers(errBroken))
			t.expect(t.Command(), "retry error")
			t.clock.Advance(guard.DefaultKeyTTL + time.Minute)
			t.expect(t.Command(probe.Attempt(2)), "failed key_expired")
			t.expect(t.Command(inRound(1)), "failed key_expired")
			t.ran(1, 0)
			t.expect(t.Command(inRound(2), func(c *events.Command) { c.Force = true }), "succeeded")
		}},
		{"resolve does not repeat a call past its key's life", func(t *trial) {
			t.script(answers(errBroken))
			t.expect(t.Command(), "retry error")
			t.clock.Advance(guard.DefaultKeyTTL + time.Minute)
			t.expect(t.Compensation(1, resolving), "failed key_expired")
			t.ran(1, 0)
		}},
	}
}
