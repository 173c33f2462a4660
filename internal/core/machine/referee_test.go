package machine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/saga"
)

// referee holds a saga to the rules. It reads the definition for itself, never the plan, and goes by the messages and
// the world's truth wherever it can.
type referee struct {
	*world
	root   *written
	byName map[string]*written

	// started lists the steps in the order in which they were first seen.
	started []string
	// undoSent and undoOver hold the steps whose compensation was sent, and has been answered or settled by a person.
	undoSent, undoOver, skipped map[string]bool
	dataByKey                   map[string]string
	cancelled, pivotKnown       bool
	// failure is the saga's error when its rollback began.
	failure *events.Error
}

// written is a step of the definition. One with for_each is a loop, whose child is the body.
type written struct {
	saga.Step
	parent                *written
	loop, rollsBackAtOnce bool
}

func newReferee(w *world, d saga.Definition) *referee {
	r := &referee{world: w, root: &written{rollsBackAtOnce: d.Rollback == saga.Parallel}, byName: map[string]*written{},
		undoSent: map[string]bool{}, undoOver: map[string]bool{}, skipped: map[string]bool{}, dataByKey: map[string]string{}}
	r.read(r.root, d.Steps)
	return r
}

func (r *referee) read(parent *written, steps []saga.Step) {
	for _, s := range steps {
		parent, order := parent, s.Rollback
		atOnce := func(inherits bool) bool {
			return order == saga.Parallel || (order == "" && inherits && parent.rollsBackAtOnce)
		}
		if s.ForEach != nil {
			parent, order = &written{parent: parent, loop: true, rollsBackAtOnce: atOnce(true)}, ""
		}
		r.byName[s.Name] = &written{Step: s, parent: parent, rollsBackAtOnce: atOnce(len(s.Parallel) > 0)}
		r.read(r.byName[s.Name], slices.Concat(s.Steps, s.Parallel))
	}
}

func (r *referee) written(step string) *written {
	name, _, _ := strings.Cut(step, "[")
	return r.byName[name]
}

func (s *written) compensated() bool { return s.Compensate != nil && !s.Compensate.None }

func (s *written) handles(code string) bool {
	return s.OnError.Then != "" && code != events.CodeBadExpression && (s.OnError.Codes == nil || slices.Contains(s.OnError.Codes, code))
}

// mayLandLate reports whether the promise covers a call of this step that lands after it has erred.
func (r *referee) mayLandLate(step string) bool {
	s := r.written(step)
	return !s.compensated() || s.Compensate.Recheck != saga.RecheckOff
}

// unordered reports whether the innermost group that holds both steps rolls back in parallel.
func (r *referee) unordered(a, b string) bool {
	chain := func(step string) (groups []*written) {
		for s := r.written(step); s != nil; s = s.parent {
			groups = slices.Insert(groups, 0, s)
		}
		return groups
	}
	left, right := chain(a), chain(b)
	leftIndexes, rightIndexes := strings.Split(a, "["), strings.Split(b, "[")
	for i, loops := 0, 0; ; i++ {
		if left[i].loop {
			loops++
		}
		if left[i+1] != right[i+1] || (left[i].loop && leftIndexes[loops] != rightIndexes[loops]) {
			return left[i].rollsBackAtOnce
		}
	}
}

func (r *referee) before(in machine.Input) {
	r.cancelled = r.cancelled || (in.Operation != nil && in.Operation.Verb == events.VerbCancel)
	result := in.Result
	if result == nil || result.Outcome != events.Succeeded {
		return
	}
	step, plainUndo := strings.CutSuffix(result.Step, "/undo")
	if plainUndo || result.Phase == events.PhaseUndo {
		r.undoOver[step] = true
	} else if r.written(step).Pivot && (result.Phase == events.PhaseDo || result.Finding == events.Happened) {
		r.pivotKnown = true
	}
}

func (r *referee) after(in machine.Input, out outcome) error {
	for _, step := range r.Steps[1:] {
		if step.Settled {
			if !r.skipped[step.Name] && (in.Operation == nil || in.Operation.Verb != events.VerbSkip) {
				return fmt.Errorf("%s is settled, though nobody skipped it", step.Name)
			}
			r.skipped[step.Name], r.undoOver[step.Name] = true, true
			r.pivotKnown = r.pivotKnown || (r.written(step.Name).Pivot && !r.RollingBack && step.Status == machine.Succeeded)
		}
	}
	return cmp.Or(r.checkFailure(out), r.checkPivot(in, out), r.checkMessages(out), r.checkStuck())
}

// checkFailure: a rollback starts only when the saga fails, and no step starts after that.
func (r *referee) checkFailure(out outcome) error {
	if r.failure != nil {
		forward := slices.ContainsFunc(out.commands, func(c sent) bool { return c.phase == events.PhaseDo && !strings.HasSuffix(c.Step, "/undo") })
		if forward || len(r.Steps)-1 > len(r.started) {
			return fmt.Errorf("rollback: a step was started or sent after the saga had failed")
		}
		if !r.RollingBack || r.Error.Error() != r.failure.Error() {
			return fmt.Errorf("original error: %w has become %w", r.failure, r.Error)
		}
		return nil
	}
	for _, step := range r.Steps[1+len(r.started):] {
		r.started = append(r.started, step.Name)
	}
	if !r.RollingBack {
		for _, step := range r.Steps[1:] {
			if s := r.written(step.Name); step.Error != nil && !s.handles(step.Error.Code) && !s.Pivot && !r.pivotKnown {
				return fmt.Errorf("rollback: %s failed unhandled, and the saga goes on", step.Name)
			}
		}
		return nil
	}
	r.failure = r.Error
	switch e := r.Error; {
	case e.Step != "" && !r.written(e.Step).handles(e.Code):
	case e.Step == "" && e.Code == events.CodeCancelled && r.cancelled:
	case e.Step == "" && e.Code == events.CodeDeadlineExceeded && r.plan.Definition.Deadline > 0 && r.now >= epoch.Add(r.plan.Definition.Deadline):
	default:
		return fmt.Errorf("rollback: it began for no reason: %w", e)
	}
	return nil
}

