package client

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// Errors to match with errors.Is. Anything past a limit matches events.ErrLimit.
var (
	// ErrNotFound says that no saga has the id.
	ErrNotFound = errors.New("not found")
	// ErrConflict says that the id belongs to a saga with another name or input, or that a request contradicts an
	// earlier one.
	ErrConflict = errors.New("conflict")
	// ErrUnknownSaga says that no saga of the name is defined.
	ErrUnknownSaga = record.ErrUnknownSaga
	// ErrRefused says that the request does not fit the saga's state.
	ErrRefused = errors.New("refused")
	// ErrInvalid says that the request is malformed or past a limit. Nothing was stored.
	ErrInvalid = errors.New("invalid request")
	// ErrBadInput says that the input does not fit the definition's schema. It matches ErrInvalid too.
	ErrBadInput = errors.New("bad input")
	// ErrFull says that the store is too full to take the request. Nothing was stored.
	ErrFull = jet.ErrFull
	// ErrNotSetUp says that no coordinator has ever run in the namespace.
	ErrNotSetUp = jet.ErrNotProvisioned
)

var errNotStarted = errors.New("the step has not started")

// kindError matches a kind without repeating its text.
type kindError struct{ kind, cause error }

func (e kindError) Error() string   { return e.cause.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.cause} }

func invalid(cause error) error { return kindError{ErrInvalid, cause} }

func refusalError(r *machine.Refusal) error {
	kind := ErrRefused
	switch r.Code {
	case machine.RefusedConflict:
		return fmt.Errorf("%w: %s", ErrConflict, r.Message)
	case machine.RefusedNotFound:
		kind = ErrNotFound
	case machine.RefusedUnknownSaga:
		kind = ErrUnknownSaga
	case machine.RefusedBadInput:
		kind = errors.Join(ErrInvalid, ErrBadInput)
	case machine.RefusedNotStarted:
		kind = errors.Join(ErrRefused, errNotStarted)
	case machine.RefusedLimit:
		kind = errors.Join(ErrRefused, events.ErrLimit)
	}
	return kindError{kind, errors.New(r.Message)}
}

// StuckError says that a saga needs a person, or that one gave it up. It wraps the original *events.Error.
type StuckError struct{ Saga *Saga }

func (e *StuckError) Error() string {
	s := e.Saga
	text := fmt.Sprintf("saga %q is %s", s.ID, s.Status)
	if s.Error != nil {
		text += ": " + s.Error.Error()
	}
	if s.CompensationError != nil {
		text += "; its compensation failed at " + s.CompensationError.Error()
	}
	if len(s.Owed) > 0 {
		text += "; owed: " + strings.Join(s.Owed, ", ")
	}
	return text
}

func (e *StuckError) Unwrap() error {
	if e.Saga.Error == nil {
		return nil
	}
	return e.Saga.Error
}
