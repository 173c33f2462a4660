package machine

import "github.com/sagajet/sagajet/saga"

// emitKind publishes an event, by a command to the coordinator's own service. That has no guard, so nothing would stop
// an event that went out after its compensation. An emit is therefore compensated only once it is known to be out.
type emitKind struct{ effectful }

func (emitKind) begin(t *turn, step *Step) error { return t.beginCall(step) }

func (emitKind) stoppable(step *Step) bool { return step.Call.Sent == 0 }

// undoLateEvent gives an event that turns out to have gone out the compensation that it was passed over for.
func (t *turn) undoLateEvent(step *Step) {
	switch {
	case t.Abandoned || step.Undo != nil || !step.needsUndo():
	case t.RollingBack:
		t.enter(rollingBack)
	case step.Handled && step.node.OnError.Then == saga.Undo:
		t.beginUndo(step, step.Error)
	}
}
