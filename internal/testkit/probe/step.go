// Package probe plays the coordinator's part by hand, one message at a time, to see how a participant answers.
package probe

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nuid"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
)

// Step makes the messages of one step. Each is a first attempt that never expires, until an Edit says otherwise.
type Step struct {
	Service                string
	Saga, Instance, Name   string
	Action, UndoAction     string
	Input                  json.RawMessage
	Partition              int
	FirstSent, UndoStarted time.Time
	Timeout                time.Duration
}

// Edit changes a message.
type Edit func(*events.Command)

// Command returns the step's command.
func (s Step) Command(edits ...Edit) *guard.Request { return s.request(events.PhaseDo, nil, edits) }

// Void returns the step's void.
func (s Step) Void(edits ...Edit) *guard.Request { return s.request(events.PhaseVoid, nil, edits) }

// Compensation returns a run of the step's compensation.
func (s Step) Compensation(run int, edits ...Edit) *guard.Request {
	started := s.UndoStarted
	if started.IsZero() {
		started = s.FirstSent
	}
	return s.request(events.PhaseUndo, &events.Undo{
		Action: s.UndoAction, Run: run, Key: events.UndoKey(s.Saga, s.Name, run), FirstSent: events.At(started),
		Cause: &events.Error{Code: events.CodeCancelled, Message: "a check of the participant"},
	}, edits)
}

func (s Step) request(phase events.Phase, undo *events.Undo, edits []Edit) *guard.Request {
	cmd := &events.Command{
		Saga: s.Saga, Name: "check", Instance: s.Instance, Partition: s.Partition, Step: s.Name, Action: s.Action,
		Key: events.StepKey(s.Saga, s.Name), Input: s.Input, Attempt: 1, TimeoutMillis: s.Timeout.Milliseconds(),
		FirstSent: events.At(s.FirstSent), Deadline: events.At(s.FirstSent.Add(24 * time.Hour)), Undo: undo,
	}
	for _, edit := range edits {
		edit(cmd)
	}
	return &guard.Request{Service: s.Service, ID: nuid.Next(), Phase: phase, Command: cmd}
}

// Attempt numbers a message.
func Attempt(n int) Edit { return func(c *events.Command) { c.Attempt = n } }

// Poll makes a message the nth that follows a pending answer.
func Poll(n int, state json.RawMessage) Edit {
	return func(c *events.Command) { c.Poll, c.State = n, state }
}

// Expires sets the time after which a message must not be begun.
func Expires(at time.Time) Edit { return func(c *events.Command) { c.Expires = events.At(at) } }

// Knowing makes a compensation say that its step succeeded with the output.
func Knowing(output json.RawMessage) Edit { return func(c *events.Command) { c.Undo.Output = output } }

// Encode returns the CloudEvent that carries a request.
func Encode(req *guard.Request) ([]byte, error) {
	event := events.Event[*events.Command]{
		ID: req.ID, Source: "sagajet/check", Type: events.TypeCommand,
		TraceParent: req.TraceParent, TraceState: req.TraceState, Data: req.Command,
	}
	switch req.Phase {
	case events.PhaseUndo:
		event.Type = events.TypeCompensate
	case events.PhaseVoid:
		event.Type = events.TypeVoid
	}
	return event.Encode()
}
