package machine

import (
	"encoding/json"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
)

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

	// Item is the position in the enclosing for_each or repeat, for its direct children.
	Item int `json:"item,omitempty"`
	// Next counts a group's children that have started, and Open those that have not closed.
	Next int `json:"next,omitempty"`
	Open int `json:"open,omitempty"`

	// Winner is the index of the branch that won a race.
	Winner int `json:"winner,omitempty"`
	// TurnDue says that a repeat's delay is over. TurnsSpent counts its turns before a person's retry.
	TurnDue    bool `json:"turn_due,omitempty"`
	TurnsSpent int  `json:"turns_spent,omitempty"`

	// Signal is what a wait waits for, and Until is when a wait, sleep, delay or await ends.
	Signal string        `json:"signal,omitempty"`
	Until  events.Millis `json:"until,omitempty"`
	// Arrival is that of the signal that a wait took.
	Arrival
	Await *Await `json:"await,omitempty"`
	Child *Child `json:"child,omitempty"`
	// Claim is a lock step's claim. Tickets are those of its calls that the broker has not been told to drop.
	Claim   int   `json:"claim,omitempty"`
	Tickets []int `json:"tickets,omitempty"`
	// Envelope is the source and attributes of an emit's event.
	Envelope json.RawMessage `json:"envelope,omitempty"`

	Call *Call `json:"call,omitempty"`
	Void *Call `json:"void,omitempty"`
	Undo *Undo `json:"undo,omitempty"`

	// Handled says that on_error took the step's error.
	Handled bool `json:"handled,omitempty"`
	// Blocked says that the saga can go neither on nor back until a person, or a late success, settles the step.
	Blocked bool `json:"blocked,omitempty"`
	// Settled says that a person has accounted for the step's effect.
	Settled bool `json:"settled,omitempty"`
	// WrittenOff says the same of a step that stays done in a saga that was undone by force.
	WrittenOff bool `json:"written_off,omitempty"`
	// Inquiring says that the step has failed, and that its error is handled only once its void has answered.
	Inquiring bool `json:"inquiring,omitempty"`

	// Stopping says that a group has a winner or a handled error, and waits for the steps that it has stopped.
	Stopping bool `json:"stopping,omitempty"`
	// Stopped says that a group has stopped this step, which stays open until its answer has come.
	Stopped bool `json:"stopped,omitempty"`
	// Restart says that a migration has given a running step another definition, which it has yet to begin.
	Restart bool `json:"restart,omitempty"`
	// DiscardedBy is the index of the group that wants this step undone while the saga goes on.
	DiscardedBy int `json:"discarded_by,omitempty"`

	node  *plan.Node
	kind  kind
	items []json.RawMessage
	// members is what a group that is stopping holds.
	members         []*Step
	isLive, isDirty bool
}

// Call is a command, void or compensation run, across its attempts and polls.
type Call struct {
	// Due is when the message in flight times out or, if none is, when the next is sent. Zero means that the call is
	// over, or queued.
	Due events.Millis `json:"due,omitempty"`
	// Sent is when the message in flight was sent, and Expires is its expiry.
	Sent    events.Millis `json:"sent,omitempty"`
	Expires events.Millis `json:"expires,omitempty"`
	// Queued is since when the next message has waited for a limit, and Ticket is its claim.
	Queued events.Millis `json:"queued,omitempty"`
	Ticket int           `json:"ticket,omitempty"`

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

func (c *Call) active() bool { return c != nil && (c.Due != 0 || c.Queued != 0) }

// failing reports whether the call is still being tried, and its last attempt erred.
func (c *Call) failing() bool { return c.active() && c.LastError != nil && !c.Polling }

// Failing reports whether the step's command or compensation is failing.
func (s *Step) Failing() bool { return s.Call.failing() || s.call(events.PhaseUndo).failing() }

func (c *Call) stop() {
	if c != nil {
		c.Due, c.Sent, c.Expires, c.Queued, c.Polling, c.State = 0, 0, 0, 0, false, nil
	}
}

// Stage is how far a compensation has come.
type Stage string

// The stages of a compensation.
const (
	// AwaitingVoid: it needs to know what only the guard may know: the output, or whether to publish its event.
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
	// Envelope is the source and attributes of its event, if it is one.
	Envelope json.RawMessage `json:"envelope,omitempty"`
	// By is the index of the group that it is sent for, if that is not the whole saga.
	By int `json:"by,omitempty"`
	// Informed says that the step's output was known when the run began, and Blind that the run had none.
	Informed bool `json:"informed,omitempty"`
	Blind    bool `json:"blind,omitempty"`
	// Cause is the error that the run is sent with, if it is the step's own.
	Cause     *events.Error  `json:"cause,omitempty"`
	Finding   events.Finding `json:"finding,omitempty"`
	Error     *events.Error  `json:"error,omitempty"`
	Recheck   events.Millis  `json:"recheck,omitempty"`
	Rechecked bool           `json:"rechecked,omitempty"`
	// Outdated says that the saga was migrated after the run was cleanly declined, so a retry takes new data.
	Outdated bool `json:"outdated,omitempty"`
	// StillPending says that a run found nothing while the step was pending, so it may yet take effect.
	StillPending bool          `json:"still_pending,omitempty"`
	Started      events.Millis `json:"started,omitempty"`
	Ended        events.Millis `json:"ended,omitempty"`
}

// Definition returns the node that the step runs.
func (s *Step) Definition() *plan.Node { return s.node }

func (s *Step) bind(node *plan.Node) { s.node, s.Node, s.kind = node, node.Index, kinds[node.Kind] }

// lively reports whether the step waits for something or holds the saga up.
func (s *Step) lively() bool {
	return !s.Closed || s.Status == Running || s.Blocked || s.Call.active() || s.Void.active() || (s.Undo != nil && s.Undo.Stage != UndoDone)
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

// RetriedErrorBytes returns the size of the errors that the step holds for calls that are still being tried.
func (s *Step) RetriedErrorBytes() (size int) {
	for _, phase := range phases {
		if c := s.call(phase); c.active() && c.LastError != nil {
			size += len(c.LastError.Message) + len(c.LastError.Details)
		}
	}
	return size
}
