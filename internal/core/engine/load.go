package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/core/retention"
)

// work begins the next piece of work on a slot's queue, unless a read or write for it is under way.
func (e *Engine) work(s *slot) {
	switch {
	case s.busy || e.err != nil:
		return
	case len(s.queue) == 0:
		e.becomeIdle(s)
		return
	}
	s.busy = true
	switch entry := s.queue[0]; {
	case s.record != nil && entry.Seq <= s.record.LastSeq:
		e.skip(s)
	case s.record != nil:
		e.commit(s, nil)
	case !s.absent && !e.likelyNew(s, entry):
		e.load(s)
	case entry.input.Start != nil:
		e.begin(s)
	default:
		e.proveAbsent(s)
	}
}

// resume is called when a slot's read or write is over.
func (e *Engine) resume(s *slot) {
	s.busy = false
	e.work(s)
}

// likelyNew saves the read before most starts: if the saga exists after all, its first write fails.
// A large input is not risked, since its page would be left behind.
func (e *Engine) likelyNew(s *slot, entry *Entry) bool {
	start := entry.input.Start
	return start != nil && entry.Seq > e.Seen && s.failures == 0 && s.hint.LastSeq == 0 && !record.Large(start.Input)
}

// reload drops a record that has lost a compare-and-set. Its inputs are still in the queue.
func (e *Engine) reload(s *slot, cause error) {
	e.unload(s)
	s.absent = false
	s.failures++
	if s.failures == 1 {
		e.resume(s)
		return
	}
	e.retryLater(s.failures-2, "storing a saga", cause, func() { e.resume(s) })
}

func (e *Engine) load(s *slot) {
	// A server that has just lost its leadership may lack a page, so damage is believed only when it lasts.
	const readsOfDamage = 8
	e.Store.Load(s.hint.Saga, func(r *record.Record, err error) {
		s.damagedReads++
		if !errors.Is(err, record.ErrDamaged) {
			s.damagedReads = 0
		}
		switch {
		case s.damagedReads > readsOfDamage:
			s.damagedReads = 0
			e.parkAll(s, err)
		case errors.Is(err, retention.ErrDoubtful):
			e.doubt(s, r)
		case err != nil:
			s.failures++
			e.retryLater(s.failures, "reading a saga", err, func() { e.resume(s) })
		case r == nil:
			s.absent = true
			e.resume(s)
		default:
			e.loaded(s, r)
		}
	})
}

// loaded sends again an outbox that no position has passed, since whoever stored it may have died before sending it.
func (e *Engine) loaded(s *slot, r *record.Record) {
	s.record, s.sizeRead = r, r.Size()
	hint, wanted := r.Hint(s.hint.Partition)
	passed := r.LastSeq <= max(e.watermark().Seq, e.Positions[hint.Partition].Seq)
	if e.someUntracked && passed && wanted && s.hint.LastSeq == 0 {
		s.noteHint(hint, 0)
	}
	e.noteStored(s, hint, wanted)
	if passed {
		e.resume(s)
		return
	}
	e.carryOut(s, ready{sendsOutbox: true, outbox: r.Saga.Render(r.Outbox, e.address(s))})
}

// lookup is the answer, or the wait for one, to which version of a name is current.
type lookup struct {
	plan *plan.Plan
	// unknown is the last sequence whose start is known to name no saga.
	unknown uint64
	waiting []*slot
}

// begin starts a saga, once it knows the current version of its name.
func (e *Engine) begin(s *slot) {
	entry := s.queue[0]
	name := entry.input.Start.Name
	l := e.definitions[name]
	switch {
	case l != nil && l.plan != nil:
		if refusal := machine.CheckStart(l.plan, entry.input); refusal != nil {
			e.ifAbsent(s, func() { e.carryOut(s, ready{verdicts: []verdict{{refusal: refusal}}}) })
		} else {
			e.commit(s, l.plan)
		}
	case l != nil && l.waiting != nil:
		l.waiting = append(l.waiting, s)
	case l != nil && entry.Seq <= l.unknown:
		// The id may be that of a saga whose hint waits for this input, so its absence is proved, not guessed.
		e.ifAbsent(s, func() { e.carryOut(s, ready{verdicts: []verdict{{refusal: machine.UnknownSaga(name)}}}) })
	default:
		l = &lookup{waiting: []*slot{s}}
		e.definitions[name] = l
		e.lookUp(name, l, 0)
	}
}

