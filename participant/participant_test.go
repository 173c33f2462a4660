package participant_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant"
)

func TestAStepIsDoneOnceUndoneOnceAndRefusedWhenLate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var debits, refunds atomic.Int32
	r.serve(participant.Config{}, debit{
		Name: "debit", UndoName: "refund",
		Do: func(ctx context.Context, c call) (receipt, error) {
			debits.Add(1)
			return succeed(ctx, c)
		},
		Undo: func(_ context.Context, c undoCall) (bool, error) {
			refunds.Add(1)
			return c.Output != nil && c.Output.Key == c.StepKey && c.Key == "a:pay/undo" && c.Input.Amount == 5, nil
		},
	})
	step := r.step("a")
	for attempt := 1; attempt <= 2; attempt++ {
		if got := r.expect(step.Command(probe.Attempt(attempt)), events.Succeeded, ""); string(got.Output) != `{"key":"a:pay"}` {
			t.Errorf("attempt %d has the output %s", attempt, got.Output)
		}
	}
	r.expect(step.Compensation(1), events.Succeeded, events.Undone)
	r.expect(step.Compensation(1), events.Succeeded, events.Undone)

	late := r.step("b")
	r.expect(late.Compensation(1), events.Succeeded, events.NeverRan)
	r.expect(late.Command(), events.Refused, "")
	if debits.Load() != 1 || refunds.Load() != 1 {
		t.Errorf("%d debits and %d refunds, want one of each", debits.Load(), refunds.Load())
	}
}
