package machine

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sagajet/sagajet/events"
)

// waitKind waits for a signal.
type waitKind struct{ effectful }

func (waitKind) timesOut(*Step) bool { return true }

func (waitKind) timeUp(t *turn, step *Step) {
	t.fail(step, Failed, &events.Error{Code: events.CodeTimeout, Message: "signal " + step.Signal + " did not come in time"})
}

func (waitKind) begin(t *turn, step *Step) error {
	name, err := evalAs[string](step.node.Value, t.scope(step), "wait", "a signal's name")
	if err != nil {
		return err
	}
	if err := events.CheckSignal(name, nil); err != nil {
		return fmt.Errorf("wait: %w", err)
	}
	limit, err := t.duration(step, "timeout")
	if err != nil {
		return err
	}
	step.Signal = name
	if data, came := t.signalData(name); came {
		t.Signals = slices.DeleteFunc(t.Signals, func(s *EarlySignal) bool { return s.Name == name })
		t.succeed(step, data)
		return nil
	}
	if limit > 0 || step.node.DurationExpr != nil {
		step.Until = t.now.Add(limit)
	}
	t.note(Note{Kind: NoteWaiting, Step: step.Name, Why: name, Took: limit})
	return nil
}

// signalData returns the data of the first signal of a name, whether it is still kept or a wait has taken it.
func (s *State) signalData(name string) (data json.RawMessage, came bool) {
	for _, early := range s.Signals {
		if early.Name == name {
			return early.Data, true
		}
	}
	for _, step := range s.Steps {
		if step.Signal == name && step.Effect == Happened {
			return step.Output, true
		}
	}
	return nil, false
}

func (t *turn) signal(signal *events.Signal) {
	if signal.Name != "" && signal.Name != t.Name {
		t.refuse(RefusedState, "saga %q is named %s, not %.80q", t.ID, t.Name, signal.Name)
		return
	}
	if _, came := t.signalData(signal.Signal); came {
		t.ignore("", "a signal of that name came before, and the first wins")
		return
	}
	if t.RollingBack || t.Abandoned || t.Steps[0].Closed {
		t.refuse(RefusedState, "saga %q is %s, and waits for no signal", t.ID, t.statusNow())
		return
	}
	taken := false
	for _, step := range slices.Clone(t.live) {
		if step.Signal == signal.Signal && (step.Status == Running || step.Blocked) {
			t.succeed(step, signal.Data)
			taken = true
		}
	}
	switch {
	case taken:
	case len(t.Signals) >= events.MaxEarlySignals:
		t.refuse(RefusedLimit, "saga %q already keeps %d early signals, which is the limit", t.ID, events.MaxEarlySignals)
	default:
		t.Signals = append(t.Signals, &EarlySignal{Name: signal.Signal, Data: signal.Data})
		t.note(Note{Kind: NoteSignalKept, Why: signal.Signal})
	}
}
