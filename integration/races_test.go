package integration

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
)

// frozenCharge begins a charge on an instance that renews no claim and takes no other message, as a frozen one would.
// It returns what lets the charge land, and be recorded and reported.
func (p *payments) frozenCharge() (thaw func()) {
	began, lands, reported := newGate(p.T), newGate(p.T), newGate(p.T)
	p.onCharge = func(c call) error {
		began.open()
		<-lands.opened
		p.land(c.Key)
		return nil
	}
	p.tune = func(c *guard.Config) { c.Clock = frozenClock{c.Clock} }
	around := p.around
	p.around = func(next participant.HandleFunc) participant.HandleFunc {
		return func(ctx context.Context, req *participant.Request) participant.Reply {
			if req.Phase != events.PhaseDo || began.isOpen() {
				return participant.Reply{Again: 10 * time.Millisecond}
			}
			defer reported.open()
			return next(ctx, req)
		}
	}
	p.serve()
	p.Start("pay", "s", nil)
	began.await(p.T, "the charge has begun")
	p.tune, p.around = nil, around
	return func() {
		lands.open()
		reported.await(p.T, "the charge is recorded")
	}
}

type frozenClock struct{ guard.Clock }

func (c frozenClock) AfterFunc(_ time.Duration, f func()) guard.Timer {
	return c.Clock.AfterFunc(time.Hour, f)
}

func TestCachedNothingFoundIsFollowedByARunWithAFreshKey(t *testing.T) {
	p := newPayments(t, paySaga(patient, "timeout: 500ms, recheck: off"))
	foundNothing := newGate(t)
	var calls atomic.Int32
	p.afterRefund = func(undoCall) error {
		if calls.Add(1) == 1 {
			foundNothing.open()
			<-t.Context().Done()
		}
		return nil
	}
	thaw := p.frozenCharge()
	kill := p.serve()
	p.cancel()
	foundNothing.await(t, "the blind refund has found nothing")
	kill()
	thaw()
	p.serve()
	p.compensated("s")
	p.expect(1, refund{"s:pay/undo/2", false})
}

func TestLateSuccessDuringTheRecheckStartsNoThirdRun(t *testing.T) {
	p := newPayments(t, paySaga(patient, "timeout: 1h, recheck: 50ms"))
	recheckSent, release := newGate(t), newGate(t)
	p.around = hold(release, func(req *participant.Request) bool {
		if req.Phase != events.PhaseUndo || req.Command.Undo.Run != 2 {
			return false
		}
		recheckSent.open()
		return true
	})
	thaw := p.frozenCharge()
	p.serve()
	p.cancel()
	recheckSent.await(t, "the recheck is in flight")
	thaw()
	p.Await("s", "the late success is known", func(s *client.Saga) bool { return s.Steps[0].Late })
	release.open()
	if undo := p.compensated("s").Steps[0].Compensation; undo.Run != 2 {
		t.Errorf("%d runs, want 2", undo.Run)
	}
	p.expect(1, refund{"s:pay/undo/2", false})
}

func TestDuplicateAnswerToRunOneSettlesNothingOfRunTwo(t *testing.T) {
	p := newPayments(t, paySaga("timeout: 1h, retry: {attempts: 1}", "timeout: 1h, recheck: 50ms"))
	p.onCharge = func(call) error { return errLost }
	release, firstAnswer := newGate(t), make(chan []byte, 1)
	p.around = both(
		hold(release, func(req *participant.Request) bool { return req.Phase == events.PhaseUndo && req.Command.Undo.Run == 2 }),
		watch(func(req *participant.Request, reply *participant.Reply) {
			if reply.Result.Run == 1 && len(firstAnswer) == 0 {
				body, _ := guard.Encode(&guard.Request{Service: "pay", ID: req.ID, Phase: req.Phase, Command: req.Command}, reply.Result)
				firstAnswer <- body
			}
		}))
	p.serve()
	p.Start("pay", "s", nil)
	p.Await("s", "run 2 is under way", func(s *client.Saga) bool {
		return s.Steps[0].Compensation != nil && s.Steps[0].Compensation.Run == 2
	})
	p.land("s:pay")
	store := p.Store()
	deliver(p.Site, store, "s", store.Namespace.Result(store.Partition("s"), "pay"), <-firstAnswer)
	if s, _ := p.Client.Get(p.Ctx, "s"); !slices.Equal(s.Owed, []string{"pay"}) || s.Steps[0].Status != client.StepCompensating {
		t.Fatalf("after the duplicate: %+v", s)
	}
	release.open()
	p.compensated("s")
	p.expect(1, refund{"s:pay/undo/2", true})
}

func TestDeclineOfARedeliveredAttemptSaysThatOneIsUnknown(t *testing.T) {
	p := newPayments(t, paySaga(patient, patientUndo))
	began := newGate(t)
	p.onCharge = func(c call) error {
		if began.isOpen() {
			return participant.Decline("limit", "the call that died used it up")
		}
		p.land(c.Key)
		began.open()
		<-t.Context().Done()
		return errLost
	}
	var decline atomic.Pointer[events.Result]
	p.around = watch(func(_ *participant.Request, reply *participant.Reply) {
		if reply.Result.Outcome == events.Declined {
			decline.Store(reply.Result)
		}
	})
	kill := p.serve()
	p.Start("pay", "s", nil)
	began.await(t, "the charge has begun")
	kill()
	p.serve()
	natstest.Eventually(t, "the attempt is redelivered and declined", func() bool { return decline.Load() != nil })
	if r := decline.Load(); r.Attempt != 1 || !r.UnknownAttempt {
		t.Errorf("the decline is %+v", r)
	}
	p.compensated("s")
	p.expect(1, refund{"s:pay/undo", true})
}
