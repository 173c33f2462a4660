package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/nats/request"
)

// SignalRequest carries data to a saga's wait step. It is kept if no step waits yet, and the first of a name wins.
type SignalRequest struct {
	ID, Signal string
	// Data is written as StartRequest.Input is.
	Data any
	// Early keeps trying for ten minutes if the saga has not started yet, and then parks the signal.
	Early bool
}

// Signal sends a signal.
func (c *Client) Signal(ctx context.Context, signal SignalRequest) (Result, error) {
	data, err := encode("the signal's data", signal.Data)
	if err != nil {
		return Result{}, err
	}
	r := &request.Request{Signal: &events.Signal{Saga: signal.ID, Signal: signal.Signal, Data: data}}
	result, err := c.ask(ctx, r)
	if !signal.Early || (!errors.Is(err, ErrNotFound) && (err != nil || result.Confirmed)) {
		return result, err
	}
	conn, err := c.open(ctx)
	if err != nil {
		return result, err
	}
	body, err := conn.Request(events.TypeSignal, r.Signal)
	if err != nil {
		return result, err
	}
	return result, request.Retry(ctx, func() error {
		_, err := conn.Journal.Publish(ctx, conn.Namespace.Early(), body)
		return err
	})
}

// OperateRequest cancels or repairs a saga.
type OperateRequest struct {
	ID   string
	Verb events.Verb
	// Instance and Revision are those of the saga as the person saw it. The request is refused if it has changed
	// since, which makes a repeat harmless. A retry or skip that has none takes the present ones.
	Instance string
	Revision int
	// Step is the one to retry or skip. Empty means those that the saga is stuck on.
	Step string
	// Output is the output of a forward step that is skipped, or nil.
	Output any
	// Force lets a retry repeat an unknown call past its key's TTL, and a cancel rule out a pivot that is in doubt.
	Force bool
	// By and Reason go into the journal.
	By, Reason string
}

var verbs = []events.Verb{events.VerbCancel, events.VerbPause, events.VerbResume, events.VerbRetry, events.VerbSkip, events.VerbAbandon}

// Operate carries out a cancel, pause, resume, retry, skip or abandon.
func (c *Client) Operate(ctx context.Context, op OperateRequest) (Result, error) {
	operation, err := op.event()
	if err != nil {
		return Result{}, err
	}
	if op.Revision == 0 && (op.Verb == events.VerbRetry || op.Verb == events.VerbSkip) {
		r, err := c.load(ctx, op.ID)
		if err != nil {
			return Result{}, err
		}
		operation.Instance, operation.Revision = cmp.Or(op.Instance, r.Saga.Instance), r.Saga.Revision
	}
	if err := c.allowNewRules(ctx, operation); err != nil {
		return Result{}, err
	}
	return c.ask(ctx, &request.Request{Operation: operation})
}

// allowNewRules lets an abandon stop a saga of the first edition that has ended but still sends. A coordinator of that
// edition would refuse it, so it waits for the upgrade.
func (c *Client) allowNewRules(ctx context.Context, operation *events.Operation) error {
	if operation.Verb != events.VerbAbandon {
		return nil
	}
	conn, err := c.open(ctx)
	if err != nil {
		return err
	}
	has, err := conn.Edition(ctx)
	operation.Force = has >= edition.Second
	return err
}

func (op OperateRequest) event() (operation *events.Operation, err error) {
	if !slices.Contains(verbs, op.Verb) {
		return nil, noneOf("operation", op.Verb, verbs)
	}
	operation = &events.Operation{
		Saga: op.ID, Verb: op.Verb, Instance: op.Instance, Revision: op.Revision, Step: op.Step, Force: op.Force, By: op.By, Reason: op.Reason,
	}
	if raw, isRaw := op.Output.(json.RawMessage); op.Output != nil && (!isRaw || len(raw) > 0) {
		operation.Output, err = encode("the output", op.Output)
	}
	return operation, err
}

// Preview returns the saga as an operation would leave it, or the error that it would meet. It changes nothing.
func (c *Client) Preview(ctx context.Context, op OperateRequest) (*Saga, error) {
	operation, err := op.event()
	if err != nil {
		return nil, err
	}
	if err := (&request.Request{Operation: operation}).Check(); err != nil {
		return nil, invalid(err)
	}
	conn, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	r, err := c.load(ctx, op.ID)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.Saga.Runnable(), c.allowNewRules(ctx, operation)); err != nil {
		return nil, err
	}
	now := conn.Now()
	if refusal := r.Saga.Apply(&machine.Input{Saga: op.ID, Stored: now, Operation: operation}, events.At(now)).Refusal; refusal != nil {
		return nil, refusalError(refusal)
	}
	return View(r.Saga), nil
}

// Cancel makes a saga roll back. It is refused once the saga has completed, or has passed its pivot.
func (c *Client) Cancel(ctx context.Context, id, reason string) (Result, error) {
	return c.Operate(ctx, OperateRequest{ID: id, Verb: events.VerbCancel, Reason: reason})
}
