package storetest

import (
	"strconv"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/probe"
)

func inRound(n int) probe.Edit { return func(c *events.Command) { c.Round = n } }

// tableCases are the rows of the guard's table that both kinds of action have.
func tableCases() []testCase {
	return []testCase{
		{"a repeated command gets the stored reply", func(t *trial) {
			for attempt := 1; attempt <= 3; attempt++ {
				r := t.expect(t.Command(probe.Attempt(attempt)), "succeeded")
				t.require(string(r.Output) == receipt && r.Attempt == attempt, "attempt %d got %s for attempt %d", attempt, r.Output, r.Attempt)
			}
			t.ran(1, 0)
			t.nets(amount)
		}},
		{"a compensation that overtakes its command leaves a tombstone", func(t *trial) {
			t.expect(t.Compensation(1), "succeeded never_ran")
			t.expect(t.Command(), "refused")
			t.expect(t.Command(inRound(1)), "refused")
			t.expect(t.Compensation(1), "succeeded never_ran")
			t.expect(t.Void(), "succeeded never_ran")
			t.ran(0, 0)
		}},
		{"a void that overtakes its command leaves a tombstone", func(t *trial) {
			t.expect(t.Void(), "succeeded never_ran")
			t.expect(t.Command(), "refused")
			t.expect(t.Compensation(1), "succeeded never_ran")
			t.ran(0, 0)
		}},
		{"a success is compensated once, with its output", func(t *trial) {
			t.expect(t.Command(), "succeeded")
			t.expect(t.Compensation(1), "succeeded undone")
			t.expect(t.Compensation(1), "succeeded undone")
			t.expect(t.Compensation(2), "succeeded undone")
			t.expect(t.Command(), "refused")
			t.ran(1, 1)
			t.nets(0)
			c := t.undos[0]
			t.require(c.Output != nil && *c.Output == "receipt" && c.Input == amount && c.Key == "s:pay/undo" && c.StepKey == "s:pay" &&
				c.Cause != nil, "Undo was called with %+v", c)
		}},
		{"a void reports a success, and does not block its compensation", func(t *trial) {
			t.expect(t.Command(), "succeeded")
			r := t.expect(t.Void(), "succeeded succeeded")
			t.require(string(r.Output) == receipt, "the void brought the output %s", r.Output)
			t.expect(t.Command(), "refused")
			t.expect(t.Compensation(1), "succeeded undone")
			t.nets(0)
		}},
		{"a decline is repeated, and leaves nothing to undo", func(t *trial) {
			t.script(answers(declined))
			t.expect(t.Command(), "declined limit")
			t.require(!t.expect(t.Command(probe.Attempt(2)), "declined limit").UnknownAttempt, "a clean decline reports an unknown attempt")
			t.expect(t.Void(), "succeeded never_ran")
			t.expect(t.Compensation(1), "succeeded never_ran")
			t.ran(1, 0)
		}},
		{"a pending call is asked again, once for each poll", func(t *trial) {
			t.script(answers(pending), answers(errBroken), answers(pending))
			r := t.expect(t.Command(), "pending")
			t.require(r.DelayMillis == 1000 && string(r.State) == `"ticket"`, "pending has delay %d and state %s", r.DelayMillis, r.State)
			t.expect(t.Command(), "pending")
			t.expect(t.Command(probe.Poll(1, r.State)), "retry error")
			t.expect(t.Command(probe.Poll(1, r.State)), "pending")
			t.expect(t.Command(probe.Poll(1, r.State)), "pending")
			t.ran(3, 0)
			t.expect(t.Command(probe.Poll(2, r.State)), "succeeded")
			for _, c := range t.dos[1:] {
				t.require(c.Polling && string(c.State) == `"ticket"`, "a poll was called with %+v", c)
			}
		}},
		{"a pending charge that is cancelled is polled until it settles, and refunded", func(t *trial) {
			t.script(answers(pending), answers(pending))
			t.expect(t.Command(), "pending")
			t.expect(t.Compensation(1), "pending")
			t.expect(t.Command(probe.Poll(1, nil)), "refused")
			t.require(!t.expect(t.Compensation(1, probe.Poll(1, nil)), "succeeded undone").Blind, "the refund was blind")
			t.ran(3, 1)
			t.nets(0)
		}},
		{"a pending charge that is cancelled and then declined needs no refund", func(t *trial) {
			t.script(answers(pending), answers(declined))
			t.expect(t.Command(), "pending")
			t.expect(t.Compensation(1), "succeeded never_ran")
			t.ran(2, 0)
		}},
		{"a void polls a pending call until it settles", func(t *trial) {
			t.script(answers(pending), answers(pending))
			t.expect(t.Command(), "pending")
			t.expect(t.Void(), "pending")
			t.expect(t.Void(probe.Poll(1, nil)), "succeeded succeeded")
			t.nets(amount)
		}},
		{"a call that is pending past its deadline is compensated blind", func(t *trial) {
			t.script(answers(pending))
			t.scriptUndo(findsNothing)
			t.expect(t.Command(), "pending")
			t.clock.Advance(25 * time.Hour)
			r := t.expect(t.Compensation(1), "succeeded nothing_found")
			t.require(r.Blind && r.StillPending && t.undos[0].Output == nil, "the result is %+v", r)
			t.ran(1, 1)
		}},
		{"a further run follows only a run that found nothing, and has a fresh key", func(t *trial) {
			t.scriptUndo(undoAnswers(errBroken), findsNothing)
			t.expect(t.Command(), "succeeded")
			t.expect(t.Compensation(1), "retry error")
			t.expect(t.Compensation(2), "retry unavailable")
			t.expect(t.Compensation(1), "succeeded nothing_found")
			t.expect(t.Compensation(2), "succeeded undone")
			t.expect(t.Compensation(1), "succeeded nothing_found")
			t.expect(t.Compensation(3), "succeeded undone")
			t.ran(1, 3)
			t.require(t.undos[1].Key == t.undos[0].Key && t.undos[2].Key == "s:pay/undo/2", "the runs were %+v", t.undos)
			t.nets(0)
		}},
		{"a person's retry runs a declined or voided call again, and outdates earlier rounds", func(t *trial) {
			t.script(answers(declined))
			t.expect(t.Command(), "declined limit")
			t.expect(t.Void(), "succeeded never_ran")
			t.expect(t.Command(inRound(1)), "succeeded")
			t.expect(t.Command(), "refused")
			t.expect(t.Void(), "refused")
			t.expect(t.Command(inRound(2)), "succeeded")
			t.ran(2, 0)
		}},
		{"a person's retry runs a declined compensation again", func(t *trial) {
			t.scriptUndo(undoAnswers(declined))
			t.expect(t.Command(), "succeeded")
			t.expect(t.Compensation(1), "declined limit")
			t.expect(t.Compensation(1), "declined limit")
			t.expect(t.Compensation(1, func(c *events.Command) { c.Undo.Round = 1 }), "succeeded undone")
			t.ran(1, 2)
		}},
		{"an expired command and an unknown action leave no record", func(t *trial) {
			t.expect(t.Command(probe.Expires(t.clock.Now().Add(-time.Second))), "dropped")
			t.expect(t.Command(func(c *events.Command) { c.Action = "other" }), "retry unknown_action")
			t.expect(t.Compensation(1, func(c *events.Command) { c.Undo.Action = "other" }), "retry unknown_action")
			t.stores("s.pay", "", 0)
			t.ran(0, 0)
		}},
		{"an alias shares its action's record", func(t *trial) {
			t.expect(t.Command(), "succeeded")
			t.Action, t.UndoAction = "charge", "give_back"
			t.expect(t.Command(), "succeeded")
			t.expect(t.Compensation(1), "succeeded undone")
			t.ran(1, 1)
		}},
		{"awkward ids each have their own record and keys", func(t *trial) {
			long := strings.Repeat("x", events.MaxIDBytes-1)
			ids := []string{"a.b", "a=b", "a b", "a", "a ", "A", "*", ">", "%", "Ünï/çode", "'; --", long + "1", long + "2", events.IDKey("*")}
			keys := map[string]bool{}
			for i, id := range ids {
				t.expect(t.stepOf(id).Command(), "succeeded")
				t.ran(i+1, 0)
				keys[t.dos[i].Key] = true
			}
			t.require(len(keys) == len(ids), "%d ids have %d keys", len(ids), len(keys))
		}},
		{"racing commands and compensations leave no effect behind", races},
	}
}

func races(t *trial) {
	const steps, copies = 12, 6
	t.together(steps*copies, func(i int) {
		if step := t.stepOf(strconv.Itoa(i / copies)); i%copies < 4 {
			t.settle(step.Command())
		} else if i/copies%2 == 0 {
			t.settle(step.Compensation(1))
		}
	})
	for i := range steps {
		got, want := t.balanceOf(strconv.Itoa(i)), i%2*amount
		t.require(got == want, "the effects of step %d add up to %d, want %d", i, got, want)
	}
}
