package sim

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/saga"
)

// audit compares what a settled saga says of itself with the ledger.
func (t *trial) audit() {
	w, e := t.w, t.w.state.get(t.key)
	r, err := record.Load(e.value, e.revision, w.source())
	if err != nil {
		w.violate("record", "%s: %v", t.id, err)
		return
	}
	s, d := r.Saga, t.definition()
	w.reach("sagas")
	w.reach("ended " + string(s.Status))
	w.reachIf(len(s.Owed) > 0, "ended with something owed")
	w.reachIf(d != w.catalog.current[t.name], "versions: a saga ends on a version that has been replaced")
	if s.Version != d.plan.Version || s.Name != t.name || !bytes.Equal(s.Input, t.input) {
		w.violate("start", "%s has changed its version, name or input", t.id)
	}
	for name, a := range t.accounts {
		if a.sent != 0 && d.steps[name] == nil {
			w.violate("promise", "%s sent a step that it did not have to run", t.id)
		}
	}
	skipped := 0
	for _, name := range d.due {
		if step := s.Step(name); step != nil && step.Settled {
			skipped++
		} else {
			t.auditStep(s, name, step)
		}
	}
	if skipped > t.skips {
		w.violate("promise", "%s has %d steps settled by a person, who settled %d", t.id, skipped, t.skips)
	}
	t.auditFailure(s)
	t.auditOrder(s)
	t.auditLifecycle(s)
	t.auditHistory(r)
}

func (t *trial) auditStep(s *machine.State, name string, step *machine.Step) {
	source, a := t.definition().steps[name], t.account(name)
	broken := func(what string) { t.w.violate("promise", "%s is %s, and %s %s", t.id, s.Status, name, what) }
	if step == nil {
		if s.Status == events.Completed || a.sent != 0 {
			broken("is not among its steps")
		}
		return
	}
	inTime, owed := step.Status == machine.Succeeded, slices.Contains(s.Owed, name)
	// The compensation of a wait or an emit is a step of its own.
	cleanups := t.account(name + "/undo").effects
	happened := a.effects > 0 || ((source.Wait != "" || source.Set != nil) && inTime)
	stands := happened && a.refunds+cleanups == 0
	givenUp := s.RollingBack || (s.Status == events.Abandoned && !s.Pivoted && s.Steps[0].Status != machine.Succeeded)
	stillTried := s.Status == events.Stuck && (step.Status == machine.Running || (step.Blocked && s.Pivoted))
	wanted := (inTime && (!givenUp || !source.compensated())) || stillTried || (source.Compensate != nil && source.Compensate.None)
	switch {
	case cleanups > 0 && !happened:
		broken("was compensated, though it did not happen")
	case inTime && !happened && (source.Do != "" || source.Emit != nil):
		broken("succeeded with no effect")
	case inTime && happened && !stands && !s.RollingBack:
		broken("was undone with no rollback")
	case s.Status == events.Completed && !inTime && (step.Error == nil || !source.handles(step.Error.Code)):
		broken("neither succeeded nor had its error handled")
	case stands && !wanted && !owed:
		broken("has an effect that is neither wanted, undone nor owed")
	case stands && source.Pivot && s.RollingBack:
		broken("is a pivot that took effect")
	case s.Status != events.Compensated || !source.compensated():
	case stands && source.Emit == nil && (step.Undo == nil || !step.Undo.StillPending):
		broken("was not undone")
	case source.Do != "" && source.Compensate.With == nil && a.sent != 0 && a.undoSent == 0:
		broken("was never sent its compensation")
	}
	t.w.reachIf(a.undoSent != 0 && step.Handled && s.RollingBack, "order: a step whose error was handled is compensated")
	t.w.reachIf(a.undoSent != 0 && s.Error != nil && s.Error.Step == name, "order: the failed step is compensated")
	t.w.reachIf(a.undoSent != 0 && step.Error != nil && step.Error.Code == events.CodeCancelled, "order: a step in flight is compensated")
	t.w.reachIf(owed && step.Undo != nil && step.Undo.StillPending, "late effects: a step that is still pending stays owed")
	t.w.reachIf(owed && step.Void != nil, "voids: a voided step is owed")
}

