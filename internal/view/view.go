// Package view lets replay and sagatest show a state of the machine as the client does. It exists so that no exported
// function of the client has to name an internal type.
package view

import "github.com/sagajet/sagajet/internal/core/machine"

// Saga returns a *client.Saga. The package client sets it once, when it is initialized.
var Saga func(*machine.State) any
