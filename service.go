package sagajet

import (
	"context"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
)

// Service is a participant that sagas call. Only Name is needed.
type Service struct {
	Name string
	// Remote says that another program runs the service. Its actions then need only their names and types.
	Remote bool
	// Actions are served besides those that the sagas use: for sagas in YAML, or of an earlier version.
	Actions []participant.Handler
	// Config holds the rest, such as a SQL guard's Store. [Start] fills in its Service and Namespace.
	Config participant.Config
}

// use is a saga's need of a service and, if it is not nil, one of its actions.
type use struct {
	service *Service
	action  participant.Handler
}

// enlist returns what a definition writes before the action's name.
func (d *draft) enlist(service *Service, action participant.Handler) string {
	if service == nil {
		d.mistake("action "+action.Describe().Name, "", "its service is nil")
		return "nil."
	}
	d.uses = append(d.uses, use{service, action})
	return service.Name + "."
}

// Do adds a step that calls an action with an input, and is compensated by the action's Undo. It gives the output.
func Do[In, Out any](f *Flow, service *Service, action participant.Action[In, Out], input Value[In], options ...Option) Value[Out] {
	return Value[Out]{f.call(service, action, input, options)}
}

// DoTx is [Do] for an action that works in a SQL guard's transaction.
func DoTx[Tx, In, Out any](f *Flow, service *Service, action participant.TxAction[Tx, In, Out], input Value[In], options ...Option) Value[Out] {
	return Value[Out]{f.call(service, action, input, options)}
}

func (f *Flow) call(service *Service, action participant.Handler, input Operand, options []Option) term {
	about, prefix := action.Describe(), f.enlist(service, action)
	step := saga.Step{Do: prefix + about.Name, With: f.data(prefix+about.Name, input)}
	if about.UndoName != "" {
		step.Compensate = &saga.Compensation{Do: prefix + about.UndoName}
	}
	return f.add(step, nameOr(about.Name, "do"), options)
}

// Signal is the name of a signal whose data is a T.
//
//	const approved = sagajet.Signal[Approval]("approved")
type Signal[T any] string

// Wait adds a step that waits for a signal, and gives its data.
func Wait[T any](f *Flow, signal Signal[T], options ...Option) Value[T] {
	return Value[T]{f.add(saga.Step{Wait: string(signal)}, nameOr(string(signal), "wait"), options)}
}

// Send sends the signal to a saga. It is kept if the saga does not wait for it yet.
func (s Signal[T]) Send(ctx context.Context, c *client.Client, id string, data T) error {
	_, err := c.Signal(ctx, client.SignalRequest{ID: id, Signal: string(s), Data: data})
	return err
}