func (s *written) handles(code string) bool {
	return s.OnError.Then != "" && code != events.CodeBadExpression && (s.OnError.Codes == nil || slices.Contains(s.OnError.Codes, code))
}

// auditFailure: a rollback has a reason, and a stuck saga says why.
func (t *trial) auditFailure(s *machine.State) {
	d, e := t.definition(), s.Error
	switch {
	case s.Status == events.Stuck && e == nil && s.CompensationError == nil, s.Broken != nil:
		t.w.violate("promise", "%s is stuck for no good reason: %v", t.id, s.Broken)
	case !s.RollingBack:
	case e != nil && d.steps[e.Step] != nil && !d.steps[e.Step].handles(e.Code):
	case e != nil && e.Step == "" && e.Code == events.CodeCancelled && t.cancelled:
	case e != nil && e.Step == "" && e.Code == events.CodeDeadlineExceeded && d.plan.Definition.Deadline > 0:
	default:
		t.w.violate("rollback", "%s was rolled back for no reason: %v", t.id, e)
	}
}

// auditOrder: compensations reach the journal in reverse order of start.
func (t *trial) auditOrder(s *machine.State) {
	var earlier *account
	for _, step := range s.Steps {
		source, a := t.definition().steps[step.Name], t.accounts[step.Name]
		if source == nil || a == nil || a.undoSent == 0 || !source.ordered {
			continue
		}
		// These may be undone before the rollback, or after it has gone past them.
		c := source.Compensate
		if source.OnError.Then == saga.Undo || source.Emit != nil || (c.With != nil && c.OnError == saga.Continue) {
			continue
		}
		if earlier != nil && earlier.undoSent < a.undoSent {
			t.w.violate("order", "%s compensated %s before %s, which started after it", t.id, earlier.step, a.step)
		}
		t.w.reachIf(earlier != nil, "order: compensations go in reverse order of start")
		earlier = a
	}
}

// auditLifecycle: every event came at least once, and the last tells the truth.
func (t *trial) auditLifecycle(s *machine.State) {
	last, err := events.Decode[events.Lifecycle](t.lifecycle[s.Instance+":event:"+strconv.Itoa(s.Changes)])
	if err != nil || len(t.lifecycle) != s.Changes || last.Data.Status != s.Status || !slices.Equal(last.Data.Owed, s.Owed) {
		t.w.violate("lifecycle", "%s is %s after %d changes, and %d were told; the last is %+v", t.id, s.Status, s.Changes, len(t.lifecycle), last)
	}
}

// auditHistory: the saga applied each of its inputs once and in order, and they lead to the stored state.
func (t *trial) auditHistory(r *record.Record) {
	history, err := r.History(t.w.source())
	inputs := slices.DeleteFunc(slices.Clone(t.inputs), func(m *message) bool { return m.seq < t.started })
	if err != nil || !slices.EqualFunc(history, inputs, func(a record.Applied, m *message) bool { return a.Seq == m.seq }) {
		t.w.violate("inputs", "%s has %d inputs in the journal, and applied %v (%v)", t.id, len(inputs), history, err)
		return
	}
	if !r.Paged && t.dice.owner%8 != 0 {
		return // a sample is enough
	}
	var replayed *machine.State
	for i, m := range inputs {
		in, _ := machine.ReadInput(m.route, m.body, m.seq, m.stored) // the engine has read it
		if i == 0 {
			replayed, _ = machine.Begin(t.definition().plan, in, history[i].At)
		} else {
			replayed.Apply(in, history[i].At)
		}
	}
	stored, _ := jsonx.Append(nil, []any{r.Saga, r.Saga.Steps})
	again, _ := jsonx.Append(nil, []any{replayed, replayed.Steps})
	if t.w.reach("engine: a replay gives the stored state"); !bytes.Equal(stored, again) {
		t.w.violate("replay", "%s is stored as\n%s\nand replays to\n%s", t.id, stored, again)
	}
}
