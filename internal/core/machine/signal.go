package machine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/plan"
)

// EarlySignal is a signal that came before its wait.
type EarlySignal struct {
	Name string          `json:"name"`
	Data json.RawMessage `json:"data,omitempty"`
	Arrival
}

// Arrival tells one signal from another. A definition of the first edition has no use for it, and stores none.
type Arrival struct {
	// Order counts the saga's signals, from 1.
	Order int `json:"order,omitempty"`
	// SignalID is a hash of the id of a signal that queues.
	SignalID string `json:"signal_id,omitempty"`
}

// signalFor returns the signal that a wait for a name would take: the first that is kept or, unless such signals
// queue, one that an earlier wait has taken.
func (s *State) signalFor(name string) *EarlySignal {
	for _, early := range s.Signals {
		if early.Name == name {
			return early
		}
	}
	for _, step := range s.Steps {
		if step.Signal == name && step.Effect == Happened && !s.plan.Queued[name] {
			return &EarlySignal{name, step.Output, step.Arrival}
		}
	}
	return nil
}

func (t *turn) takeSignal(wait *Step, signal *EarlySignal) {
	t.Signals = slices.DeleteFunc(t.Signals, func(s *EarlySignal) bool { return s == signal })
	wait.Arrival = signal.Arrival
	t.succeed(wait, signal.Data)
}

func (t *turn) signal(sent *events.Signal) {
	signal, queues := &EarlySignal{Name: sent.Signal, Data: sent.Data}, t.plan.Queued[sent.Signal]
	if queues && sent.ID != "" {
		sum := sha256.Sum256([]byte(sent.Signal + "\x00" + sent.ID))
		signal.SignalID = hex.EncodeToString(sum[:12])
	}
	switch {
	case sent.Name != "" && sent.Name != t.Name:
		t.refuse(RefusedState, "saga %q is named %s, not %.80q", t.ID, t.Name, sent.Name)
	case !queues && t.signalFor(signal.Name) != nil:
		t.ignore("", "a signal of that name came before, and the first wins")
	case signal.SignalID != "" && t.hasHeard(signal.SignalID):
		t.ignore("", "a signal with that id came before")
	case !t.takesSignals():
		t.refuse(RefusedState, "saga %q is %s, and waits for no signal", t.ID, t.statusNow())
	default:
		if t.plan.Format >= edition.Second {
			t.Heard++
			signal.Order = t.Heard
		}
		t.deliver(signal, queues)
	}
}

func (s *State) hasHeard(id string) bool {
	return slices.ContainsFunc(s.Signals, func(early *EarlySignal) bool { return early.SignalID == id }) ||
		slices.ContainsFunc(s.Steps, func(step *Step) bool { return step.SignalID == id })
}

// takesSignals reports whether the saga is still going forward, or has waits in on_failure before it.
func (s *State) takesSignals() bool {
	if s.RollingBack && !s.Abandoned && s.onFailureUnfinished() {
		return slices.ContainsFunc(s.plan.Nodes, func(n *plan.Node) bool { return n.Kind == plan.Wait && n.AfterFailure })
	}
	return !s.RollingBack && !s.Abandoned && !s.Steps[0].Closed
}

// deliver gives a signal to every step that waits for it, or to the first if it queues. If none does, it is kept.
func (t *turn) deliver(signal *EarlySignal, queues bool) {
	taken := false
	for _, step := range slices.Clone(t.live) {
		if step.Signal == signal.Name && (step.Status == Running || step.Blocked) && (!taken || !queues) {
			t.takeSignal(step, signal)
			taken = true
		}
	}
	switch {
	case taken:
	case len(t.Signals) >= events.MaxEarlySignals:
		t.refuse(RefusedLimit, "saga %q already keeps %d early signals, which is the limit", t.ID, events.MaxEarlySignals)
	default:
		t.Signals = append(t.Signals, signal)
		t.note(Note{Kind: NoteSignalKept, Why: signal.Name})
		if !slices.ContainsFunc(t.plan.Nodes, func(n *plan.Node) bool {
			return n.Kind == plan.Wait && (n.Signal == "" || n.Signal == signal.Name) && t.mayYetStart(n)
		}) {
			t.Ignored = "no step waits for that signal, now or later"
		}
	}
}

// mayYetStart reports false for a node of which no further step can start. In a loop that is open, any may.
func (s *State) mayYetStart(node *plan.Node) bool {
	if s.Abandoned || (s.RollingBack && !node.AfterFailure) || (node.AfterFailure && s.Pivoted) {
		return false
	}
	outermost := node
	for around := node; around != nil; around = around.Parent {
		if around.Loop() {
			outermost = around
		}
	}
	for around := outermost; around != nil && (around.Parent != nil || !node.AfterFailure); around = around.Parent {
		if step := s.Step(around.Name); step != nil {
			return around != node && (step.Blocked || (step.Status == Running && !step.Stopping))
		}
	}
	return true
}
