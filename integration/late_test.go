package integration

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
)

// paySaga charges, and then fails if the charge went well.
func paySaga(step, undo string) string {
	return `
	name: pay
	defaults: {retry: {delay: 10ms}, compensate: {retry: {delay: 10ms, max_delay: 100ms}}}
	steps:
	  - {name: pay, do: pay.charge, compensate: {do: pay.refund, ` + undo + `}, ` + step + `}
	  - {name: stop, fail: {code: stop, message: on purpose}}`
}

const (
	patient     = "timeout: 1h"
	quickUndo   = "timeout: 500ms, recheck: 100ms"
	patientUndo = "timeout: 1h, recheck: off"
)

func TestCompensationThatOvertakesItsChargeLeavesATombstone(t *testing.T) {
	p := newPayments(t, paySaga(patient, patientUndo))
	release, refused := newGate(t), newGate(t)
	p.around = both(hold(release, isCommand), watch(func(_ *participant.Request, reply *participant.Reply) {
		if reply.Result.Outcome == events.Refused {
			refused.open()
		}
	}))
	p.serve()
	p.Start("pay", "s", nil)
	p.cancel()
	p.compensated("s")
	release.open()
	refused.await(t, "the late charge is refused")
	p.expect(0)
	if calls := p.refundCalls(); len(calls) > 0 {
		t.Errorf("the refund handler ran: %v", calls)
	}
}

func TestSlowChargeIsRefundedWithItsOutputBeforeTheSagaIsCompensated(t *testing.T) {
	p := newPayments(t, paySaga("timeout: 50ms, retry: {attempts: 1}", patientUndo))
	began, toldToWait, lands := newGate(t), newGate(t), newGate(t)
	p.onCharge = func(c call) error {
		began.open()
		<-lands.opened
		p.land(c.Key)
		return nil
	}
	p.around = both(hold(began, isNotCommand), watch(func(req *participant.Request, reply *participant.Reply) {
		if req.Phase == events.PhaseUndo && reply.Result.Outcome == events.Pending {
			toldToWait.open()
		}
	}))
	p.claim = time.Hour
	p.serve()
	p.Start("pay", "s", nil)
	toldToWait.await(t, "the compensation is told to wait")
	if s, err := p.Client.Get(p.Ctx, "s"); err != nil || s.Status != events.Compensating {
		t.Fatalf("while the charge is under way: %+v, %v", s, err)
	}
	lands.open()
	if s := p.compensated("s"); s.Error.Code != events.CodeTimeout || !s.Steps[0].Late {
		t.Errorf("error %v, step %+v", s.Error, s.Steps[0])
	}
	p.expect(1, refund{"s:pay/undo", false})
}

func TestChargeWhoseResponsesAreAllLostIsRefundedBlind(t *testing.T) {
	p := newPayments(t, paySaga(patient, patientUndo))
	p.onCharge = func(c call) error {
		p.land(c.Key)
		return errLost
	}
	p.serve()
	p.Start("pay", "s", nil)
	if s := p.compensated("s"); s.Steps[0].Attempts != 5 {
		t.Errorf("%d attempts, want 5", s.Steps[0].Attempts)
	}
	p.expect(1, refund{"s:pay/undo", true})
}

// dieMidCall kills the service while its charge is under way, and starts another instance.
func (p *payments) dieMidCall(beforeDeath func()) {
	began := newGate(p.T)
	p.onCharge = func(call) error {
		began.open()
		<-p.T.Context().Done()
		return errLost
	}
	kill := p.serve()
	p.Start("pay", "s", nil)
	began.await(p.T, "the charge has begun")
	beforeDeath()
	kill()
	p.serve()
}

func TestChargeThatLandsAfterABlindRefundIsRefundedByTheRecheck(t *testing.T) {
	p := newPayments(t, paySaga(patient, quickUndo))
	p.afterRefund = func(c undoCall) error {
		p.land(c.StepKey)
		return nil
	}
	p.dieMidCall(func() {})
	p.cancel()
	p.compensated("s")
	p.expect(1, refund{"s:pay/undo/2", true})
}

func TestCompensationToldToWaitRunsBlindOnceTheChargesHolderHasDied(t *testing.T) {
	p := newPayments(t, paySaga(patient, quickUndo))
	toldToWait := newGate(t)
	p.around = watch(func(req *participant.Request, reply *participant.Reply) {
		if req.Phase == events.PhaseUndo && reply.Result.Outcome == events.Pending {
			toldToWait.open()
		}
	})
	p.claim = 5 * time.Second
	p.dieMidCall(func() {
		p.land("s:pay")
		p.cancel()
		toldToWait.await(t, "the compensation is told to wait")
	})
	p.compensated("s")
	p.expect(1, refund{"s:pay/undo", true})
}

