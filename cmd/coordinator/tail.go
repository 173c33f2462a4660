package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/ops/filters"
	"github.com/sagajet/sagajet/internal/text/terminal"
)

type tailCmd struct {
	ID      string   `arg:"" optional:"" help:"Only this saga."`
	Name    string   `placeholder:"NAME" help:"Only sagas of this definition."`
	Service string   `placeholder:"SERVICE" help:"Only commands to and results from this service."`
	Kind    []string `placeholder:"KIND" help:"Any of start, command, result, signal, timer, operation and lifecycle."`
	Status  []string `placeholder:"STATUS" predictor:"status" help:"Only lifecycle events with any of these statuses."`
	Since   string   `placeholder:"WHEN" help:"Begin a duration such as 10m ago, or at a time. The default is now."`
	Limit   uint     `placeholder:"N" help:"Stop after this many."`
}

func (tailCmd) Help() string {
	return `Payloads are shown only with --json.

Examples:

	coordinator tail
	coordinator tail order-4711 --since 1h
	coordinator tail --status stuck --json`
}

var errEnough = errors.New("enough events")

func (c *tailCmd) Run(e *env) error {
	since, err := filters.Since(c.Since)
	if err != nil {
		return usageError{err}
	}
	sagas, err := e.client()
	if err != nil {
		return err
	}
	tail := client.TailRequest{
		ID: c.ID, Name: c.Name, Service: c.Service, Since: since,
		Kinds: filters.List[events.Kind](c.Kind), Status: filters.List[events.Status](c.Status),
	}
	if terminal.Is(os.Stderr) {
		tail.Following = func() { e.remark("following the journal; Ctrl-C stops") }
	}
	var seen uint
	err = sagas.Tail(e.ctx, tail, func(event client.Message) error {
		if err := e.printEvent(event); err != nil {
			return err
		}
		if seen++; seen == c.Limit {
			return errEnough
		}
		return e.out.Flush()
	})
	switch {
	case errors.Is(err, errEnough) || e.ctx.Err() != nil:
		return nil //nolint:nilerr // these are the two ways to stop following
	case errors.Is(err, client.ErrInvalid):
		return usageError{err}
	}
	return err
}

func (e *env) printEvent(event client.Message) error {
	if e.json {
		return e.printJSON(event)
	}
	style := map[events.Kind]terminal.Style{
		events.KindStart: terminal.Green, events.KindCommand: terminal.Blue, events.KindLifecycle: terminal.Yellow, events.KindOperation: terminal.Cyan,
	}[event.Kind]
	e.printf("%s  %s  %s  %s", e.Paint(terminal.Dim, event.Time.Local().Format("15:04:05.000")),
		e.Paint(style, fmt.Sprintf("%-9s", event.Kind)), e.Paint(terminal.Bold, event.Saga), terminal.Text(event.Text))
	return nil
}
