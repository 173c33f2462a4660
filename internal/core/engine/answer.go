package engine

import (
	"cmp"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/record"
)

// notify tells a request's sender the verdict, if it listens and there is one to tell.
func (e *Engine) notify(s *slot, entry *Entry, v verdict) {
	start, client := entry.input.Start, entry.input.Notify()
	notice := record.Notice{Seq: entry.Seq, Refusal: v.refusal}
	switch {
	case client == "":
		return
	case v.refusal != nil:
	case v.parkFor != "", start != nil && start.Quiet && entry.Seq == s.record.FirstSeq:
		return
	default:
		notice.Head = s.record.Stored
	}
	e.Journal.Notify(e.Namespace.Notice(client, events.IDToken(s.hint.Saga)), notice.Encode())
}

// mayVanish reports whether the sender of a refused start or signal may believe that it will be acted on. A sender that
// stops listening is told "stored, not confirmed". A refused operation carries no data, and is not worth parking.
func (e *Engine) mayVanish(entry *Entry, refusal *machine.Refusal) bool {
	in := entry.input
	var patienceMillis int64
	switch {
	case in.Start != nil && (in.Start.Notify == "" || refusal.Code == machine.RefusedUnknownSaga):
		return true // a client that listens has checked the name, and believes in the saga
	case in.Start != nil:
		patienceMillis = in.Start.PatienceMillis
	case in.Signal != nil && in.Signal.Notify != "":
		patienceMillis = in.Signal.PatienceMillis
	default:
		return false
	}
	patience := cmp.Or(time.Duration(patienceMillis)*time.Millisecond, record.Patience)
	// The last third is left for the notice's way to the sender.
	return e.Clock.Now().Sub(entry.Stored) >= patience*2/3
}

func (e *Engine) announceEnd(s *slot) {
	if r := s.record; r.Saga.Status.Ended() && tellsOfChange(r.Outbox) {
		subject := e.Namespace.Notice(cmp.Or(r.Notify, record.NoClient), events.IDToken(r.Saga.ID))
		e.Journal.Notify(subject, record.Notice{Head: r.Stored}.Encode())
	}
}

func (e *Engine) park(entry *Entry, reason string) job {
	m := Parked{Entry: entry, Saga: entry.input.Saga, Reason: reason}
	if start := entry.input.Start; start != nil {
		m.Name = start.Name
	}
	return func(done func(error)) { e.Store.Park(m, done) }
}
