package main

import (
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/text/terminal"
)

type signalCmd struct {
	ID       string  `arg:"" help:"The saga's id."`
	Name     string  `arg:"" help:"The signal's name."`
	Data     *string `placeholder:"JSON|@FILE|-" help:"Becomes the output of the step that waits."`
	Early    bool    `help:"If the saga has not started yet, keep trying for ten minutes, and then park the signal."`
	SignalID *string `placeholder:"ID" help:"Makes a repeat count once, for a wait that consumes."`
	Strict   bool    `help:"Fail with a conflict if the signal changes nothing."`
}

func (signalCmd) Help() string {
	return `A signal that comes before its step waits is kept. The first of a name wins, unless the waits consume them.

Examples:

	coordinator signal order-4711 approved --data '{"by": "desk"}'`
}

func (c *signalCmd) Run(e *env) error {
	data, err := readPayload("--data", c.Data)
	if err != nil {
		return err
	}
	signal := client.SignalRequest{ID: c.ID, Signal: c.Name, Data: data, Early: c.Early, Strict: c.Strict}
	if c.SignalID != nil {
		if signal.SignalID = *c.SignalID; signal.SignalID == "" {
			return usage("--signal-id is empty")
		}
	}
	sagas, err := e.client()
	if err != nil {
		return err
	}
	result, err := sagas.Signal(e.ctx, signal)
	if err != nil {
		return err
	}
	if c.Early && result.Saga == nil && !e.json {
		e.printf("%s: stored, not confirmed; the signal is kept for ten minutes, until the saga starts", e.Paint(terminal.Bold, c.ID))
		return nil
	}
	return e.printResult(result, "", "signalled "+c.Name)
}
