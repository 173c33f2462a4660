// Package check tries a running participant, in any language, against the guard's table.
package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/probe"
)

const defaultPatience = 30 * time.Second

// Config says what to check.
type Config struct {
	Service, Action string
	// Undo is the action's compensation. Without one, the checks that need it are skipped, and the effect stays.
	Undo  string
	Input json.RawMessage
	// Patience is how long each message may take to settle. The default is 30 seconds.
	Patience time.Duration
	// Progress, if set, is told of each check as it ends.
	Progress func(Check)
}

// Verdict is how a check went.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "passed"
	Failed  Verdict = "failed"
	Skipped Verdict = "skipped"
)

// Check is one thing that a participant must do.
type Check struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Why says what happened instead, or why it was not tried.
	Why string `json:"why,omitempty"`
}

// Report is the result of Run.
type Report struct {
	Passed bool    `json:"passed"`
	Checks []Check `json:"checks"`
	// Left has the idempotency keys of the calls whose effects may still be there.
	Left []string `json:"left"`
}

// Run sends the participant real commands, and tries to undo what they did. The error is about the request or NATS.
func Run(ctx context.Context, bus *jet.Bus, config Config) (Report, error) {
	if err := config.check(ctx, bus); err != nil {
		return Report{}, err
	}
	wire, err := probe.Open(ctx, bus, config.Service)
	if err != nil {
		return Report{}, err
	}
	defer wire.Close()
	config.Patience = cmp.Or(config.Patience, defaultPatience)
	s := &session{Config: config, ctx: ctx, bus: bus, wire: wire, id: "check-" + nuid.Next()}
	report := Report{Passed: true, Left: []string{}}
	for _, t := range s.trials() {
		c := s.try(t)
		report.Checks, report.Passed = append(report.Checks, c), report.Passed && c.Verdict != Failed
		if config.Progress != nil {
			config.Progress(c)
		}
	}
	for _, step := range s.steps {
		if !s.cleanUp(step) {
			report.Left = append(report.Left, events.StepKey(step.Saga, step.Name))
		}
	}
	return report, ctx.Err()
}

func (c Config) check(ctx context.Context, bus *jet.Bus) error {
	err := cmp.Or(events.CheckName("the service's name", c.Service), events.CheckName("the action's name", c.Action),
		events.CheckName("the compensation's name", cmp.Or(c.Undo, c.Action)), events.CheckPayload("the input", c.Input))
	if err != nil {
		return err
	}
	_, err = bus.JournalStream().Consumer(ctx, jet.ServiceConsumer(c.Service))
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("no service named %s has run in namespace %s: start it, or its bridge, first", c.Service, bus.Namespace)
	}
	return err
}

// cleanUp reports whether a step is known to have no effect left. Its compensation never expires, so a participant that
// is away, or a call that is slow, is still cleaned up after.
func (s *session) cleanUp(step probe.Step) bool {
	var edits []probe.Edit
	var ruledOut, undone bool
	for _, a := range s.wire.Answers(step.Saga) {
		switch forward := a.Phase == events.PhaseDo; {
		case a.Instance != step.Instance:
		case a.Finding == events.Undone:
			undone = true
		case a.Finding == events.NeverRan, forward && a.Outcome == events.Declined && !a.UnknownAttempt:
			ruledOut = true
		case forward && a.Outcome == events.Succeeded:
			edits = []probe.Edit{probe.Knowing(output(a))}
		}
	}
	if undone || (ruledOut && edits == nil) {
		return true
	}
	if s.Undo == "" {
		return false
	}
	req := step.Compensation(1, edits...)
	if s.silent || s.ctx.Err() != nil {
		ctx, cancel := jet.Bounded(context.WithoutCancel(s.ctx))
		defer cancel()
		_ = s.wire.Send(ctx, req) // the step is reported as left either way
		return false
	}
	answer, err := s.ask(req)
	return err == nil && (answer.Finding == events.Undone || (answer.Finding == events.NeverRan && edits == nil))
}
