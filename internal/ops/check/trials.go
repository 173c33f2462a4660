package check

import (
	"context"
	"fmt"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// headStart is how long an expired command has to show itself before its void is sent.
const headStart = 500 * time.Millisecond

// trials cause one effect in a sound participant. The attempts are numbered apart, so that no stray answer is mistaken.
func (s *session) trials() []trial {
	step := s.newStep()
	then := func(req func() *guard.Request, want string) func() error {
		return func() error {
			_, err := s.expect(req(), want)
			return err
		}
	}
	compensation := func(attempt int) func() *guard.Request {
		return func() *guard.Request { return step.Compensation(1, probe.Knowing(s.output), probe.Attempt(attempt)) }
	}
	return []trial{
		{name: "a command succeeds", run: func() error {
			answer, err := s.expect(step.Command(), "succeeded")
			if err == nil {
				s.output = output(answer)
			}
			return err
		}},
		{name: "a duplicate gets the same output", needsSuccess: true, run: func() error {
			return s.sameOutput(step.Command(probe.Attempt(10)), "succeeded")
		}},
		{name: "a void reports the success", needsSuccess: true, run: func() error { return s.sameOutput(step.Void(), "succeeded succeeded") }},
		{name: "a compensation undoes it", needsSuccess: true, needsUndo: true, run: then(compensation(1), "succeeded undone")},
		{name: "a repeated compensation gets the same answer", needsSuccess: true, needsUndo: true, run: then(compensation(10), "succeeded undone")},
		{name: "a command after its compensation is refused", needsSuccess: true, needsUndo: true,
			run: then(func() *guard.Request { return step.Command(probe.Attempt(20)) }, "refused")},
		{name: "a compensation before its command leaves a tombstone", needsUndo: true, run: func() error {
			return s.overtake(func(late probe.Step) *guard.Request { return late.Compensation(1) })
		}},
		{name: "a void before its command leaves a tombstone", run: func() error {
			return s.overtake(func(late probe.Step) *guard.Request { return late.Void() })
		}},
		{name: "an expired command is not begun", run: s.expired},
	}
}

func (s *session) sameOutput(req *guard.Request, want string) error {
	answer, err := s.expect(req, want)
	if err == nil && !jsonx.Equal(output(answer), s.output) {
		return fmt.Errorf("the output was %.200s, and is now %.200s", s.output, output(answer))
	}
	return err
}

func (s *session) overtake(closing func(probe.Step) *guard.Request) error {
	late := s.newStep()
	if _, err := s.expect(closing(late), "succeeded never_ran"); err != nil {
		return err
	}
	_, err := s.expect(late.Command(), "refused")
	return err
}

func (s *session) expired() error {
	step := s.newStep()
	if err := s.wire.Send(s.ctx, step.Command(probe.Expires(s.bus.Now().Add(-time.Minute)))); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, headStart)
	defer cancel()
	if answer, err := s.wire.Await(ctx, step.Saga, 0, func(*events.Result) bool { return true }); err == nil {
		return fmt.Errorf("the command was answered %.80q, and must get no answer", answer.Outcome)
	}
	_, err := s.expect(step.Void(), "succeeded never_ran")
	return err
}
