package sagatest

import (
	"cmp"
	"context"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/saga"
)

// intercept stands between the guard and a handler, where most faults strike.
func (r *run) intercept(a *guard.Action, handler guard.Handler) guard.Handler {
	return func(ctx context.Context, in *guard.Invocation) guard.Answer {
		if r.recalled != nil {
			return *r.recalled
		}
		c := in.Command
		step, plainUndo := r.stepOf(c)
		// An ordinary action that compensates is called with the compensation's key.
		undoing := plainUndo || in.Undoing || (c.Undo != nil && c.Undo.Key == c.Key)
		call := func(ctx context.Context) guard.Answer {
			answer := handler(ctx, in)
			r.tellCall(in, answer)
			switch {
			case answer.Outcome != events.Succeeded:
			case undoing && (answer.Found || !in.Undoing):
				r.undone(step)
			case !undoing && a.Bind == nil: // a transaction counts only once it has committed
				r.accepted(c, answer.Output)
			}
			return answer
		}
		if undoing {
			return r.undo(ctx, step, call)
		}
		return r.do(ctx, a, in, step, call)
	}
}

type call func(context.Context) guard.Answer

func injected(outcome events.Outcome, message string) guard.Answer {
	return guard.Answer{Outcome: outcome, Error: &events.Error{Code: Code, Message: message}}
}

func (r *run) do(ctx context.Context, a *guard.Action, in *guard.Invocation, step string, call call) guard.Answer {
	outside := a.Bind == nil
	switch {
	case in.Polling:
	case r.strikes(Declined(step)):
		return injected(events.Declined, "declined by the test")
	case r.strikes(Failed(step)):
		return injected(events.Failed, "failed by the test")
	case r.strikes(LandsLate(step)):
		if outside {
			r.landLate(context.WithoutCancel(ctx), in.Command, step, call)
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
func (r *run) landLate(ctx context.Context, c *events.Command, step string, call call) {
	r.landing[step] = func() {
		r.tell("FAULT", step, "has its call arrive")
		call(ctx)
	}
	s := r.byID[c.Saga]
	node := s.Step(c.Step).Definition()
	if node.Undo == nil || node.Undo.Event != nil || node.Undo.Recheck == 0 || node.Undo.Resolve || node.Pivot || s.Pivoted || handled(node) {
		r.release(r.landing, step)
	}
}

// handled reports whether the step, or a group around it, goes on after a fault with no rollback of the saga.
func handled(node *plan.Node) bool {
	for around := node; around != nil; around = around.Parent {
		if around.Handles(Code) {
			return around == node || around.OnError.Then == saga.Continue
		}
	}
	return false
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
	r.result.Calls = append(r.result.Calls, in.Service+"."+action)
	if c.Attempt <= toldTries+1 && c.Poll <= toldTries {
		r.tell("handler", in.Service+"."+action+manner+", key "+key+":", outcome)
	}
}
