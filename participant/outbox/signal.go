package outbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nuid"

	"github.com/sagajet/sagajet/events"
)

// SignalRequest carries data to a saga's wait step. It is tried for ten minutes if the saga has not started, and is
// parked after that, or if the saga refuses it.
type SignalRequest struct {
	// ID is the saga's. Both it and Signal are needed.
	ID, Signal string
	// Data is any value that can be written as JSON.
	Data any
	// SignalID makes signals from several transactions count once, for waits that consume.
	SignalID string
}

// Signal sends a signal if tx commits.
func (o *Outbox[Tx]) Signal(ctx context.Context, tx Tx, s SignalRequest) error {
	data, err := payload("the signal's data", s.Data)
	signal := &events.Signal{Saga: s.ID, Signal: s.Signal, Data: data, ID: s.SignalID}
	if err = cmp.Or(err, events.CheckID(s.ID), events.CheckSignal(s.Signal, data), checkSignalID(s.SignalID)); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	return appendEvent(ctx, o, tx, o.early(), &events.Event[*events.Signal]{ID: nuid.Next(), Source: defaultSource, Type: events.TypeSignal, Data: signal})
}

func checkSignalID(id string) error {
	if len(id) > maxTextBytes {
		return fmt.Errorf("%w: a signal's id may take %d bytes", events.ErrLimit, maxTextBytes)
	}
	return nil
}

// CompleteRequest settles a step that awaits. It is tried and parked as a signal is.
type CompleteRequest struct {
	// ID is the saga's. Both it and Step are needed.
	ID, Step string
	// Output is any value that can be written as JSON.
	Output any
	// Error, if set, declines the step.
	Error *events.Error
}

// Complete completes or declines a step if tx commits.
func (o *Outbox[Tx]) Complete(ctx context.Context, tx Tx, c CompleteRequest) (err error) {
	completion := &events.Completion{Saga: c.ID, Step: c.Step, Error: c.Error}
	if c.Output != nil {
		completion.Output, err = payload("the output", c.Output)
	}
	if err = cmp.Or(err, events.CheckID(c.ID), events.CheckCompletion(completion)); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	return appendEvent(ctx, o, tx, o.early(), &events.Event[*events.Completion]{
		ID: nuid.Next(), Source: defaultSource, Type: events.TypeCompletion, Data: completion,
	})
}

// early returns the subject whose requests coordinators try until their saga takes them.
func (o *Outbox[Tx]) early() string { return events.Namespace(o.config.Namespace).Early() }
