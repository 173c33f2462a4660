package sagatest

import (
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/broker"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
)

// maxInputs stops a saga that would be polled for ever.
const maxInputs = 1_000_000

// instance is the case's saga, or one of its descendants.
type instance struct {
	*machine.State
	// path names the step that a child runs for. It is empty for the case's own saga.
	path    string
	timerAt events.Millis
	retried bool
}

// pathOf returns what faults and completions call a step: for a child's, "STEP.CHILDS_STEP".
func (s *instance) pathOf(step string) string {
	if s.path == "" {
		return step
	}
	return s.path + "." + step
}

// apply gives an input to its saga, which it may start.
func (r *run) apply(in machine.Input) {
	r.seq++
	if r.seq > maxInputs {
		r.fail("the saga has not ended after %d messages: is a handler pending for ever?", maxInputs)
	}
	in.Seq, in.Stored = r.seq, r.Now()
	var refusal *machine.Refusal
	if s := r.byID[in.Saga]; s != nil {
		decision := s.Apply(&in, 0)
		r.act(s, decision)
		refusal = decision.Refusal
	} else if in.Start != nil {
		refusal = r.begin(&in)
	}
	if refusal == nil {
		return
	}
	if answer, awaited := machine.Bounce(&in, refusal, machine.Address{}); awaited {
		r.publish(answer)
	}
}

func (r *run) begin(in *machine.Input) *machine.Refusal {
	s := new(instance)
	if in.Parent != nil {
		s.path = r.byID[in.Parent.Saga].pathOf(in.Parent.Step)
	}
	p := r.catalog.byName[in.Start.Name]
	if p == nil {
		r.fail("step %s runs the saga %q: add it, or a stand-in for it, to the Case's Children", s.path, in.Start.Name)
		return nil
	}
	if refusal := machine.CheckStart(p, in); refusal != nil {
		return refusal
	}
	var decision machine.Decision
	s.State, decision = machine.Begin(p.WithRules(edition.Newest), in, 0)
	r.sagas, r.byID[s.ID] = append(r.sagas, s), s
	r.act(s, decision)
	return nil
}

// act carries out a decision.
func (r *run) act(s *instance, decision machine.Decision) {
	for _, message := range s.Render(decision.Sends, machine.Address{}) {
		r.publish(message)
	}
	for i := range decision.Notes {
		r.watch(s, &decision.Notes[i])
	}
	r.setTimer(&s.timerAt, s.Due, func() { r.apply(machine.Input{Saga: s.ID, Timer: &events.Timer{}}) })
}

// setTimer calls fire when due, unless the timer has been set to another time by then.
func (r *run) setTimer(timer *events.Millis, due events.Millis, fire func()) {
	if due == 0 || due == *timer {
		return
	}
	*timer = due
	r.After(due.Time().Sub(r.Now()), func() {
		if *timer == due {
			*timer = 0
			fire()
		}
	})
}

// publish takes a message to a service, the broker or another saga. The machine wrote it, so it can be read.
func (r *run) publish(message machine.Message) {
	switch route, _ := events.Namespace("").Route(message.Subject); route.Kind {
	case events.KindCommand:
		req, _ := guard.Decode(route.Service, message.Body)
		r.send(req)
	case events.KindTimer:
		if in := broker.Read(route, message.Body); in != nil {
			r.After(hop, func() { r.tellBroker(*in.Message) })
		} else {
			in, _ := machine.ReadInput(route, message.Body, 0, r.Now())
			r.After(hop, func() { r.apply(*in) })
		}
	}
}

// watch tells of what the machine decided, and plays whoever signals, cancels or holds a key.
func (r *run) watch(s *instance, n *machine.Note) {
	if n.Kind != machine.NoteIgnored && n.Kind != machine.NoteSent && n.Attempt <= toldTries && n.Poll <= toldTries {
		r.tellNote(s, n)
	}
	step := s.pathOf(n.Step)
	switch n.Kind {
	case machine.NoteSent:
		if n.Phase == events.PhaseDo {
			r.maybeCancel(step)
		}
	case machine.NoteSleeping:
		r.maybeCancel(step)
	case machine.NoteWaiting:
		r.maybeCancel(step)
		if (n.Took > 0 || racesASleep(s.Step(n.Step).Definition())) && r.strikes(TimedOut(step)) {
			r.muted[n.Why] = true
		} else if data, given := r.Signals[n.Why]; given {
			r.After(2*hop, func() { r.signal(s, n.Why, data) })
		}
	case machine.NoteLocking:
		r.maybeCancel(step)
		if n.Took > 0 && r.strikes(TimedOut(step)) {
			r.whenIdle = append(r.whenIdle, r.takeKeys(s.Step(n.Step).LockKeys()))
		}
	case machine.NoteAwaiting:
		r.resendOutcomes(step)
	case machine.NoteUndoEnded, machine.NoteUndoFailed, machine.NoteVoided:
		r.release(r.held, step)
	}
}

// racesASleep reports whether a step is in a race with a branch that begins with a sleep, which is its time limit.
func racesASleep(node *plan.Node) bool {
	for branch := node; branch.Parent != nil; branch = branch.Parent {
		if branch.Parent.Kind == plan.Race && slices.ContainsFunc(branch.Parent.Children, func(other *plan.Node) bool {
			return other != branch && beginsWithSleep(other)
		}) {
			return true
		}
	}
	return false
}

func beginsWithSleep(node *plan.Node) bool {
	return node.When == nil && (node.Kind == plan.Sleep || (node.Kind == plan.Sequence && beginsWithSleep(node.Children[0])))
}

func (r *run) maybeCancel(step string) {
	if root := r.sagas[0]; !root.Pivoted && !root.RollingBack && r.strikes(Cancelled(step)) {
		r.After(hop, func() { r.apply(machine.Input{Saga: root.ID, Operation: &events.Operation{Verb: events.VerbCancel}}) })
	}
}
