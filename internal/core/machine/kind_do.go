package machine

import "github.com/sagajet/sagajet/events"

// doKind sends a command to a service, whose guard keeps a record of it.
type doKind struct{ awaitable }

func (doKind) begin(t *turn, step *Step) error { return t.beginCall(step) }

// needsUndo holds for a step that was sent, whatever its answer, since only its guard knows what happened.
func (doKind) needsUndo(step *Step) bool { return step.Call != nil && step.Call.Attempt > 0 }

func (t *turn) beginCall(step *Step) (err error) {
	if step.node.Value != nil {
		if step.Value, err = evalPayload(step.node.Value, t.scope(step), "with"); err != nil {
			return err
		}
	}
	if step.node.Await != nil {
		step.Await = new(Await)
	}
	step.Call = new(Call)
	if declined := t.Declined[step.Name]; declined != nil {
		*step.Call = *declined
		step.Call.renew(false)
		delete(t.Declined, step.Name)
	}
	t.send(step, events.PhaseDo)
	return nil
}
