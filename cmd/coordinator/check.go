package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/ops/check"
	"github.com/sagajet/sagajet/internal/text/terminal"
	"github.com/sagajet/sagajet/saga"
)

type checkCmd struct {
	Target   string  `arg:"" name:"service.action" help:"The action to try."`
	Input    *string `required:"" placeholder:"JSON|@FILE|-" help:"Sample data with which the action succeeds."`
	Undo     string  `placeholder:"ACTION" help:"Its compensation. The default is the one that the stored definitions give it."`
	Patience span    `placeholder:"DURATION" help:"How long each message may take to settle. The default is 30s."`
	Yes      bool    `short:"y" aliases:"force" help:"Do not ask before causing real effects."`
}

func (checkCmd) Help() string {
	return `It sends a running participant, native or bridged, real messages: a command, its duplicate, its compensation twice,
a compensation before its command, and an expired command. A sound participant has one real effect, and undoes it.
It judges the answers, and cannot see the effects themselves. It exits 1 if a check fails.

Examples:

	coordinator check bank.debit --undo refund --input '{"account": "test", "amount": 1}'`
}

func (c *checkCmd) Run(e *env) (err error) {
	config := check.Config{Patience: time.Duration(c.Patience)}
	config.Service, config.Action, _ = strings.Cut(c.Target, ".")
	if events.CheckName("", config.Service) != nil || events.CheckName("", config.Action) != nil {
		return usage("%.80q is not SERVICE.ACTION", c.Target)
	}
	if !c.Yes && (!terminal.Is(os.Stdin) || *c.Input == "-") {
		return usage("the check causes real effects in %s: give --yes to go ahead", config.Service)
	}
	if config.Input, err = readPayload("--input", c.Input); err != nil {
		return err
	}
	if config.Undo = strings.TrimPrefix(c.Undo, config.Service+"."); c.Undo == "" {
		if config.Undo, err = c.definedUndo(e); err != nil {
			return err
		}
	}
	if err := c.warn(e, config); err != nil {
		return err
	}
	bus, err := e.bus()
	if err != nil {
		return err
	}
	defer bus.Close()
	if !e.json {
		config.Progress = func(result check.Check) { printCheck(e, result) }
	}
	report, err := check.Run(e.ctx, bus, config)
	for _, key := range report.Left {
		e.remark("an effect may be left, under the idempotency key %s", key)
	}
	if err == nil && e.json {
		err = e.printJSON(report)
	}
	if err == nil && !report.Passed {
		return exitCode(exitFailed)
	}
	return err
}

// definedUndo returns the compensation that the stored definitions give the action, if any.
func (c *checkCmd) definedUndo(e *env) (string, error) {
	sagas, err := e.client()
	if err != nil {
		return "", err
	}
	definitions, err := sagas.Definitions(e.ctx)
	var names []string
	var search func([]saga.Step)
	search = func(steps []saga.Step) {
		for _, step := range steps {
			if step.Do == c.Target && step.Compensate != nil && step.Compensate.Do != "" {
				_, name, _ := strings.Cut(step.Compensate.Do, ".")
				names = append(names, name)
			}
			search(slices.Concat(step.Steps, step.Parallel, step.Race))
		}
	}
	for _, d := range definitions {
		search(d.Steps)
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > 1 {
		return "", usage("the definitions compensate %s with %s: choose one with --undo", c.Target, strings.Join(names, " and "))
	}
	return strings.Join(names, ""), err
}

// warn says what is about to happen and, without --yes, asks.
func (c *checkCmd) warn(e *env, config check.Config) error {
	then := "and then " + config.Service + "." + config.Undo + " to undo it"
	if config.Undo == "" {
		then = "and no compensation is known (see --undo), so its effect will stay"
	}
	e.remark("This causes real effects: it runs %s, %s. A faulty participant may run it more than once.", c.Target, then)
	if c.Yes {
		return nil
	}
	return e.ask("Go ahead?")
}

func printCheck(e *env, c check.Check) {
	style := map[check.Verdict]terminal.Style{check.Passed: terminal.Green, check.Failed: terminal.Red, check.Skipped: terminal.Dim}[c.Verdict]
	line := e.Paint(style, fmt.Sprintf("%-7s", c.Verdict)) + " " + c.Name
	if c.Why != "" {
		line += ": " + terminal.Text(c.Why)
	}
	e.printf("%s", line)
	_ = e.out.Flush() // close reports the error
}
