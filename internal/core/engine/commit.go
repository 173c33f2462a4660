package engine

import (
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
)

// maxInputs bounds the inputs that share one commit.
const maxInputs = 64

// commit applies the inputs that have queued up. Start is the plan of a saga that begins.
func (e *Engine) commit(s *slot, start *plan.Plan) {
	r, now := ready{sendsOutbox: true}, e.now()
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
		r.verdicts = append(r.verdicts, verdict{refusal: decision.Refusal, notes: decision.Notes})
		r.outbox = append(r.outbox, s.record.Saga.Render(decision.Sends, e.address(s))...)
		// A lifecycle event must be rendered again from the state that it tells of, and few refusals are remembered.
		if decision.Refusal != nil || tellsOfChange(decision.Sends) {
			break
		}
	}
	r.Commit = s.record.Encode()
	e.carryOut(s, r)
}

func tellsOfChange(sends []machine.Send) bool {
	return slices.ContainsFunc(sends, func(send machine.Send) bool { return send.Change != "" })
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
	e.carryOut(s, ready{verdicts: []verdict{{refusal: refusal}}})
}
