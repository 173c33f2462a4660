package sagajet

import (
	"time"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
)

// Option is a setting of a step or group. Each is the key of the same name in docs/language.md.
type Option func(*Flow, *saga.Step)

// Name names a step. The default is its action's, signal's or error's name; a second use gets "_2".
func Name(name string) Option { return func(_ *Flow, s *saga.Step) { s.Name = name } }

// When skips the step or group unless the condition holds.
func When(condition Value[bool]) Option {
	return func(f *Flow, s *saga.Step) {
		if s.When != "" {
			f.mistake("When", "join the conditions with All", "it is given twice")
		}
		// A loop's own item, index or previous would hide those that the condition means.
		switch {
		case s.ForEach != nil:
			f = f.nested(eachBody)
		case s.Repeat != nil:
			f = f.nested(repeatBody)
		}
		s.When = f.use("When", condition)
	}
}

// Description says what a step is for.
func Description(text string) Option { return func(_ *Flow, s *saga.Step) { s.Description = text } }

// Timeout bounds one attempt, or a [Wait], an [Await] or a [Flow.Lock].
func Timeout(d time.Duration) Option { return func(_ *Flow, s *saga.Step) { s.Timeout = d } }

// TimeoutOf is [Timeout] with a duration that the saga computes. It does not go with a call or an event.
func TimeoutOf(d Value[time.Duration]) Option {
	return func(f *Flow, s *saga.Step) { s.TimeoutExpr = f.duration("TimeoutOf", d) }
}

// Deadline bounds all of a step's attempts together.
func Deadline(d time.Duration) Option { return func(_ *Flow, s *saga.Step) { s.Deadline = d } }

// Retry gives a step's retry policy.
func Retry(policy saga.Retry) Option { return func(_ *Flow, s *saga.Step) { s.Retry = policy } }

// OnError handles the step's or group's errors that have one of the codes, or all if none is given, so that the saga goes on.
func OnError(then saga.Recovery, codes ...string) Option {
	return func(_ *Flow, s *saga.Step) { s.OnError = saga.OnError{Then: then, Codes: codes} }
}

// Pivot marks the step after whose success the saga only goes forward.
func Pivot() Option { return func(_ *Flow, s *saga.Step) { s.Pivot = true } }

// Concurrency says how many items of a [ForEach] run at once.
func Concurrency(n int) Option { return func(_ *Flow, s *saga.Step) { s.Concurrency = n } }

// Rollback gives the order in which a group's steps are compensated.
func Rollback(order saga.Order) Option { return func(_ *Flow, s *saga.Step) { s.Rollback = order } }

// Compensate gives the settings of the step's compensation. Its Do defaults to the action's Undo.
func Compensate(c saga.Compensation) Option {
	return func(_ *Flow, s *saga.Step) {
		own := c
		if given := s.Compensate; given != nil && !own.None && own.Do == "" && own.Emit == nil {
			own.Do, own.Emit = given.Do, given.Emit
			if own.Emit != nil && own.With == nil {
				own.With = given.With
			}
		}
		s.Compensate = &own
	}
}

// NoUndo says that the step needs no undo, as a query does, so that it is never owed.
func NoUndo() Option { return Compensate(saga.Compensation{None: true}) }

// UndoBy compensates a [Wait], [Let] or [Flow.Emit] with an ordinary action, whose input has the fields key, input, output
// and cause.
func UndoBy(service *Service, action participant.Handler) Option {
	return func(f *Flow, s *saga.Step) {
		if s.Compensate == nil {
			s.Compensate = new(saga.Compensation)
		}
		s.Compensate.Do = f.enlist(service, action) + action.Describe().Name
	}
}

// Permits lets n sagas hold the keys of a [Flow.Lock] at once.
func Permits(n int) Option { return func(_ *Flow, s *saga.Step) { s.Permits = n } }

// Details gives the details of the error of a [Flow.Fail].
func Details(value Operand) Option {
	return func(f *Flow, s *saga.Step) {
		if s.Fail == nil {
			f.mistake("Details", "leave it out", "it goes only with Fail")
			return
		}
		s.Fail.Details = f.use("Details", value)
	}
}
