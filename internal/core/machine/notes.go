package machine

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/text/duration"
)

// NoteKind is the kind of a Note.
type NoteKind string

// The kinds of note.
const (
	NoteSagaStarted        NoteKind = "saga_started"
	NoteSent               NoteKind = "sent"
	NoteAttemptFailed      NoteKind = "attempt_failed"
	NotePending            NoteKind = "pending"
	NoteStepEnded          NoteKind = "step_ended"
	NoteSleeping           NoteKind = "sleeping"
	NoteWaiting            NoteKind = "waiting"
	NoteSignalKept         NoteKind = "signal_kept"
	NoteAwaiting           NoteKind = "awaiting"
	NoteCompletion         NoteKind = "completion"
	NoteTurnDue            NoteKind = "turn_due"
	NoteChild              NoteKind = "child"
	NoteLocking            NoteKind = "locking"
	NoteQueued             NoteKind = "queued"
	NoteRaceWon            NoteKind = "race_won"
	NoteHandled            NoteKind = "handled"
	NotePivoted            NoteKind = "pivoted"
	NoteBlocked            NoteKind = "blocked"
	NoteRollback           NoteKind = "rollback"
	NoteVoided             NoteKind = "voided"
	NoteLateSuccess        NoteKind = "late_success"
	NoteLateDecline        NoteKind = "late_decline"
	NoteLateCommandRefused NoteKind = "late_command_refused"
	NoteUndoEnded          NoteKind = "compensation_ended"
	NoteUndoFailed         NoteKind = "compensation_failed"
	NoteRecheck            NoteKind = "recheck"
	NoteOperated           NoteKind = "operated"
	NoteStatus             NoteKind = "status"
	NoteOwed               NoteKind = "owed"
	NoteRefused            NoteKind = "refused"
	// NoteIgnored is a duplicate or stale input; NoteStray is one that no correct party would send.
	NoteIgnored NoteKind = "ignored"
	NoteStray   NoteKind = "stray"
)

// Note is one thing that the machine decided. Timelines and metrics are made of notes.
type Note struct {
	Kind NoteKind
	Step string
	Node *plan.Node

	Phase              events.Phase
	Run, Attempt, Poll int
	Status             StepStatus
	Finding            events.Finding
	Error              *events.Error
	// Late says that the effect that was undone or completed is one that the coordinator had not seen succeed in time.
	Late bool
	// Took is how long a step ran, or how long the wait is that begins.
	Took      time.Duration
	Why       string
	Owed      []string
	Operation *Operation
}

func (t *turn) note(n Note) { t.Notes = append(t.Notes, n) }

// String says it in words. They may hold users' text, so whoever shows them escapes them.
func (n Note) String() string {
	if n.Step == "" {
		return n.words()
	}
	return n.Step + ": " + n.words()
}

func (n Note) words() string {
	switch n.Kind {
	case NoteSagaStarted:
		return "saga started"
	case NoteSent:
		return "send " + n.message()
	case NoteAttemptFailed:
		return n.message() + " ended with " + n.cause() + n.delay("; next in ")
	case NotePending:
		return n.message() + " is pending" + n.delay("; ask again in ")
	case NoteStepEnded:
		return strings.TrimSuffix(string(n.Status)+" with "+n.cause(), " with ")
	case NoteSleeping:
		return "sleep" + n.delay(" for ")
	case NoteWaiting:
		return "wait for signal " + n.Why + n.delay(", at most ")
	case NoteSignalKept:
		return "signal " + n.Why + " is kept until a step waits for it"
	case NoteAwaiting:
		return "accepted; wait for its completion" + n.delay(", at most ")
	case NoteCompletion:
		return n.completion()
	case NoteTurnDue:
		return "its next turn is due"
	case NoteChild:
		return n.Why
	case NoteLocking:
		return "wait for the lock on " + n.Why + n.delay(", at most ")
	case NoteQueued:
		return "wait for a turn at " + n.Why + ", which has a limit"
	case NoteRaceWon:
		return n.Why + " has won; the other branches are stopped and compensated"
	case NoteHandled:
		return "error handled by on_error: " + n.Why
	case NotePivoted:
		return "the pivot has succeeded; from here the saga only goes forward"
	case NoteBlocked:
		return "needs a person: " + n.Why
	case NoteRollback:
		return "roll back because of " + n.Error.Error()
	case NoteVoided:
		return "void found: " + strings.ReplaceAll(string(n.Finding), "_", " ")
	case NoteLateSuccess:
		return "succeeded late, after the step had been given up"
	case NoteLateDecline:
		return "declined late with " + n.cause() + "; it had no effect"
	case NoteLateCommandRefused:
		return fmt.Sprintf("attempt %d came late, met a tombstone and was refused", n.Attempt)
	case NoteUndoEnded:
		return n.undoEnd()
	case NoteUndoFailed:
		return "compensation failed with " + n.cause()
	case NoteRecheck:
		return "recheck, in case the effect has landed since"
	case NoteOperated:
		return n.Operation.String()
	case NoteStatus:
		return "saga is " + n.Why
	case NoteOwed:
		return "owed: " + cmp.Or(strings.Join(n.Owed, ", "), "nothing any more")
	}
	return string(n.Kind) + ": " + n.Why
}

func (n Note) message() string {
	var text string
	switch {
	case n.Phase == events.PhaseVoid:
		text = "void"
	case n.Phase == events.PhaseUndo && n.Node.Undo.Event != nil:
		text = "compensating event " + n.Node.Undo.Event.Type
	case n.Phase == events.PhaseUndo:
		text = "compensation " + n.Node.Undo.Service + "." + n.Node.Undo.Action
	case n.Node.Event != nil:
		text = "event " + n.Node.Event.Type
	default:
		text = n.Node.Service + "." + n.Node.Action
	}
	if n.Run > 1 {
		text += fmt.Sprintf(", run %d", n.Run)
	}
	text += fmt.Sprintf(", attempt %d", n.Attempt)
	if n.Poll > 0 {
		text += fmt.Sprintf(", poll %d", n.Poll)
	}
	return text
}

func (n Note) cause() string {
	if n.Error == nil {
		return ""
	}
	return (&events.Error{Code: n.Error.Code, Message: n.Error.Message}).Error()
}

func (n Note) delay(lead string) string {
	if n.Took == 0 {
		return ""
	}
	return lead + duration.Format(n.Took.Round(time.Millisecond))
}

func (n Note) completion() string {
	switch {
	case n.Error != nil:
		return "declined from outside with " + n.cause()
	case n.Late:
		return "completed from outside after it had been given up, which is a late charge"
	}
	return "completed from outside"
}

func (n Note) undoEnd() string {
	switch {
	case n.Finding == events.NeverRan:
		return "nothing to undo: it never took effect, and now never will"
	case n.Finding == events.NothingFound:
		return fmt.Sprintf("run %d of the compensation found nothing", n.Run)
	case n.Late:
		return "its late effect was undone"
	}
	return "undone"
}

func (o *Operation) String() string {
	text := string(o.Verb)
	if o.Version != "" {
		text += " to " + o.Version
	}
	if o.By != "" {
		text += " by " + o.By
	}
	if o.Reason != "" {
		text += ": " + o.Reason
	}
	return text
}
