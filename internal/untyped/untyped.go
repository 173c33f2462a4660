// Package untyped gives the test kits a service's actions as the guard runs them. It exists so that no exported function
// of participant has to name an internal type.
package untyped

import "github.com/sagajet/sagajet/internal/core/guard"

// Action converts a participant.Handler, or nil. The package participant sets it once, when it is initialized.
var Action func(handler any) guard.Action

// Actions converts and checks a service's participant.Handlers.
func Actions[Handler any](handlers ...Handler) (*guard.Actions, error) {
	actions := make([]guard.Action, len(handlers))
	for i, handler := range handlers {
		actions[i] = Action(handler)
	}
	return guard.NewActions(actions...)
}
