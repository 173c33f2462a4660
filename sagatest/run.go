package sagatest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/testkit/vtime"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

const (
	// hop is how long a message travels.
	hop = time.Millisecond
	// maxInputs stops a saga that would be polled for ever.
	maxInputs = 1_000_000
)

// run is the coordinator of one saga.
type run struct {
	Case
	*vtime.Loop
	state    *machine.State
	inputs   uint64
	armed    events.Millis
	services map[string]*service
	emitted  map[string]bool

	faults []Fault
	struck map[Fault]bool
	// possible lists the faults that this run had a place for, in order.
	possible []Fault
	offered  map[Fault]bool
	// held are the deliveries and calls that wait for a step to be given up, or for its compensation's first run.
	held, landing map[string]func()

	story  story
	result *Result
	// broken is why the run counts as a failure.
	broken error
}

// plans are compiled once for all the runs of a sweep.
type plans map[string]*plan.Plan

func (all plans) of(c Case) (*plan.Plan, error) {
	if c.Saga == nil {
		return nil, errors.New("the Case has no Saga")
	}
	definition, err := c.Saga.Definition()
	if err != nil {
		return nil, err
	}
	version := definition.Version()
	if all[version] == nil {
		all[version], err = plan.Compile(definition)
	}
	return all[version], err
}

// play returns an error for a case that cannot be run at all.
func play(c Case, faults []Fault, compiled plans) (*run, error) {
	r := &run{
		Case: c, Loop: vtime.New(time.Now().Truncate(time.Second)), faults: faults, result: new(Result), emitted: map[string]bool{},
		struck: map[Fault]bool{}, offered: map[Fault]bool{}, held: map[string]func(){}, landing: map[string]func(){},
	}
	defer r.Close()
	p, err := compiled.of(c)
	if err != nil {
		return nil, err
	}
	id := cmp.Or(c.ID, "test")
	input, err := jsonx.Marshal(c.Input)
	if err != nil {
		return nil, fmt.Errorf("the input cannot be written as JSON: %w", err)
	}
	if err := cmp.Or(events.CheckID(id), events.CheckPayload("the input", input), r.openServices()); err != nil {
		return nil, err
	}
	var decision machine.Decision
	r.state, decision = machine.Begin(p.WithRules(edition.Newest), &machine.Input{Seq: 1, Stored: r.Now(), Saga: id, Start: &events.Start{Input: input}}, 0)
	r.act(decision)
	r.settle()
	if r.state.Status == events.Stuck && r.strikes(Repaired()) {
		r.apply(machine.Input{Operation: &events.Operation{Verb: events.VerbRetry, Force: true}})
		r.settle()
	}
	if !r.state.Status.Ended() {
		r.fail("the saga is still %s, and waits for a signal that the Case's Signals lack", r.state.Status)
	}
	r.result.Saga, r.result.story = client.View(r.state), r.story
	r.result.Elapsed = r.state.Ended.Time().Sub(r.state.Created.Time())
	return r, nil
}

func (r *run) settle() {
	for r.broken == nil && r.Step() {
		continue
	}
}

func (r *run) fail(format string, args ...any) {
	r.broken = cmp.Or(r.broken, fmt.Errorf(format, args...))
}

func (r *run) check() {
	if r.broken == nil && r.Check != nil {
		r.broken = r.Check(r.result)
	}
}

// meets notes that a fault could strike here, and reports whether it is one of this run's.
func (r *run) meets(f Fault) bool {
	if r.struck[Repaired()] {
		return false
	}
	if !r.offered[f] && f.kind != repaired {
		r.offered[f], r.possible = true, append(r.possible, f)
	}
	return slices.Contains(r.faults, f)
}

// strikes reports whether a fault strikes here. It does so only once.
func (r *run) strikes(f Fault) bool {
	if !r.meets(f) || r.struck[f] {
		return false
	}
	if r.struck[f] = true; f.kind == repaired {
		r.tell("person", tales[f.kind])
	} else {
		r.tell("FAULT", f.step, tales[f.kind])
	}
	return true
}

// lasts is strikes for a fault that goes on.
func (r *run) lasts(f Fault) bool { return r.strikes(f) || r.meets(f) }

func (r *run) apply(in machine.Input) {
	if r.inputs++; r.inputs > maxInputs {
		r.fail("the saga has not ended after %d messages: is a handler pending for ever?", maxInputs)
	}
	in.Seq, in.Stored, in.Saga = r.inputs+1, r.Now(), r.state.ID
	r.act(r.state.Apply(&in, 0))
}

// act carries out a decision.
func (r *run) act(decision machine.Decision) {
	for _, message := range r.state.Render(decision.Sends, machine.Address{}) {
		if route, _ := events.Namespace("").Route(message.Subject); route.Kind == events.KindCommand {
			req, _ := guard.Decode(route.Service, message.Body) // the machine wrote it
			r.send(req)
		}
	}
	for i := range decision.Notes {
		r.watch(&decision.Notes[i])
	}
	if due := r.state.Due; due != 0 && due != r.armed {
		r.armed = due
		r.After(due.Time().Sub(r.Now()), func() {
			if r.armed == due {
				r.armed = 0
				r.apply(machine.Input{Timer: &events.Timer{}})
			}
		})
	}
}

// watch tells of what the machine decided, and plays the people who send signals and cancel.
func (r *run) watch(n *machine.Note) {
	if n.Kind != machine.NoteIgnored && n.Kind != machine.NoteSent && n.Attempt <= toldTries && n.Poll <= toldTries {
		r.tell("saga", n.String())
	}
	switch n.Kind {
	case machine.NoteSent:
		if n.Phase == events.PhaseDo {
			r.maybeCancel(n.Step)
		}
	case machine.NoteSleeping:
		r.maybeCancel(n.Step)
	case machine.NoteWaiting:
		r.maybeCancel(n.Step)
		if n.Took == 0 || !r.strikes(TimedOut(n.Step)) {
			r.signal(n.Why)
		}
	case machine.NoteUndoEnded, machine.NoteUndoFailed, machine.NoteVoided:
		r.release(r.held, n.Step)
	}
}

func (r *run) release(waiting map[string]func(), step string) {
	if f := waiting[step]; f != nil {
		delete(waiting, step)
		r.GoAfter(hop, f)
	}
}

func (r *run) maybeCancel(step string) {
	if !r.state.Pivoted && r.strikes(Cancelled(step)) {
		r.After(hop, func() { r.apply(machine.Input{Operation: &events.Operation{Verb: events.VerbCancel}}) })
	}
}

func (r *run) signal(name string) {
	value, given := r.Signals[name]
	if !given {
		return
	}
	data, err := jsonx.Marshal(value)
	if err = cmp.Or(err, events.CheckSignal(name, data)); err != nil {
		r.fail("signal %q cannot be sent: %w", name, err)
	}
	r.After(2*hop, func() { r.apply(machine.Input{Signal: &events.Signal{Signal: name, Data: data}}) })
}
