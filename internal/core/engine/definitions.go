package engine

import (
	"errors"

	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
)

// lookup is the answer, or the wait for one, to which plan a name and a version mean.
type lookup struct {
	plan *plan.Plan
	// unknown is the last sequence that is known to name no plan.
	unknown uint64
	waiting []*slot
}

// begin starts a saga, once it knows its plan.
func (e *Engine) begin(s *slot) {
	in := s.queue[0].input
	e.withPlan(s, in.Start.Name, in.Start.Version, func(p *plan.Plan) {
		var refusal *machine.Refusal
		if p == nil {
			refusal = machine.UnknownSaga(in.Start)
		} else {
			refusal = machine.CheckStart(p, in)
		}
		if refusal == nil {
			e.commit(s, p)
			return
		}
		// The id may be that of a saga whose hint waits for this input, so its absence is proved, not guessed.
		e.ifAbsent(s, func() { e.carryOut(s, ready{verdicts: []verdict{{refusal: refusal}}}) })
	})
}

// findTarget gives a migration the plan that it names.
func (e *Engine) findTarget(s *slot) {
	entry := s.queue[0]
	e.withPlan(s, s.record.Saga.Name, entry.input.Operation.Version, func(p *plan.Plan) {
		if entry.input.Operation.Version != "" { // which would mean the current one, and a replay could not know it
			entry.input.Target = p
		}
		entry.hasTarget = true
		e.resume(s)
	})
}

// withPlan calls use with the plan that a slot's next input needs, or with nil if there is none. If that is not known
// yet, it resumes the slot when it is.
func (e *Engine) withPlan(s *slot, name, version string, use func(*plan.Plan)) {
	switch l := e.definitions[name][version]; {
	case l != nil && l.plan != nil:
		use(l.plan)
	case l != nil && l.waiting != nil:
		l.waiting = append(l.waiting, s)
	case l != nil && s.queue[0].Seq <= l.unknown:
		use(nil)
	default:
		l = &lookup{waiting: []*slot{s}}
		if e.definitions[name] == nil {
			e.definitions[name] = map[string]*lookup{}
		}
		e.definitions[name][version] = l
		e.lookUp(name, version, l, 0)
	}
}

func (e *Engine) lookUp(name, version string, l *lookup, failures int) {
	asked := e.read.Seq
	e.Store.Definition(name, version, func(p *plan.Plan, err error) {
		if errors.Is(err, record.ErrDamaged) {
			e.Logger.Error("a definition cannot be read: define it again", "name", name, "cause", err)
		} else if err != nil && !errors.Is(err, record.ErrUnknownSaga) {
			e.retryLater(failures, "reading a definition", err, func() { e.lookUp(name, version, l, failures+1) })
			return
		}
		waiting := l.waiting
		l.plan, l.unknown, l.waiting = p, asked, nil
		for _, s := range waiting {
			e.resume(s)
		}
		if versions := e.definitions[name]; p == nil && versions[version] == l {
			delete(versions, version)
		}
		if len(e.definitions[name]) == 0 {
			delete(e.definitions, name)
		}
	})
}
