package plan

import (
	"cmp"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/saga"
)

// Kind is what a node does. It is the key that makes a step of that kind.
type Kind string

// The kinds of node.
const (
	Do       Kind = "do"
	Wait     Kind = "wait"
	Sleep    Kind = "sleep"
	Emit     Kind = "emit"
	Fail     Kind = "fail"
	Set      Kind = "set"
	Saga     Kind = "saga"
	Lock     Kind = "lock"
	Sequence Kind = "steps"
	Parallel Kind = "parallel"
	Race     Kind = "race"
	Repeat   Kind = "repeat"
	Each     Kind = "for_each"
)

// fillKind gives a node its kind, and what belongs to that. It reports false for a step of no kind.
func (c *compiler) fillKind(n *Node, s saga.Step) bool {
	switch {
	case s.Do != "":
		n.Kind, n.Value = Do, c.template(s.With)
		n.Service, n.Action, _ = strings.Cut(s.Do, ".")
		n.Policy = newPolicy(cmp.Or(s.Timeout, c.defaults.Timeout), cmp.Or(s.Deadline, c.defaults.Deadline), s.Retry, c.defaults.Retry)
	case s.Wait != "":
		n.Kind, n.Value, n.Duration, n.DurationExpr = Wait, c.text(s.Wait), s.Timeout, c.text(s.TimeoutExpr)
		if !strings.Contains(s.Wait, "${") {
			n.Signal, c.plan.Queued[s.Wait] = s.Wait, s.Consume
		}
	case s.Sleep != 0 || s.SleepExpr != "" || s.SleepUntil != "":
		n.Kind, n.Value, n.Duration, n.DurationExpr = Sleep, c.text(s.SleepUntil), s.Sleep, c.text(s.SleepExpr)
	case s.Emit != nil:
		n.Kind, n.Value = Emit, c.template(s.With)
		n.Service, n.Action, n.Event = events.EmitService, emitAction, c.event(s.Emit)
		n.Policy = newPolicy(s.Timeout, s.Deadline, s.Retry, saga.Retry{})
	case s.Fail != nil:
		n.Kind, n.Value = Fail, c.template(map[string]any{"code": s.Fail.Code, "message": s.Fail.Message, "details": s.Fail.Details})
	case s.Set != nil:
		n.Kind, n.Value = Set, c.template(s.Set)
	case s.Saga != "":
		n.Kind, n.Value, n.Service, n.Action = Saga, c.template(s.With), childService, s.Saga
		if s.Compensate == nil && !n.AfterFailure {
			n.Undo = &Undo{Service: childService, Action: s.Saga}
		}
	case s.Lock != nil:
		n.Kind, n.Value, n.Permits, n.Duration, n.DurationExpr = Lock, c.template(s.Lock), max(s.Permits, 1), s.Timeout, c.text(s.TimeoutExpr)
	case len(s.Steps) > 0:
		c.group(n, Sequence, s.Rollback, s.Steps)
	case len(s.Parallel) > 0:
		c.group(n, Parallel, s.Rollback, s.Parallel)
	case len(s.Race) > 0:
		c.group(n, Race, s.Rollback, s.Race)
	default:
		return false
	}
	return true
}

func (c *compiler) group(n *Node, kind Kind, order saga.Order, children []saga.Step) {
	n.Kind = kind
	c.orderRollback(n, order)
	for _, child := range children {
		c.step(n, child)
	}
}

const (
	emitAction = "emit"
	// childService stands where a service would, in what a saga is said to wait for.
	childService = "$saga"
)

func (c *compiler) event(e *saga.Emit) *Event {
	event := &Event{Subject: e.Subject, Type: e.Type}
	if e.Source != "" || e.Attributes != nil {
		event.Envelope = c.template(map[string]any{"source": e.Source, "attributes": e.Attributes})
	}
	return event
}
