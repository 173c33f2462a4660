package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/ops/report"
	"github.com/sagajet/sagajet/internal/text/terminal"
	"github.com/sagajet/sagajet/replay"
	"github.com/sagajet/sagajet/saga"
)

type replayCmd struct {
	ID      string `arg:"" optional:"" help:"The saga's id."`
	All     bool   `help:"Every saga."`
	From    string `placeholder:"FILE" predictor:"file" help:"An export, or - for standard input. It needs no server."`
	At      *int   `placeholder:"N" help:"Stop after this entry, and show the state there."`
	Verify  bool   `xor:"check" help:"Compare the replay with the stored state and the recorded messages. Exits 1 on a difference."`
	Against string `xor:"check" placeholder:"FILE" predictor:"file" help:"Show where this edited definition would first have decided otherwise. Exits 1 if it would."`

	edited []saga.Definition
}

func (replayCmd) Help() string {
	return `It runs the journal through the real state machine, and has no side effect.

Examples:

	coordinator replay order-4711
	coordinator replay order-4711 --at 3
	coordinator replay --all --verify
	coordinator replay --from order-4711.jsonl --against checkout.yaml`
}

func (c *replayCmd) Run(e *env) (err error) {
	sources := 0
	for _, given := range []bool{c.ID != "", c.All, c.From != ""} {
		if given {
			sources++
		}
	}
	switch {
	case sources != 1:
		return usage("give one of an id, --all and --from")
	case c.All && c.At != nil:
		return usage("--at is for one saga")
	case c.Against != "":
		if c.edited, err = e.readDefinitions(c.Against); err != nil {
			return err
		}
	}
	if c.All {
		return c.all(e)
	}
	h, err := c.history(e)
	if err != nil {
		return err
	}
	return c.one(e, h)
}

func (c *replayCmd) history(e *env) (*replay.History, error) {
	holdingOneSaga()
	if c.From == "-" {
		return replay.Load(stdin())
	}
	if c.From != "" {
		return replay.LoadFile(c.From)
	}
	journal, err := e.journal()
	if err != nil {
		return nil, err
	}
	if c.Verify {
		return journal.History(e.ctx, c.ID)
	}
	return journal.Inputs(e.ctx, c.ID)
}

func (c *replayCmd) checks() bool { return c.Verify || c.Against != "" }

func (c *replayCmd) check(h *replay.History) error {
	if c.Verify {
		return h.Verify()
	}
	return report.Compare(h, c.edited)
}

func (c *replayCmd) one(e *env, h *replay.History) (err error) {
	var answer report.Replayed
	if answer.Timeline, err = h.ReplayUntil(*cmp.Or(c.At, new(h.Len()))); err == nil && c.checks() {
		err = answer.Checked(c.check(h))
	}
	switch {
	case errors.Is(err, report.ErrPassedOver):
		return fmt.Errorf("%s does not define %s", c.Against, h.Name)
	case err != nil:
		return err
	case e.json:
		err = e.printJSON(answer)
	default:
		c.print(e, h, answer)
	}
	if answer.Difference != nil {
		return exitCode(exitFailed)
	}
	return err
}

func (c *replayCmd) print(e *env, h *replay.History, answer report.Replayed) {
	e.printTimeline(answer.Timeline)
	if e.printf(""); len(answer.Entries) < answer.Total {
		e.printf("%s", e.Paint(terminal.Yellow, fmt.Sprintf("After entry %d of %d:", len(answer.Entries), answer.Total)))
	}
	e.printState(answer.Saga, false)
	switch {
	case !h.HasPayloads():
		e.printf("\nThis export has no payloads: its timeline is the one that was recorded when it was made.")
	case answer.Difference != nil:
		e.printf("")
		c.printDifference(e, answer.Difference)
	case c.Verify:
		e.printf("\n%s the replay agrees with the stored state and the recorded messages", e.Paint(terminal.Green, "verified:"))
	case c.Against != "":
		e.printf("\n%s would have decided the same at every entry", terminal.Text(c.Against))
	}
}

func (e *env) printTimeline(t *replay.Timeline) {
	began := t.Entries[0].Stored
	rows := [][]cell{heading("#", "TIME", "INPUT, AND WHAT WAS DECIDED")}
	for _, entry := range t.Entries {
		rows = append(rows, []cell{dim(fmt.Sprint(entry.Number)), dim("+" + report.Span(entry.Stored.Sub(began))), {terminal.Bold, entry.Input}})
		for _, d := range entry.Decisions {
			rows = append(rows, []cell{{}, {}, {decisionStyle(d), "  " + d.Text}})
		}
	}
	e.printTable(rows)
}

func decisionStyle(d replay.Decision) terminal.Style {
	switch machine.NoteKind(d.Kind) {
	case machine.NoteIgnored, machine.NoteStray:
		return terminal.Dim
	case machine.NoteLateSuccess, machine.NoteLateDecline, machine.NoteLateCommandRefused, machine.NoteRecheck, machine.NoteRollback:
		return terminal.Yellow
	case machine.NoteBlocked, machine.NoteRefused:
		return terminal.Red
	}
	if d.Code != "" {
		return terminal.Red
	}
	return terminal.Plain
}

func (c *replayCmd) printDifference(e *env, d *replay.Difference) {
	at, other := "", "replayed"
	if d.Entry > 0 {
		at = fmt.Sprintf(" at entry %d", d.Entry)
	}
	if c.Against != "" {
		other = "edited"
	}
	e.printf("%s", e.Paint(terminal.Red, fmt.Sprintf("saga %q differs%s in %s", d.Saga, at, d.Where)))
	e.printTable([][]cell{{dim("  recorded"), plain(d.Recorded)}, {dim("  " + other), plain(d.Replayed)}})
}

func (c *replayCmd) all(e *env) error {
	journal, err := e.journal()
	if err != nil {
		return err
	}
	check := c.check
	if !c.checks() {
		check = func(h *replay.History) error {
			if !e.json {
				defer e.printf("")
			}
			return c.one(e, h)
		}
	}
	tally, err := report.CheckAll(e.ctx, journal, check, func(d *replay.Difference) {
		if e.json {
			_ = e.printJSON(d) // close reports a failed write
		} else {
			c.printDifference(e, d)
		}
	})
	if err != nil {
		return err
	}
	if e.json {
		err = e.printJSON(tally)
	} else {
		c.printTally(e, tally)
	}
	if tally.Differences > 0 {
		return exitCode(exitFailed)
	}
	return err
}

func (c *replayCmd) printTally(e *env, t report.Tally) {
	text := fmt.Sprintf("replayed %s, %s", report.Count(t.Sagas, "saga"), report.Count(t.Entries, "entry"))
	if t.Differences > 0 {
		text += ": " + report.Count(t.Differences, "difference")
	} else if c.checks() {
		text += ": no difference"
	}
	if t.Trimmed > 0 {
		text += fmt.Sprintf("; %s left out, since retention has trimmed the history", report.Count(t.Trimmed, "saga"))
	}
	e.printf("%s", text)
}
