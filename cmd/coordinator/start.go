package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/report"
	"github.com/sagajet/sagajet/internal/terminal"
)

type startCmd struct {
	Name    string  `arg:"" help:"The name of the definition."`
	ID      *string `placeholder:"ID" help:"Makes a repeat harmless. The default is a new id."`
	Input   *string `placeholder:"JSON|@FILE|-" help:"The saga's input."`
	Wait    bool    `xor:"wait" help:"Wait for the end. Exits 3 if the saga is compensated, and 4 if it is stuck or abandoned."`
	Until   string  `xor:"wait" placeholder:"STEP" help:"Wait only until this step has ended."`
	MaxWait span    `placeholder:"DURATION" help:"Stop waiting after this long, and exit 1. The saga goes on."`
}

func (startCmd) Help() string {
	return `The same id with the same name and input returns the same saga; with others it is a conflict.

Examples:

	coordinator start transfer --id t-1 --input '{"from": "ada", "to": "bob", "amount": 19.90}' --wait
	coordinator start checkout --input @order.json --until pay`
}

func (c *startCmd) Run(e *env) error {
	start := client.StartRequest{Name: c.Name}
	if c.ID != nil {
		// An unset shell variable must not quietly turn idempotency off.
		if start.ID = *c.ID; start.ID == "" {
			return usage("--id is empty")
		}
	}
	input, err := readPayload("--input", c.Input)
	if err != nil {
		return err
	}
	sagas, err := e.client()
	if err != nil {
		return err
	}
	start.Input = input
	result, err := sagas.Start(e.ctx, start)
	switch {
	case err != nil:
		return err
	case c.Wait || c.Until != "" || c.MaxWait > 0:
		return c.await(e, sagas, result)
	case result.Created:
		return e.printResult(result, c.Name, "started")
	}
	return e.printResult(result, c.Name, "started already")
}

func (c *startCmd) await(e *env, sagas *client.Client, result client.Result) error {
	if !result.Confirmed {
		e.remark("%s: %s", result.ID, notConfirmed)
	}
	ctx := e.ctx
	if c.MaxWait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(c.MaxWait))
		defer cancel()
	}
	s, err := report.Await(ctx, sagas, result.ID, c.Until)
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("stopped waiting; saga %q goes on", result.ID)
	case errors.Is(err, client.ErrInvalid):
		return fmt.Errorf("saga %q has started, but cannot be waited for: %w", result.ID, err)
	case err != nil:
		return err
	case e.json:
		err = e.printJSON(s)
	default:
		e.printSaga(s, false)
	}
	switch s.Status {
	case events.Completed, events.Running:
		return err
	case events.Compensated:
		return exitCode(exitCompensated)
	}
	return exitCode(exitStuck)
}

const notConfirmed = "stored, not confirmed; it is acted on when a coordinator is up"

// printResult prints the answer to a request. Done says what happened, such as "started".
func (e *env) printResult(result client.Result, name, done string) error {
	switch {
	case e.json:
		if result.Saga == nil {
			e.remark("%s: %s", result.ID, notConfirmed)
		}
		return e.printJSON(report.Of(result, name))
	case result.Saga == nil:
		e.printf("%s: %s", e.Paint(terminal.Bold, result.ID), notConfirmed)
	default:
		e.printf("%s: %s; it is %s", e.Paint(terminal.Bold, result.ID), terminal.Text(done), e.standing(&result.Saga.Summary))
	}
	return nil
}

func (e *env) standing(s *client.Summary) string {
	if s.Paused {
		return e.status(s.Status) + ", paused"
	}
	return e.status(s.Status)
}

// oneLine returns a payload without its spacing, or nothing for null.
func oneLine(payload json.RawMessage) string {
	var line bytes.Buffer
	if json.Compact(&line, payload) != nil || line.String() == "null" {
		return ""
	}
	return line.String()
}
