package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/probe"
)

// attempts is how often a message is sent to a participant that answers retry.
const attempts = 3

// session is one run of the checks.
type session struct {
	Config
	ctx  context.Context
	bus  *jet.Bus
	wire *probe.Wire
	id   string
	// steps are all that were sent anything.
	steps []probe.Step
	// output is that of the step that is meant to succeed, once it has.
	output json.RawMessage
	// silent says that a message got no answer, after which nothing more is tried.
	silent bool
}

type trial struct {
	name                    string
	needsSuccess, needsUndo bool
	run                     func() error
}

func (s *session) try(t trial) Check {
	switch {
	case s.silent || s.ctx.Err() != nil:
		return Check{t.name, Skipped, "an earlier message got no answer"}
	case t.needsUndo && s.Undo == "":
		return Check{t.name, Skipped, "the action has no compensation"}
	case t.needsSuccess && s.output == nil:
		return Check{t.name, Skipped, "the command did not succeed"}
	}
	if err := t.run(); err != nil {
		return Check{t.name, Failed, err.Error()}
	}
	return Check{Name: t.name, Verdict: Passed}
}

// newStep returns the step of a saga that no coordinator knows.
func (s *session) newStep() probe.Step {
	saga := s.id + "-" + strconv.Itoa(len(s.steps)+1)
	s.steps = append(s.steps, probe.Step{
		Service: s.Service, Saga: saga, Instance: s.id, Name: s.Action, Action: s.Action, UndoAction: s.Undo, Input: s.Input,
		Partition: events.Partition(saga, s.bus.Layout.Partitions), FirstSent: s.bus.Now(), Timeout: s.Patience,
	})
	return s.steps[len(s.steps)-1]
}

// ask returns a message's final answer. A command expires with the wait for it, so that it has no effect long after.
func (s *session) ask(req *guard.Request) (probe.Answer, error) {
	if req.Phase == events.PhaseDo {
		req.Command.Expires = events.At(s.bus.Now().Add(s.Patience))
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.Patience)
	defer cancel()
	before := len(s.wire.Answers(req.Command.Saga))
	answer, err := s.wire.Settle(ctx, req, attempts)
	s.silent = err != nil
	subject := s.bus.Namespace.Result(req.Command.Partition, s.Service)
	switch heard := s.wire.Answers(req.Command.Saga)[before:]; {
	case errors.Is(err, context.DeadlineExceeded) && len(heard) > 0:
		return answer, fmt.Errorf("no final result that echoes its instance, step, phase, run, round, attempt and poll came within %s; the last was %.300s",
			s.Patience, heard[len(heard)-1].Body)
	case errors.Is(err, context.DeadlineExceeded):
		return answer, fmt.Errorf("no result came on %s within %s", subject, s.Patience)
	case err != nil:
		return answer, err
	case answer.Type != events.TypeResult:
		return answer, fmt.Errorf("the result has the type %.80q, not %s", answer.Type, events.TypeResult)
	case answer.Subject != subject:
		return answer, fmt.Errorf("the result came on %s, not on %s", answer.Subject, subject)
	}
	return answer, nil
}

// expect holds a message's answer to "outcome", "outcome finding" or "outcome code".
func (s *session) expect(req *guard.Request, want string) (probe.Answer, error) {
	answer, err := s.ask(req)
	what := map[events.Phase]string{events.PhaseDo: "command", events.PhaseUndo: "compensation", events.PhaseVoid: "void"}[req.Phase]
	if err != nil {
		return answer, fmt.Errorf("the %s: %w", what, err)
	}
	got, detail := string(answer.Outcome), ""
	if answer.Finding != "" {
		got += " " + string(answer.Finding)
	} else if answer.Error != nil && answer.Outcome != events.Refused {
		got, detail = got+" "+answer.Error.Code, fmt.Sprintf(" (%.300s)", answer.Error.Message)
	}
	if got != want {
		return answer, fmt.Errorf("the %s was answered %.200q%s, and must be answered %q", what, got, detail, want)
	}
	return answer, nil
}

func output(a probe.Answer) json.RawMessage {
	if a.Output == nil {
		return json.RawMessage("null")
	}
	return a.Output
}
