package sagatest

import "fmt"

// Fault is something that goes wrong in a run. A step is named as in the saga's record, such as "reserve[0]". A
// child's step comes after the parent's and a dot, as in "pay[0].debit".
type Fault struct {
	kind kind
	step string
}

// kind is the name of the function that makes the fault.
type kind string

const (
	declined          kind = "Declined"
	failed            kind = "Failed"
	failedAfterEffect kind = "FailedAfterEffect"
	landsLate         kind = "LandsLate"
	timedOut          kind = "TimedOut"
	repeated          kind = "Repeated"
	duplicated        kind = "Duplicated"
	answeredLate      kind = "AnsweredLate"
	replyLost         kind = "ReplyLost"
	cancelled         kind = "Cancelled"
	undoErrs          kind = "UndoErrs"
	undoFailed        kind = "UndoFailed"
	undoRepeated      kind = "UndoRepeated"
	repaired          kind = "Repaired"

	completionEarly       kind = "CompletionEarly"
	completionLate        kind = "CompletionLate"
	completionLost        kind = "CompletionLost"
	completionRepeated    kind = "CompletionRepeated"
	completionDeclined    kind = "CompletionDeclined"
	declinedThenCompleted kind = "DeclinedThenCompleted"
	completedThenDeclined kind = "CompletedThenDeclined"
)

// Code is the error code of the declines and failures that faults make.
const Code = "sagatest"

var tales = map[kind]string{
	declined:          "is declined",
	failed:            "fails before it has any effect, but nobody can know that",
	failedAfterEffect: "takes effect, and then fails with no output",
	landsLate:         "fails, but its call is still on its way",
	timedOut:          "gets no answer",
	repeated:          "takes effect, but the handler's answer is lost, so it is called again",
	duplicated:        "has its command delivered twice",
	answeredLate:      "takes longer than its timeout",
	replyLost:         "has its reply lost on the way to the coordinator",
	cancelled:         "is under way when the saga is cancelled",
	undoErrs:          "has its compensation err once",
	undoFailed:        "has its compensation fail",
	undoRepeated:      "is compensated, but the handler's answer is lost, so it is called again",
	repaired:          "a person retries the stuck saga, and the faults are over",

	completionEarly:       "is completed before its handler's answer arrives",
	completionLate:        "is completed only after everything else has happened",
	completionLost:        "has its completion lost",
	completionRepeated:    "has its completion sent again, at once and at the very end",
	completionDeclined:    "is declined from outside",
	declinedThenCompleted: "is declined from outside, and completed after all at the very end",
	completedThenDeclined: "is declined from outside after its completion",
}

// Declined declines a step, without calling its handler.
func Declined(step string) Fault { return Fault{declined, step} }

// Failed fails a step, without calling its handler. Its compensation runs blind, and has nothing to find.
func Failed(step string) Fault { return Fault{failed, step} }

// FailedAfterEffect calls a step's handler, and then fails the step. Its compensation runs blind, and has an effect to find.
func FailedAfterEffect(step string) Fault { return Fault{failedAfterEffect, step} }

// LandsLate fails a step, and calls its handler only after the first run of its compensation, so that the recheck has
// an effect to find. A transaction cannot land late, so for a TxAction this is [Failed].
func LandsLate(step string) Fault { return Fault{landsLate, step} }

// TimedOut holds a step's commands back until the step has been given up. For a wait, the signal never comes; for
// a lock, another saga has the keys.
func TimedOut(step string) Fault { return Fault{timedOut, step} }

// Repeated loses the first success of a step's handler, as a crash does, so that it is called again with the same key.
func Repeated(step string) Fault { return Fault{repeated, step} }

// Duplicated delivers a step's first command twice.
func Duplicated(step string) Fault { return Fault{duplicated, step} }

// AnsweredLate makes a step's first attempt last longer than its timeout.
func AnsweredLate(step string) Fault { return Fault{answeredLate, step} }

// ReplyLost loses a step's first reply, after the guard has stored it.
func ReplyLost(step string) Fault { return Fault{replyLost, step} }

// Cancelled cancels the saga while a step is under way.
func Cancelled(step string) Fault { return Fault{cancelled, step} }

// UndoErrs makes the first attempt of a step's compensation err, without calling its handler.
func UndoErrs(step string) Fault { return Fault{undoErrs, step} }

// UndoFailed fails a step's compensation, without calling its handler. The saga is then stuck.
func UndoFailed(step string) Fault { return Fault{undoFailed, step} }

// UndoRepeated loses the first success of a compensation's handler, so that it is called again with the same key.
func UndoRepeated(step string) Fault { return Fault{undoRepeated, step} }

// CompletionEarly makes a step's [Completion] overtake its handler's answer.
func CompletionEarly(step string) Fault { return Fault{completionEarly, step} }

// CompletionLate makes the provider act only once nothing else is due: after the timeout, the compensation and its recheck.
func CompletionLate(step string) Fault { return Fault{completionLate, step} }

// CompletionLost lets the provider act, and loses its word of that.
func CompletionLost(step string) Fault { return Fault{completionLost, step} }

// CompletionRepeated sends a step's completion again at once, and once more when nothing else is due.
func CompletionRepeated(step string) Fault { return Fault{completionRepeated, step} }

// CompletionDeclined declines a step in place of its completion. The provider has no effect.
func CompletionDeclined(step string) Fault { return Fault{completionDeclined, step} }

// DeclinedThenCompleted is [CompletionDeclined], but the provider acts after all once nothing else is due.
func DeclinedThenCompleted(step string) Fault { return Fault{declinedThenCompleted, step} }

// CompletedThenDeclined follows a step's completion with a stale decline. The effect stays.
func CompletedThenDeclined(step string) Fault { return Fault{completedThenDeclined, step} }

// Repaired ends the other faults once the saga or a child is stuck, and retries it as a person would.
func Repaired() Fault { return Fault{kind: repaired} }

// String returns the Go expression that makes the fault.
func (f Fault) String() string {
	if f.kind == repaired {
		return "sagatest.Repaired()"
	}
	return fmt.Sprintf("sagatest.%s(%q)", f.kind, f.step)
}

func (f Fault) ofUndo() bool {
	return f.kind == undoErrs || f.kind == undoFailed || f.kind == undoRepeated
}
