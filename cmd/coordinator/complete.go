package main

import (
	"slices"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/terminal"
)

type completeCmd struct {
	ID      string  `arg:"" help:"The saga's id."`
	Step    string  `required:"" placeholder:"NAME" help:"The step that awaits, with an index for each loop around it."`
	Output  *string `xor:"outcome" placeholder:"JSON|@FILE|-" help:"The step's output."`
	Decline *string `xor:"outcome" placeholder:"CODE" help:"Decline the step with this code."`
	Message string  `placeholder:"TEXT" help:"The message of the decline."`
	Early   bool    `help:"If the step has not started yet, keep trying for ten minutes, and then park the completion."`
}

func (completeCmd) Help() string {
	return `A repeat is harmless. A success for a step that was given up is a late charge, which the saga compensates.

Examples:

	coordinator complete order-4711 --step authorize --output '{"id": "pi_1"}'
	coordinator complete order-4711 --step authorize --decline card_declined --message "3-D Secure failed"`
}

func (c *completeCmd) Run(e *env) error {
	output, err := readPayload("--output", c.Output)
	if err != nil {
		return err
	}
	complete, done := client.CompleteRequest{ID: c.ID, Step: c.Step, Output: output, Early: c.Early}, "completed "
	switch {
	case c.Decline != nil:
		complete.Error, done = &events.Error{Code: *c.Decline, Message: c.Message}, "declined "
	case c.Message != "":
		return usage("--message goes with --decline")
	}
	sagas, err := e.client()
	if err != nil {
		return err
	}
	result, err := sagas.Complete(e.ctx, complete)
	if err != nil {
		return err
	}
	if c.Early && result.Saga == nil && !e.json {
		e.printf("%s: stored, not confirmed; the completion is kept for ten minutes, until the step starts", e.Paint(terminal.Bold, c.ID))
		return nil
	}
	done += c.Step
	if complete.Error == nil && result.Saga != nil && slices.ContainsFunc(result.Saga.Steps, c.landedLate) {
		done += ", which had been given up, so this is a late charge"
	}
	return e.printResult(result, "", done)
}

func (c *completeCmd) landedLate(step client.Step) bool { return step.Name == c.Step && step.Late }
