package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
)

// maxInputs bounds the inputs that share one commit.
const maxInputs = 64

// commit applies the inputs that have queued up, and stores the result. Start is the plan of a saga that begins.
func (e *Engine) commit(s *slot, start *plan.Plan) {
	var messages []machine.Message
	now, n := e.now(), 0
	if s.record != nil {
		s.record.Outbox = nil // it has been sent
	}
	for _, entry := range s.queue[:min(len(s.queue), maxInputs)] {
		var decision machine.Decision
		if s.record == nil {
			var state *machine.State
			state, decision = machine.Begin(start, entry.input, now)
			s.record = record.New(state, entry.input)
		} else {
			decision = s.record.Saga.Apply(entry.input, now)
		}
		s.record.Took(entry.input, decision)
		entry.notes = decision.Notes
		messages = append(messages, s.record.Saga.Render(decision.Sends, e.address(s))...)
		// A lifecycle event must be rendered again from the state that it tells of, and few refusals are remembered.
		if n++; decision.Refusal != nil || tellsOfChange(decision.Sends) {
			break
		}
	}
	commit := s.record.Encode()
	var pages []job
	for _, page := range commit.Pages {
		pages = append(pages, func(done func(error)) {
			e.Store.Put(page.Key, page.Value, func(_ uint64, err error) { done(err) })
		})
	}
	e.persistAll("storing a saga's page", pages, func() { e.swap(s, n, messages, 0) })
}

func tellsOfChange(sends []machine.Send) bool {
	return slices.ContainsFunc(sends, func(send machine.Send) bool { return send.Change != "" })
}

// swap writes the head. A write that timed out is repeated as it was: if it did land, that is a conflict like any
// other, and the record then read shows that these inputs are applied.
func (e *Engine) swap(s *slot, n int, messages []machine.Message, failures int) {
	r := s.record
	e.Store.Swap(s.key(), r.Stored, r.Revision, func(revision uint64, err error) {
		switch {
		case errors.Is(err, ErrConflict):
			e.reload(s, err)
		case err != nil:
			e.again(failures, "storing a saga", err, func() { e.swap(s, n, messages, failures+1) })
		default:
			r.Revision = revision
			hint, wanted := r.Hint(s.hint.Partition)
			e.learn(s, hint, wanted)
			for _, entry := range s.queue[:n] {
				s.heard(entry)
			}
			jobs := e.sends(e.paced(s, messages))
			for _, entry := range s.queue[:n] {
				e.Observer.Applied(r.Saga, entry.notes)
				jobs = e.answer(s, entry, r.Refusal(entry.Seq), jobs)
			}
			e.announceEnd(s)
			e.conclude(s, n, jobs)
		}
	})
}

// skip passes over an input that the record has applied. Even a stale record proves that.
func (e *Engine) skip(s *slot) {
	// A cluster's leaders may disagree about the time by this much without our taking it for a restore.
	const skew = time.Minute
	r, entry := s.record, s.queue[0]
	if stored := events.At(entry.Stored); stored > r.LastTime.Add(skew) || (entry.Seq == r.LastSeq && stored != r.LastTime) {
		e.fail("saga %q has applied sequence %d, but another message has that place now: %w", r.Saga.ID, entry.Seq, record.ErrJournalBehind)
		return
	}
	refusal := r.Refusal(entry.Seq)
	if start := entry.input.Start; start != nil {
		refusal = r.Saga.Conflict(start)
	} else if entry.Seq < r.FirstSeq {
		refusal = machine.NotFound(r.Saga.ID)
	}
	e.conclude(s, 1, e.answer(s, entry, refusal, nil))
}

// conclude finishes the first n inputs once the jobs are done. The saga's next commit waits for that too, so a stored
// record never has more than its own outbox unsent.
func (e *Engine) conclude(s *slot, n int, jobs []job) {
	e.persistAll("sending a saga's messages", jobs, func() {
		for _, entry := range s.queue[:n] {
			if entry.input.Timer != nil {
				e.ticked(s)
			}
			e.finish(entry)
		}
		s.queue, s.setbacks = slices.Delete(s.queue, 0, n), 0
		e.resume(s)
	})
}

func (e *Engine) sends(messages []machine.Message) []job {
	jobs := make([]job, len(messages))
	for i, m := range messages {
		jobs[i] = func(done func(error)) { e.Journal.Send(m.Subject, m.Body, done) }
	}
	return jobs
}

// answer tells a request's sender the verdict. If it is a refusal that the sender may not hear, a job that parks the
// request is added to jobs.
func (e *Engine) answer(s *slot, entry *Entry, refusal *machine.Refusal, jobs []job) []job {
	start, client := entry.input.Start, entry.input.Notify()
	notice := record.Notice{Seq: entry.Seq, Refusal: refusal}
	if refusal != nil && e.mayVanish(entry, refusal) {
		jobs = append(jobs, e.park(entry, refusal.Message))
	}
	switch {
	case client == "":
		return jobs
	case refusal != nil:
	case start != nil && start.Quiet && entry.Seq == s.record.FirstSeq:
		return jobs
	default:
		notice.Head = s.record.Stored
	}
	e.Journal.Notify(e.Namespace.Notice(client, events.IDToken(s.hint.Saga)), notice.Encode())
	return jobs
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
