package machine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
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
	return !t.halted() && !t.held()
}

func (t *turn) halted() bool { return t.Phase == failing || t.Paused != 0 || t.Doubt != 0 }

// held reports whether the saga needs a person before it moves in either direction.
func (s *State) held() bool { return s.Broken != nil || s.blocker() != nil }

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

// goOn starts whatever can start.
func (t *turn) goOn() {
	for t.mayGoOn() && (t.forward() || t.deliverEarlySignal()) {
		continue
	}
}

// forward moves the innermost open group that can move, and reports whether there was one.
func (t *turn) forward() bool {
	for i := len(t.live) - 1; i >= 0; i-- {
		switch group := t.live[i]; {
		case group.Stopping:
			if t.finishStopping(group) {
				return true
			}
		case group.restarts():
			first := t.live[slices.IndexFunc(t.live, (*Step).restarts)]
			first.Restart = false
			t.touch(first)
			t.begin(first)
			return true
		case group.Status == Running && group.kind.drive(t, group):
			return true
		}
	}
	return false
}

func (s *Step) restarts() bool { return s.Restart && s.Status == Running }

// runChildren drives a group that has so many children, of which width may be open at once.
func (t *turn) runChildren(group *Step, size, width int) bool {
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
	position := group.Next
	group.Next++
	if group.node.Loop() {
		t.start(group, group.node.Children[0], &Step{Name: group.Name + "[" + strconv.Itoa(position) + "]", Item: position})
		return
	}
	node := group.node.Children[position]
	if name := node.Name + group.suffix(); t.Origin == nil || t.Step(name) == nil {
		t.start(group, node, &Step{Name: name})
	} else {
		t.touch(group) // after a migration, a group goes through its children again, and passes over those that have started
	}
}

func (t *turn) start(group *Step, node *plan.Node, step *Step) {
	step.Index, step.Parent, step.Status, step.Started = len(t.Steps), group.Index, Running, t.now
	step.bind(node)
	if !step.node.Group() {
		t.leaves++
	}
	t.Steps = append(t.Steps, step)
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
	t.giveUpOn(step)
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
	return step.kind.begin(t, step)
}

func (t *turn) duration(s *scope, field string) (time.Duration, error) {
	return t.durationOf(s.step.node, s, field)
}

// durationOf returns a node's duration. One that is computed and below zero is none.
func (t *turn) durationOf(node *plan.Node, s *scope, field string) (time.Duration, error) {
	if node.DurationExpr == nil {
		return node.Duration, nil
	}
	text, err := evalAs[string](node.DurationExpr, s, field, `a duration such as "90s"`)
	if err != nil {
		return 0, err
	}
	if length, negative := strings.CutPrefix(text, "-"); negative && t.Rules >= edition.Second {
		if _, err := duration.Parse(length); err == nil {
			return 0, nil
		}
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
		t.cutLists = true
		output, _ := t.outputOf(root)
		t.cutLists = false
		if fits(output) {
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
