package participant

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
)

// Error is a handler's answer other than a success or a plain error. It may be wrapped. A test of a handler finds it
// with errors.As.
type Error struct {
	// Outcome is events.Declined, events.Failed, events.Pending or events.Retry.
	Outcome       events.Outcome
	Code, Message string
	// Details is any value that can be written as JSON. The saga's caller gets it with the error.
	Details any
	// Delay is when to ask again after Pending, and the least wait before a retry.
	Delay time.Duration
	// State is given back to the handler, as JSON, when it is asked again after Pending.
	State any
	// NotSent says of a retry that the attempt is known to have had no effect.
	NotSent bool
	Cause   error
}

func (e *Error) Error() string {
	text := cmp.Or(e.Code, string(e.Outcome))
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// WithDetails returns a copy of e that has the details.
func (e *Error) WithDetails(details any) *Error {
	with := *e
	with.Details = details
	return &with
}

// Decline refuses a call for good, and promises that this attempt had no effect.
func Decline(code, message string) *Error {
	return &Error{Outcome: events.Declined, Code: code, Message: message}
}

// Fail gives up on a call whose effect is unknown. It is not retried, and is compensated blind.
func Fail(code, message string) *Error {
	return &Error{Outcome: events.Failed, Code: code, Message: message}
}

// Pending says that the work is under way. The handler is called again after delay with state, which may be nil, in
// [Info].State. It uses up no attempt. A delay of zero means a second at first, and then ever longer, up to five minutes.
func Pending(delay time.Duration, state any) *Error {
	return &Error{Outcome: events.Pending, Delay: delay, State: state}
}

// Unavailable reports an outage of something that the handler needs. Unlike a plain error, it is by default retried
// until the step's deadline, and no sooner than retryAfter. The attempt's effect is unknown.
func Unavailable(cause error, retryAfter time.Duration) *Error {
	e := &Error{Outcome: events.Retry, Code: events.CodeUnavailable, Delay: retryAfter, Cause: cause}
	if cause != nil {
		e.Message = cause.Error()
	}
	return e
}

// NotSent is [Unavailable] for a call that is known not to have left, such as a refused connection.
// It leaves nothing to compensate.
func NotSent(cause error) *Error {
	e := Unavailable(cause, 0)
	e.NotSent = true
	return e
}

func answerOf(err error) guard.Answer {
	var e *Error
	if !errors.As(err, &e) {
		return guard.Answer{Outcome: events.Retry, Cause: err, Error: &events.Error{Code: events.CodeError, Message: err.Error()}}
	}
	answer := guard.Answer{Outcome: e.Outcome, Delay: e.Delay, Cause: err}
	switch e.Outcome {
	case events.Pending:
		if answer.State, err = encodeOptional(e.State); err != nil {
			return answerOf(Fail(events.CodeError, "the pending state cannot be written as JSON: "+err.Error()))
		}
		return answer
	case events.Declined, events.Failed:
	default:
		answer.Outcome, answer.NoEffect = events.Retry, e.NotSent
	}
	answer.Error = &events.Error{Code: cmp.Or(e.Code, events.CodeError), Message: e.Message}
	if answer.Error.Details, err = encodeOptional(e.Details); err != nil {
		answer.Error.Message += " (its details cannot be written as JSON: " + err.Error() + ")"
	}
	return answer
}

func encodeOptional(value any) (json.RawMessage, error) {
	if value == nil {
		return nil, nil
	}
	return encode(value)
}
