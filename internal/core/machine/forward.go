package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/text/duration"
)

// maxEntries bounds steps and groups together, since nested empty lists make groups with no steps.
const maxEntries = 8 * events.MaxSteps

// maxInputCost bounds the expressions of all the steps that one input starts, since other sagas wait meanwhile.
const maxInputCost = 8 * expr.MaxCost

// mayGoOn reports whether a step may start.
func (t *turn) mayGoOn() bool {
	return !t.halted() && t.blocker() == nil
}

func (t *turn) halted() bool { return t.Failed || t.Paused != 0 || t.Doubt != 0 }

// blocker returns the first step that keeps the saga from moving in either direction.
func (s *State) blocker() *Step {
	for _, step := range s.live {
		if step.blocks() {
			return step
		}
	}
	return nil
}

func (s *Step) blocks() bool {
	return s.Blocked || (s.Undo != nil && s.Undo.Stage == UndoFailed && !s.node.Undo.Continue)
}

// forward moves the innermost open group that can move, and reports whether there was one.
func (t *turn) forward() bool {
	for i := len(t.live) - 1; i >= 0; i-- {
		if group := t.live[i]; group.node.Group() && group.Status == Running && t.drive(group) {
			return true
		}
	}
	return false
}

// drive starts a group's next child, or ends the group.
func (t *turn) drive(group *Step) bool {
	node := group.node
	size, width := len(node.Children), 1
	switch node.Kind {
	case plan.Parallel:
		width = size
	case plan.Each:
		size, width = len(group.list()), node.Concurrency
	}
	switch {
	case group.Next < size && group.Open < width:
		t.startChild(group)
	case group.Next >= size && group.Open == 0 && group.Index == 0:
		t.complete(group)
	case group.Next >= size && group.Open == 0:
		t.succeed(group, nil)
	default:
		return false
	}
	return true
}

func (t *turn) startChild(group *Step) {
	step := &Step{Index: len(t.Steps), Parent: group.Index, Status: Running, Started: t.now}
	if group.node.Kind == plan.Each {
		step.node, step.Item = group.node.Children[0], group.Next
		step.Name = group.Name + "[" + strconv.Itoa(group.Next) + "]"
	} else {
		step.node = group.node.Children[group.Next]
		step.Name = step.node.Name + group.suffix()
	}
	step.Node = step.node.Index
	if !step.node.Group() {
		t.leaves++
	}
	t.Steps = append(t.Steps, step)
	group.Next++
	group.Open++
	t.touch(group)
	t.touch(step)
	t.begin(step)
}

// suffix returns the indexes in the step's name, such as "[0][2]".
func (s *Step) suffix() string { return s.Name[len(s.node.Name):] }

// begin evaluates what a step needs and sets it going.
func (t *turn) begin(step *Step) {
	if err := t.tryBegin(step); err != nil {
		t.breakDown(step, err)
	}
}

// breakDown fails a step that could not be evaluated. on_error is for the step's own errors, and does not apply.
func (t *turn) breakDown(step *Step, err error) {
	t.end(step, Failed, expressionError(err))
	t.escalate(step)
}

func expressionError(err error) *events.Error {
	if errors.Is(err, events.ErrLimit) {
		return &events.Error{Code: events.CodeLimitExceeded, Message: err.Error()}
	}
	return &events.Error{Code: events.CodeBadExpression, Message: err.Error()}
}

func (t *turn) tryBegin(step *Step) error {
	node := step.node
	if t.leaves > events.MaxSteps || len(t.Steps) > maxEntries {
		return fmt.Errorf("%w: a saga may have %d steps after fan-out", events.ErrLimit, events.MaxSteps)
	}
	if t.spent > maxInputCost {
		return fmt.Errorf("%w: the expressions of the steps that start at once cost too much; lower concurrency, or send less with each", events.ErrLimit)
	}
	if node.When != nil {
		wanted, err := evalAs[bool](node.When, t.scope(step), "when", "true or false")
		if err != nil {
			return err
		}
		if !wanted {
			t.end(step, Skipped, nil)
			t.close(step)
			return nil
		}
	}
	switch node.Kind {
	case plan.Do, plan.Emit:
		return t.beginCall(step)
	case plan.Wait:
		return t.beginWait(step)
	case plan.Sleep:
		return t.beginSleep(step)
	case plan.Fail:
		return t.beginFail(step)
	case plan.Each:
		return t.beginEach(step)
	}
	return nil
}

func (t *turn) beginCall(step *Step) (err error) {
	if step.node.Value != nil {
		if step.Value, err = evalPayload(step.node.Value, t.scope(step), "with"); err != nil {
			return err
		}
	}
	step.Call = new(Call)
	t.send(step, events.PhaseDo)
	return nil
}

func (t *turn) beginSleep(step *Step) error {
	length, err := t.duration(step, "sleep")
	if err != nil {
		return err
	}
	if length == 0 {
		t.succeed(step, nil)
		return nil
	}
	step.Until = t.now.Add(length)
	t.note(Note{Kind: NoteSleeping, Step: step.Name, Took: length})
	return nil
}

func (t *turn) beginFail(step *Step) error {
	failure, err := evalAs[struct {
		Code             string
		Message, Details json.RawMessage
	}](step.node.Value, t.scope(step), "fail", "an error with a code")
	if err != nil {
		return err
	}
	e := &events.Error{Code: failure.Code}
	if json.Unmarshal(failure.Message, &e.Message) != nil {
		e.Message = string(failure.Message)
	}
	if string(failure.Details) != "null" {
		e.Details = failure.Details
	}
	t.end(step, Failed, e)
	t.escalate(step)
	return nil
}

func (t *turn) beginEach(step *Step) error {
	list, err := evalPayload(step.node.Value, t.scope(step), "for_each")
	if err != nil {
		return err
	}
	items, ok := expr.NewValue(list).Items()
	if !ok {
		return errors.New("for_each must give a list")
	}
	if t.leaves+len(items) > events.MaxSteps {
		return fmt.Errorf("%w: for_each has %d items, and a saga may have %d steps after fan-out",
			events.ErrLimit, len(items), events.MaxSteps)
	}
	step.Value, step.items = list, items
	return nil
}

func (s *Step) list() []json.RawMessage {
	if s.items == nil {
		s.items, _ = expr.NewValue(s.Value).Items()
	}
	return s.items
}

func (t *turn) duration(step *Step, field string) (time.Duration, error) {
	if step.node.DurationExpr == nil {
		return step.node.Duration, nil
	}
	text, err := evalAs[string](step.node.DurationExpr, t.scope(step), field, `a duration such as "90s"`)
	if err != nil {
		return 0, err
	}
	length, err := duration.Parse(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", field, err)
	}
	return length, nil
}

// complete ends the saga's own sequence.
func (t *turn) complete(root *Step) {
	if t.plan.Output == nil {
		// The steps keep their outputs, so a default that is too large is no reason to undo a saga that went well.
		if output, _ := t.outputOf(root); fits(output) {
			t.Output = output
		}
	} else {
		output, err := evalPayload(t.plan.Output, t.scope(root), "output")
		if err != nil {
			t.breakDown(root, err)
			return
		}
		t.Output = output
	}
	root.Status, root.Closed = Succeeded, true
	t.touch(root)
}