func (e *Engine) lookUp(name string, l *lookup, failures int) {
	asked := e.read.Seq
	e.Store.Definition(name, func(p *plan.Plan, err error) {
		if errors.Is(err, record.ErrDamaged) {
			e.Logger.Error("a definition cannot be read: define it again", "name", name, "cause", err)
		} else if err != nil && !errors.Is(err, record.ErrUnknownSaga) {
			e.retryLater(failures, "reading a definition", err, func() { e.lookUp(name, l, failures+1) })
			return
		}
		waiting := l.waiting
		l.plan, l.unknown, l.waiting = p, asked, nil
		for _, s := range waiting {
			e.resume(s)
		}
		if p == nil && e.definitions[name] == l {
			delete(e.definitions, name)
		}
	})
}

// ifAbsent calls then once the store has confirmed that the saga has no record, and reads it anew otherwise.
func (e *Engine) ifAbsent(s *slot, then func()) {
	e.Store.Check(s.key(), 0, func(err error) {
		if err != nil {
			e.reload(s, err)
		} else {
			then()
		}
	})
}

// proveAbsent passes over the inputs of a saga that has no record, once the store has confirmed that.
func (e *Engine) proveAbsent(s *slot) {
	n := 0
	for n < len(s.queue) && s.queue[n].input.Start == nil {
		n++
	}
	e.ifAbsent(s, func() {
		for _, entry := range s.queue[:n] {
			if entry.input.Result != nil {
				e.Observer.PassedOver(entry, "the result is for no saga")
			}
		}
		e.noteStored(s, record.Hint{Saga: s.hint.Saga, Partition: s.hint.Partition, LastSeq: s.queue[n-1].Seq}, false)
		e.carryOut(s, ready{verdicts: slices.Repeat([]verdict{{refusal: machine.NotFound(s.hint.Saga)}}, n)})
	})
}

// parkAll parks the inputs of a saga whose record cannot be read, so that the partition goes on.
func (e *Engine) parkAll(s *slot, cause error) {
	e.Logger.Error("a saga's record cannot be read, so its inputs are parked", "saga_id", s.hint.Saga, "cause", cause)
	verdicts := make([]verdict, len(s.queue))
	for i, entry := range s.queue {
		if entry.input.Timer == nil {
			verdicts[i].parkFor = cause.Error()
		}
	}
	if s.hint.Due != 0 {
		s.hint.Due = e.now().Add(time.Minute)
	}
	e.carryOut(s, ready{verdicts: verdicts})
}

// doubt parks the next input of a saga whose record may have been dropped. Only a person's pause or abandon is applied,
// and the record is believed from then on.
func (e *Engine) doubt(s *slot, r *record.Record) {
	entry := s.queue[0]
	if op := entry.input.Operation; op != nil && (op.Verb == events.VerbPause || op.Verb == events.VerbAbandon) {
		e.loaded(s, r)
		return
	}
	var v verdict
	if entry.input.Timer == nil {
		e.Logger.Warn("an input is parked", "saga_id", s.hint.Saga, "cause", retention.ErrDoubtful)
		v.parkFor = retention.ErrDoubtful.Error()
		v.refusal = &machine.Refusal{Code: machine.RefusedConflict, Message: v.parkFor}
	}
	e.noteStored(s, record.Hint{Saga: s.hint.Saga, Partition: s.hint.Partition, LastSeq: entry.Seq}, false)
	e.carryOut(s, ready{verdicts: []verdict{v}})
}
