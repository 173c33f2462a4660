// Package machine decides what a saga does next. It does no I/O and has no clock or randomness: the same inputs, with
// the same two times each, always give the same state and messages. The coordinator, replay and the simulator share it.
package machine

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/core/plan"
)

// Version is the version of the machine's rules, which a record names.
const Version = 1

// State is everything that is known of one saga. Its JSON form is part of the stored record.
type State struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Version  string          `json:"version"`
	Instance string          `json:"instance"`
	Input    json.RawMessage `json:"input,omitempty"`
	Output   json.RawMessage `json:"output,omitempty"`

	// The summary, derived after each input, so that a listing needs no steps.
	Status            events.Status `json:"status"`
	Error             *events.Error `json:"error,omitempty"`
	CompensationError *events.Error `json:"compensation_error,omitempty"`
	Owed              []string      `json:"owed,omitempty"`
	// At is the "service.action" that the saga waits for, is stuck on, or failed at.
	At string `json:"at,omitempty"`
	// Due is when the saga next needs a timer.
	Due events.Millis `json:"due,omitempty"`

	Created  events.Millis `json:"created"`
	Updated  events.Millis `json:"updated"`
	Ended    events.Millis `json:"ended,omitempty"`
	Deadline events.Millis `json:"deadline,omitempty"`
	Paused   events.Millis `json:"paused,omitempty"`

	// Failed says that Error is the saga's failure. The rollback begins then, unless a pivot is in doubt.
	Failed      bool `json:"failed,omitempty"`
	RollingBack bool `json:"rolling_back,omitempty"`
	// Unwound says that the rollback has gone past every step.
	Unwound bool `json:"unwound,omitempty"`
	Pivoted bool `json:"pivoted,omitempty"`
	// Doubt is the index of a pivot whose outcome is unknown.
	Doubt     int  `json:"doubt,omitempty"`
	Abandoned bool `json:"abandoned,omitempty"`
	// Broken is set by a panic in the machine.
	Broken *events.Error `json:"broken,omitempty"`

	// Revision grows with each operation and each time the saga gets stuck. An operation names the one it saw.
	Revision int `json:"revision"`
	// Changes counts lifecycle events.
	Changes int `json:"changes,omitempty"`
	// Signals holds those that no wait has taken yet.
	Signals []*EarlySignal `json:"signals,omitempty"`
	// Operations holds the latest ones that were carried out.
	Operations []Operation `json:"operations,omitempty"`

	TraceParent string `json:"traceparent,omitempty"`
	TraceState  string `json:"tracestate,omitempty"`

	// Steps is in order of start, groups included; the first is the saga's own sequence. The record stores it in pages.
	Steps []*Step `json:"-"`

	plan *plan.Plan
	// live holds, in order, the steps that wait for something or block the saga.
	live    []*Step
	changed []*Step
	byName  map[string]*Step
	leaves  int
	values  map[string]*expr.Value
	// spent is what expressions have cost for the current input.
	spent int
}

// EarlySignal is a signal that came before its wait.
type EarlySignal struct {
	Name string          `json:"name"`
	Data json.RawMessage `json:"data,omitempty"`
}

// Operation is the trace of something that a person did.
type Operation struct {
	Verb   events.Verb   `json:"verb"`
	Step   string        `json:"step,omitempty"`
	By     string        `json:"by,omitempty"`
	Reason string        `json:"reason,omitempty"`
	At     events.Millis `json:"at"`
}

// StepStatus is how far a step has come.
type StepStatus string

// The statuses of a step. The last three are only shown, by Step.Shown; the stored one is the forward call's.
const (
	Running            StepStatus = "running"
	Succeeded          StepStatus = "succeeded"
	Declined           StepStatus = "declined"
	Failed             StepStatus = "failed"
	Skipped            StepStatus = "skipped"
	Compensating       StepStatus = "compensating"
	Compensated        StepStatus = "compensated"
	CompensationFailed StepStatus = "compensation_failed"
)

// Effect is what is known of a step's effect, compensations aside.
type Effect string

// The states of knowledge.
const (
	NoEffect      Effect = ""
	UnknownEffect Effect = "unknown"
	Happened      Effect = "happened"
)

