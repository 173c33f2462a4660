package sagajet

import (
	"cmp"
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
			f.mistake("When", `join the conditions with Expr[bool]("$1 && $2", a, b)`, "it is given twice")
		}
		for _, n := range condition.needs {
			if n.item && s.ForEach != nil {
				f.mistake("When", "put the ForEach in Steps, and the When on that", "a ForEach hides the item and index of the outer one")
			}
		}
		s.When = f.use("When", condition)
	}
}

// Timeout bounds one attempt, or a [Wait].
func Timeout(d time.Duration) Option { return func(_ *Flow, s *saga.Step) { s.Timeout = d } }

// Deadline bounds all of a step's attempts together.
func Deadline(d time.Duration) Option { return func(_ *Flow, s *saga.Step) { s.Deadline = d } }

// Retry gives a step's retry policy.
func Retry(policy saga.Retry) Option { return func(_ *Flow, s *saga.Step) { s.Retry = policy } }

// OnError handles the step's errors that have one of the codes, or all if none is given, so that the saga goes on.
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
		if s.Compensate != nil && !own.None {
			own.Do = cmp.Or(own.Do, s.Compensate.Do)
		}
		s.Compensate = &own
	}
}

// NoUndo says that the step needs no undo, as a query does, so that it is never owed.
func NoUndo() Option { return Compensate(saga.Compensation{None: true}) }

// UndoBy compensates a [Wait] or [Flow.Emit] with an ordinary action, whose input has the fields key, input, output
// and cause.
func UndoBy(service *Service, action participant.Handler) Option {
	return func(f *Flow, s *saga.Step) {
		if s.Compensate == nil {
			s.Compensate = new(saga.Compensation)
		}
		s.Compensate.Do = f.enlist(service, action) + action.Describe().Name
	}
}
