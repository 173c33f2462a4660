package sagajet

import (
	"context"
	"fmt"
	"reflect"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/saga"
)

// Signal is the name of a signal whose data is a T.
//
//	const approved = sagajet.Signal[Approval]("approved")
type Signal[T any] string

// Wait adds a step that waits for a signal, and gives its data. One signal ends every wait for its name: in a loop, give
// the option [For] or [Consume].
func Wait[T any](f *Flow, signal Signal[T], options ...Option) Value[T] {
	return Value[T]{f.add(saga.Step{Wait: string(signal)}, nameOr(string(signal), "wait"), options)}
}

// Send sends the signal to a saga. It is kept if the saga does not wait for it yet.
func (s Signal[T]) Send(ctx context.Context, c *client.Client, id string, data T) error {
	_, err := c.Signal(ctx, client.SignalRequest{ID: id, Signal: string(s), Data: data})
	return err
}

// For returns the signal that a [Wait] with the option [For] waits for. Its name is "NAME:KEY".
func (s Signal[T]) For(key any) Signal[T] { return Signal[T](fmt.Sprint(string(s), ":", key)) }

// For makes a [Wait] take only the signal for a key, such as its item's id. The key is text or a whole number.
func For(key Operand) Option {
	return func(f *Flow, s *saga.Step) {
		if s.Wait == "" {
			f.mistake("For", "leave it out", "it goes only with Wait")
			return
		}
		s.Wait += ":" + f.use("For", key)
	}
}

// Consume makes the signals of a [Wait]'s name queue up, and each wait take one.
func Consume() Option { return func(_ *Flow, s *saga.Step) { s.Consume = true } }

// Completion ties an [Await] to the code that ends it, such as a webhook's handler, so that both have the same T.
//
//	var settled sagajet.Completion[Payment]
type Completion[T any] struct{}

// Await keeps the call or event that was added last open until it is completed from outside, and gives the completion's
// data. [Timeout] or [TimeoutOf] bounds the wait, and is 24 hours by default. With [When], which may read the
// call's output, the step waits only if the condition holds, and otherwise gives that output.
//
//	started := sagajet.Do(f, cards, charge, order)
//	paid := sagajet.Await(f, settled, sagajet.When(needsBank(started)), sagajet.Timeout(time.Hour))
func Await[T any](f *Flow, _ Completion[T], options ...Option) Value[T] {
	var step *saga.Step
	if len(f.steps) > 0 && !f.waiting {
		step = &f.steps[len(f.steps)-1]
	}
	if step == nil || (step.Do == "" && step.Emit == nil) || step.ForEach != nil || step.Await != nil {
		f.mistake("Await", "put it right after a Do or an Emit, in the same Flow", "it follows no step that can be completed")
		return Value[T]{}
	}
	answered := f.nested(groupBody)
	answered.answering = step.Name
	given := answered.configure(saga.Step{}, options)
	if !reflect.DeepEqual(given, saga.Step{When: given.When, Timeout: given.Timeout, TimeoutExpr: given.TimeoutExpr}) {
		f.mistake("Await", "give the others to the step before it", "it takes only the options When and Timeout")
	}
	step.Await = &saga.Await{When: given.When, Timeout: given.Timeout, TimeoutExpr: given.TimeoutExpr}
	if want := reflect.TypeFor[T](); step.Do != "" && f.answer != nil && f.answer != want {
		f.replaced[f.last] = true
		if given.When != "" {
			f.mistake("Await", "give both the same type", fmt.Sprintf("when it does not wait, step %s gives a %s and not a %s", step.Name, f.answer, want))
		}
	}
	return Value[T]{f.outputOf(step.Name)}
}

// Send completes a step. Its handler knows the saga's id and the step's name, as call.SagaID and call.Step, and an event
// has them as its attributes sagaid and sagastep. A repeat is harmless.
func (Completion[T]) Send(ctx context.Context, c *client.Client, id, step string, data T) error {
	_, err := c.Complete(ctx, client.CompleteRequest{ID: id, Step: step, Output: data})
	return err
}

// Decline fails a step that awaits. After a success, that is a client.ErrConflict.
func (Completion[T]) Decline(ctx context.Context, c *client.Client, id, step string, reason events.Error) error {
	_, err := c.Complete(ctx, client.CompleteRequest{ID: id, Step: step, Error: &reason})
	return err
}