// Step is one started step or group.
type Step struct {
	Index  int        `json:"i"`
	Name   string     `json:"name,omitempty"`
	Node   int        `json:"node,omitempty"`
	Parent int        `json:"parent,omitempty"`
	Status StepStatus `json:"status"`
	Effect Effect     `json:"effect,omitempty"`
	// Closed says that the step has given control back to its group.
	Closed  bool          `json:"closed,omitempty"`
	Started events.Millis `json:"started,omitempty"`
	Ended   events.Millis `json:"ended,omitempty"`

	// Value is what the node's Value gave: the command's data, or the list to go through.
	Value  json.RawMessage `json:"value,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	Error  *events.Error   `json:"error,omitempty"`

	// Item is the position in the enclosing for_each, for its direct children.
	Item int `json:"item,omitempty"`
	// Next counts a group's children that have started, and Open those that have not closed.
	Next int `json:"next,omitempty"`
	Open int `json:"open,omitempty"`

	// Signal is what a wait waits for, and Until is when a wait or sleep ends.
	Signal string        `json:"signal,omitempty"`
	Until  events.Millis `json:"until,omitempty"`

	Call *Call `json:"call,omitempty"`
	Void *Call `json:"void,omitempty"`
	Undo *Undo `json:"undo,omitempty"`

	// Handled says that on_error took the step's error.
	Handled bool `json:"handled,omitempty"`
	// Blocked says that the saga can go neither on nor back until a person, or a late success, settles the step.
	Blocked bool `json:"blocked,omitempty"`
	// Settled says that a person has accounted for the step's effect.
	Settled bool `json:"settled,omitempty"`

	node            *plan.Node
	items           []json.RawMessage
	isLive, isDirty bool
}

// Call is a command, void or compensation run, across its attempts and polls.
type Call struct {
	// Due is when the message in flight times out or, if none is, when the next is sent. Zero means that the call is over.
	Due events.Millis `json:"due,omitempty"`
	// Sent is when the message in flight was sent, and Expires is its expiry.
	Sent    events.Millis `json:"sent,omitempty"`
	Expires events.Millis `json:"expires,omitempty"`

	Attempt int `json:"attempt,omitempty"`
	// Spent is the number of attempts before this round; Errors counts this round's, outages aside.
	Spent  int `json:"spent,omitempty"`
	Errors int `json:"errors,omitempty"`
	Round  int `json:"round,omitempty"`
	// Rekeyed counts the fresh keys that followed a person's retry.
	Rekeyed int  `json:"rekeyed,omitempty"`
	Force   bool `json:"force,omitempty"`
	// Clean says that the call was declined, and no attempt of it is unknown.
	Clean bool `json:"clean,omitempty"`

	// Polling says that the next message asks again, and uses no attempt.
	Polling bool            `json:"polling,omitempty"`
	Poll    int             `json:"poll,omitempty"`
	State   json.RawMessage `json:"state,omitempty"`

	FirstSent events.Millis `json:"first_sent,omitempty"`
	Deadline  events.Millis `json:"deadline,omitempty"`
	LastError *events.Error `json:"last_error,omitempty"`
}

func (c *Call) active() bool { return c != nil && c.Due != 0 }

func (c *Call) stop() {
	if c != nil {
		c.Due, c.Sent, c.Expires, c.Polling, c.State = 0, 0, 0, false, nil
	}
}

// Stage is how far a compensation has come.
type Stage string

// The stages of a compensation.
const (
	// AwaitingVoid: its `with` needs an output that only the guard may have.
	AwaitingVoid    Stage = "awaiting_void"
	UndoRunning     Stage = "running"
	AwaitingRecheck Stage = "awaiting_recheck"
	UndoDone        Stage = "done"
	UndoFailed      Stage = "failed"
)

// Undo is a step's compensation. Call is its current run.
type Undo struct {
	Stage Stage           `json:"stage"`
	Run   int             `json:"run,omitempty"`
	Call  *Call           `json:"call,omitempty"`
	With  json.RawMessage `json:"with,omitempty"`
	// Informed says that the step's output was known when the run began, and Blind that the run had none.
	Informed bool `json:"informed,omitempty"`
	Blind    bool `json:"blind,omitempty"`
	// Cause is the error that the run is sent with, if it is the step's own.
	Cause     *events.Error  `json:"cause,omitempty"`
	Finding   events.Finding `json:"finding,omitempty"`
	Error     *events.Error  `json:"error,omitempty"`
	Recheck   events.Millis  `json:"recheck,omitempty"`
	Rechecked bool           `json:"rechecked,omitempty"`
	// StillPending says that a run found nothing while the step was pending, so it may yet take effect.
	StillPending bool          `json:"still_pending,omitempty"`
	Started      events.Millis `json:"started,omitempty"`
	Ended        events.Millis `json:"ended,omitempty"`
}

// Bind readies a state that was read from a record.
func (s *State) Bind(p *plan.Plan) error {
	s.plan, s.live, s.leaves = p, nil, 0
	if len(s.Steps) == 0 || s.Doubt < 0 || s.Doubt >= len(s.Steps) {
		return fmt.Errorf("saga %q lacks steps", s.ID)
	}
	for i, step := range s.Steps {
		if step == nil || step.Node < 0 || step.Node >= len(p.Nodes) || step.Parent < 0 || step.Parent >= max(i, 1) {
			return fmt.Errorf("step %d of saga %q does not fit version %s of its definition", i, s.ID, p.Version)
		}
		step.node = p.Nodes[step.Node]
		if err := s.checkShape(step); err != nil {
			return fmt.Errorf("step %q of saga %q %w", step.Name, s.ID, err)
		}
		if step.isLive = step.lively(); step.isLive {
			s.live = append(s.live, step)
		}
		if !step.node.Group() {
			s.leaves++
		}
	}
	return nil
}

// checkShape makes sure of what rendering a message relies on, since a panic there is not contained.
func (s *State) checkShape(step *Step) error {
	node, parent := step.node, s.Steps[step.Parent]
	switch {
	case (step.Index == 0) != (node.Parent == nil), step.Index > 0 && node.Parent != parent.node:
		return errors.New("is not where its definition puts it")
	case step.Undo != nil && node.Undo == nil:
		return errors.New("has a compensation that its definition lacks")
	case step.Call == nil && (step.Effect == UnknownEffect || step.Void != nil || (step.Undo != nil && node.Kind == plan.Do)):
		return errors.New("was never sent, but its effect is in question")
	case step.Next < 0, step.Index > 0 && parent.node.Kind == plan.Each && (step.Item < 0 || step.Item >= len(parent.list())):
		return errors.New("names an item that its list lacks")
	}
	return nil
}

// Plan returns the definition that the saga runs.
func (s *State) Plan() *plan.Plan { return s.plan }

// TakeChanged returns the steps that have changed since it was last called.
func (s *State) TakeChanged() []*Step {
	changed := s.changed
	s.changed = nil
	for _, step := range changed {
		step.isDirty = false
	}
	return changed
}

// Step finds a step by its name, such as "reserve[2]".
func (s *State) Step(name string) *Step {
	const fewSteps = 12
	if len(s.Steps) <= fewSteps {
		for _, step := range s.Steps {
			if step.Name == name {
				return step
			}
		}
		return nil
	}
	if s.byName == nil {
		s.byName = make(map[string]*Step, len(s.Steps))
	}
	for _, step := range s.Steps[min(len(s.byName), len(s.Steps)):] {
		s.byName[step.Name] = step
	}
	return s.byName[name]
}

// Definition returns the node that the step runs.
func (s *Step) Definition() *plan.Node { return s.node }

func (s *Step) lively() bool {
	return !s.Closed || s.Call.active() || s.Void.active() || (s.Undo != nil && s.Undo.Stage != UndoDone)
}

func (s *Step) call(phase events.Phase) *Call {
	switch {
	case phase == events.PhaseDo:
		return s.Call
	case phase == events.PhaseVoid:
		return s.Void
	case phase == events.PhaseUndo && s.Undo != nil:
		return s.Undo.Call
	}
	return nil
}