func TestDeclineAfterAnAttemptThatTookEffectIsStillCompensated(t *testing.T) {
	p := newPayments(t, paySaga("timeout: 50ms", patientUndo))
	var calls atomic.Int32
	p.onCharge = func(c call) error {
		if calls.Add(1) > 1 {
			return participant.Decline("limit", "the first attempt used it up")
		}
		p.land(c.Key)
		return errLost
	}
	p.around = watch(func(_ *participant.Request, reply *participant.Reply) {
		if reply.Result.Outcome == events.Retry {
			*reply = participant.Reply{} // so that the attempt times out
		}
	})
	p.serve()
	p.Start("pay", "s", nil)
	if s := p.compensated("s"); s.Error.Code != "limit" {
		t.Errorf("error %v", s.Error)
	}
	p.expect(1, refund{"s:pay/undo", true})
}

func TestRefundWhoseReplyIsLostHappensOnce(t *testing.T) {
	p := newPayments(t, paySaga(patient, quickUndo))
	var calls, replies atomic.Int32
	p.afterRefund = func(undoCall) error {
		if calls.Add(1) == 1 {
			return errLost
		}
		return nil
	}
	p.around = watch(func(req *participant.Request, reply *participant.Reply) {
		if req.Phase == events.PhaseUndo && reply.Result.Outcome == events.Succeeded && replies.Add(1) == 1 {
			*reply = participant.Reply{}
		}
	})
	p.serve()
	p.Start("pay", "s", nil)
	p.compensated("s")
	p.expect(1, refund{"s:pay/undo", false})
	if keys := slices.Compact(p.refundCalls()); len(keys) != 1 || replies.Load() < 2 {
		t.Errorf("keys %v, after %d replies", keys, replies.Load())
	}
}

func TestTwoEqualRefundsHaveDistinctKeys(t *testing.T) {
	p := newPayments(t, `
	name: pay
	steps:
	  - {name: first, do: pay.charge, compensate: pay.refund}
	  - {name: second, do: pay.charge, compensate: pay.refund}
	  - {name: stop, fail: {code: stop, message: on purpose}}`)
	p.serve()
	p.Start("pay", "s", map[string]any{"account": "a", "amount": 10})
	p.compensated("s")
	p.expect(2, refund{"s:second/undo", false}, refund{"s:first/undo", false})
}

func TestStepWithNoCompensationThatSucceedsLateIsOwed(t *testing.T) {
	p := newPayments(t, `{name: pay, steps: [{name: pay, do: pay.charge, timeout: 50ms, retry: {attempts: 1}}]}`)
	began, lands := newGate(t), newGate(t)
	p.onCharge = func(c call) error {
		began.open()
		<-lands.opened
		p.land(c.Key)
		return nil
	}
	p.around = hold(began, isNotCommand)
	p.serve()
	if s := p.Run("pay", "s", nil); s.Status != events.Compensated || !slices.Equal(s.Owed, []string{"pay"}) {
		t.Fatalf("with the void unanswered: %+v", s.Summary)
	}
	lands.open()
	p.Await("s", "the success is known", func(s *client.Saga) bool { return s.Steps[0].Late })
	p.compensated("s", "pay")
}

func TestCompensationHasItsOwnBudget(t *testing.T) {
	p := newPayments(t, paySaga("timeout: 1h, retry: {attempts: 2}", "timeout: 1h, retry: {attempts: 2}"))
	p.onCharge = func(c call) error {
		p.land(c.Key)
		return errLost
	}
	p.afterRefund = func(c undoCall) error {
		if c.Attempt == 1 {
			return errLost
		}
		return nil
	}
	p.serve()
	p.Start("pay", "s", nil)
	if step := p.compensated("s").Steps[0]; step.Attempts != 2 || step.Compensation.Attempts != 2 {
		t.Errorf("%d attempts, and %d of the compensation", step.Attempts, step.Compensation.Attempts)
	}
	p.expect(1, refund{"s:pay/undo", true})
}

func TestChargeStillPendingAfterBothBlindRunsStaysOwed(t *testing.T) {
	p := newPayments(t, paySaga("timeout: 1h, deadline: 300ms", quickUndo))
	began := newGate(t)
	p.onCharge = func(call) error {
		began.open()
		return participant.Pending(20*time.Millisecond, nil)
	}
	p.around = hold(began, isNotCommand)
	p.serve()
	p.Start("pay", "s", nil)
	p.compensated("s", "pay")
	if keys := slices.Compact(p.refundCalls()); !slices.Equal(keys, []string{"s:pay/undo", "s:pay/undo/2"}) {
		t.Errorf("the runs had keys %v", keys)
	}
}

func TestPendingChargeOfACancelledSagaIsRefundedOnceItSettles(t *testing.T) {
	p := newPayments(t, paySaga(patient, patientUndo))
	pending, settles := newGate(t), newGate(t)
	p.onCharge = func(c call) error {
		if pending.open(); !settles.isOpen() {
			return participant.Pending(20*time.Millisecond, "payment-7")
		}
		p.land(c.Key)
		return nil
	}
	p.serve()
	p.Start("pay", "s", nil)
	pending.await(t, "the charge is pending")
	p.cancel()
	settles.open()
	p.compensated("s")
	p.expect(1, refund{"s:pay/undo", false})
}
