package sagajet

import (
	"reflect"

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
	return Value[Out]{f.call(service, action, input, reflect.TypeFor[Out](), options)}
}

// DoTx is [Do] for an action that works in a SQL guard's transaction.
func DoTx[Tx, In, Out any](f *Flow, service *Service, action participant.TxAction[Tx, In, Out], input Value[In], options ...Option) Value[Out] {
	return Value[Out]{f.call(service, action, input, reflect.TypeFor[Out](), options)}
}

func (f *Flow) call(service *Service, action participant.Handler, input Operand, answer reflect.Type, options []Option) term {
	about, prefix := action.Describe(), f.enlist(service, action)
	step := saga.Step{Do: prefix + about.Name, With: f.data(prefix+about.Name, input)}
	if about.UndoName != "" && f.innermost(failureBody).kind != failureBody {
		step.Compensate = &saga.Compensation{Do: prefix + about.UndoName}
	}
	f.answer = answer
	return f.add(step, nameOr(about.Name, "do"), options)
}

// Child adds a step that runs another saga, and gives its output. A rollback cancels the child, or undoes it if it has
// completed, unless [NoUndo] is given. [Start] defines the child with its parent, and runs its services.
func Child[In, Out any](f *Flow, child *Saga[In, Out], input Value[In], options ...Option) Value[Out] {
	if child == nil {
		f.mistake("Child", "declare the child before its parent", "the saga is nil")
		return Value[Out]{}
	}
	name := child.definition.Name
	if child.err != nil {
		f.mistake("Child", "", child.err)
	}
	f.uses = append(f.uses, child.uses...)
	f.children = including(f.children, child)
	return Value[Out]{f.add(saga.Step{Saga: name, With: f.data(name, input)}, nameOr(name, "child"), options)}
}