// checkPivot: nothing is rolled back while a pivot's effect may stand.
func (r *referee) checkPivot(in machine.Input, out outcome) error {
	for _, name := range r.started {
		if e := r.effect(name); r.RollingBack && r.written(name).Pivot && (len(e.made) > 0 || e.landing != "") {
			return fmt.Errorf("pivot: %s took effect, and the saga rolls back", name)
		}
	}
	if r.pivotKnown && in.Operation != nil && in.Operation.Verb == events.VerbCancel && out.Refusal == nil {
		return fmt.Errorf("pivot: a cancel was accepted after it")
	}
	return nil
}

// checkMessages: one key always goes with the same data, and compensations keep their order.
func (r *referee) checkMessages(out outcome) error {
	for _, c := range out.commands {
		key, data := c.Key, string(c.Input)
		if u := c.Undo; u != nil {
			key, data = u.Key, fmt.Sprint(data, string(u.Output), string(u.With), u.Cause, u.Blind)
		}
		if r.dataByKey[key] = cmp.Or(r.dataByKey[key], data); r.dataByKey[key] != data {
			return fmt.Errorf("keys: %s went with %s, and now with %s", key, r.dataByKey[key], data)
		}
		name, plainUndo := strings.CutSuffix(c.Step, "/undo")
		if (!plainUndo && c.phase != events.PhaseUndo) || r.undoSent[name] {
			continue
		}
		r.undoSent[name] = true
		if step := r.Step(name); step.Undo.Cause != nil && r.written(name).OnError.Then == saga.Undo && step.Handled {
			continue
		}
		if !r.RollingBack {
			return fmt.Errorf("rollback: %s is compensated, though the saga has not failed", name)
		}
		for _, other := range r.Steps {
			// One that reads the output began earlier, with a void.
			if other.Shown() == machine.CompensationFailed && r.written(other.Name).Compensate.OnError == "" && r.written(name).Compensate.With == nil {
				return fmt.Errorf("stuck: %s is compensated, though the compensation of %s has failed", name, other.Name)
			}
		}
		for _, later := range r.started[slices.Index(r.started, name)+1:] {
			if r.awaitsUndo(later) && !r.unordered(name, later) {
				return fmt.Errorf("order: %s is compensated before %s, which started after it", name, later)
			}
		}
	}
	return nil
}

// awaitsUndo reports whether a rollback has yet to get past a step.
func (r *referee) awaitsUndo(name string) bool {
	s, step := r.written(name), r.Step(name)
	switch {
	case !s.compensated() || step.Definition().Group() || r.undoOver[name]:
		return false
	case step.Undo != nil && s.Compensate.OnError == saga.Continue && (step.Undo.Stage == machine.UndoFailed || step.Undo.Call != nil && step.Undo.Call.Round > 0):
		return false
	case s.Wait != "" || s.Set != nil:
		return step.Status == machine.Succeeded
	case s.Emit != nil:
		return step.Effect == machine.Happened
	case s.Compensate.With != nil: // it is not sent if its void says that the step never ran
		return len(r.effect(name).made) > 0
	}
	return step.Call != nil
}

// checkStuck: a compensation that has failed is never hidden, and neither a cancel nor a deadline ends one.
func (r *referee) checkStuck() error {
	for _, step := range r.Steps {
		if step.Shown() != machine.CompensationFailed {
			continue
		}
		if r.Status == events.Compensated || r.Status == events.Completed || r.CompensationError == nil {
			return fmt.Errorf("stuck: the compensation of %s failed, and the saga is %s", step.Name, r.Status)
		}
		if e := step.Undo.Error; e.Code == events.CodeCancelled || strings.Contains(e.Message, "the saga") {
			return fmt.Errorf("stuck: the compensation of %s was ended by %w", step.Name, e)
		}
	}
	return nil
}

// audit compares an ended saga with the truth, when no message is under way.
func (r *referee) audit() error {
	if !r.Status.Ended() {
		return fmt.Errorf("liveness: the saga is %s, and waits for nothing", r.Status)
	}
	for _, step := range r.Steps[1:] {
		s, e := r.written(step.Name), r.effect(step.Name)
		if step.Definition().Group() || r.skipped[step.Name] {
			continue
		}
		if r.Status == events.Compensated && r.awaitsUndo(step.Name) {
			return fmt.Errorf("order: the saga is compensated, and %s was passed over", step.Name)
		}
		if s.Do == "" && s.Emit == nil {
			continue
		}
		inTime := step.Status == machine.Succeeded
		wanted := (inTime && (!r.RollingBack || !s.compensated())) || (s.Compensate != nil && s.Compensate.None) ||
			step.Status == machine.Running || (step.Blocked && r.pivotKnown)
		switch {
		case len(e.made) > 1:
			return fmt.Errorf("promise: %s took effect %d times", step.Name, len(e.made))
		case inTime && !r.RollingBack && !e.stands():
			return fmt.Errorf("promise: %s succeeded, and has no effect", step.Name)
		case (e.stands() || e.landing != "") && !wanted && !slices.Contains(r.Owed, step.Name):
			return fmt.Errorf("promise: the effect of %s is neither wanted, undone nor owed", step.Name)
		case r.Status == events.Compensated && s.compensated() && e.stands() && s.Do != "":
			return fmt.Errorf("promise: the saga is compensated, and the effect of %s stands", step.Name)
		}
	}
	return nil
}
