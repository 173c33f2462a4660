package sagatest

import (
	"cmp"
	"context"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
)

// intercept stands between the guard and a handler, where most faults strike.
func (r *run) intercept(a *guard.Action, handler guard.Handler) guard.Handler {
	return func(ctx context.Context, in *guard.Invocation) guard.Answer {
		c := in.Command
		call := func(ctx context.Context) guard.Answer {
			answer := handler(ctx, in)
			r.tellCall(in, answer)
			return answer
		}
		// An ordinary action that compensates is called with the compensation's key.
		if step, plainUndo := strings.CutSuffix(c.Step, undoSuffix); plainUndo || in.Undoing || (c.Undo != nil && c.Undo.Key == c.Key) {
			return r.undo(ctx, step, call)
		}
		return r.do(ctx, a, in, call)
	}
}

type call func(context.Context) guard.Answer

func injected(outcome events.Outcome, message string) guard.Answer {
	return guard.Answer{Outcome: outcome, Error: &events.Error{Code: Code, Message: message}}
}

func (r *run) do(ctx context.Context, a *guard.Action, in *guard.Invocation, call call) guard.Answer {
	step, outside := in.Command.Step, a.Bind == nil
	switch {
	case in.Polling:
	case r.strikes(Declined(step)):
		return injected(events.Declined, "declined by the test")
	case r.strikes(Failed(step)):
		return injected(events.Failed, "failed by the test")
	case r.strikes(LandsLate(step)):
		if outside {
			r.landLate(context.WithoutCancel(ctx), step, call)
		}
		return injected(events.Failed, "failed by the test")
	case outside && r.strikes(AnsweredLate(step)):
		r.Sleep(pastTimeout(in.Command))
	}
	answer := call(ctx)
	switch {
	case answer.Outcome != events.Succeeded:
	case r.strikes(FailedAfterEffect(step)):
		return injected(events.Failed, "failed by the test")
	case r.strikes(Repeated(step)):
		return injected(events.Retry, "the answer was lost")
	}
	return answer
}

// landLate makes a call as late as the promise allows: after the compensation's first run only if there is a recheck.
func (r *run) landLate(ctx context.Context, step string, call call) {
	r.landing[step] = func() {
		r.tell("FAULT", step, "has its call arrive")
		call(ctx)
	}
	node := r.state.Step(step).Definition()
	if node.Undo == nil || node.Undo.Recheck == 0 || node.Undo.Resolve || node.Pivot || r.state.Pivoted || node.Handles(Code) {
		r.release(r.landing, step)
	}
}

func (r *run) undo(ctx context.Context, step string, call call) guard.Answer {
	switch {
	case r.strikes(UndoErrs(step)):
		return injected(events.Retry, "an error made by the test")
	case r.strikes(UndoFailed(step)):
		return injected(events.Failed, "failed by the test")
	}
	answer := call(ctx)
	if answer.Outcome != events.Succeeded {
		return answer
	}
	if r.release(r.landing, step); r.strikes(UndoRepeated(step)) {
		return injected(events.Retry, "the answer was lost")
	}
	return answer
}

func (r *run) tellCall(in *guard.Invocation, answer guard.Answer) {
	c := in.Command
	if c.Attempt > toldTries+1 || c.Poll > toldTries {
		return
	}
	action, key, manner, outcome := c.Action, c.Key, "", string(answer.Outcome)
	if in.Undoing {
		if action, key = c.Undo.Action, c.Undo.Key; in.Output == nil {
			manner = " with no output"
		}
		if answer.Outcome == events.Succeeded {
			outcome = map[bool]string{true: "undid it", false: "found nothing"}[answer.Found]
		}
	}
	if answer.Error != nil {
		outcome += ", " + cmp.Or(answer.Error.Message, answer.Error.Code)
	}
	r.tell("handler", in.Service+"."+action+manner+", key "+key+":", outcome)
}
