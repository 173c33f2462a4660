package client

import "github.com/sagajet/sagajet/internal/core/machine"

// View shows a state of the machine. It is for sagajet's own replay and test kit: the argument's type is internal, and
// other programs cannot make one.
func View(s *machine.State) *Saga { return viewSaga(s) }
