package plan

import (
	"cmp"
	"errors"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/saga"
)

// Compile compiles a definition that was validated when it was defined. It does not validate again, so that a
// stricter later build still runs what an earlier one stored.
func Compile(def saga.Definition) (*Plan, error) {
	c := &compiler{defaults: def.Defaults, plan: &Plan{
		Definition: def, Name: def.Name, Version: def.Version(), Deadline: def.Deadline, ByName: map[string]*Node{},
	}}
	root := c.add(nil, "", Sequence)
	c.orderRollback(root, def.Rollback)
	for _, step := range def.Steps {
		c.step(root, step)
	}
	c.plan.Output = c.template(def.Output)
	for _, t := range def.On {
		c.plan.Triggers = append(c.plan.Triggers, &Trigger{
			Source: t, ID: c.text(t.ID), When: c.text(t.When), With: c.template(t.With), Signal: c.text(t.Signal),
		})
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.plan, nil
}

type compiler struct {
	plan     *Plan
	defaults saga.Defaults
	err      error
}

func (c *compiler) template(value any) *expr.Template {
	if value == nil {
		return nil
	}
	t, err := expr.Compile(value)
	c.err = errors.Join(c.err, err)
	return t
}

func (c *compiler) text(s string) *expr.Template {
	if s == "" {
		return nil
	}
	return c.template(s)
}

func (c *compiler) add(parent *Node, name string, kind Kind) *Node {
	n := &Node{Index: len(c.plan.Nodes), Name: name, Kind: kind, Parent: parent}
	c.plan.Nodes = append(c.plan.Nodes, n)
	if parent != nil {
		parent.Children = append(parent.Children, n)
		c.plan.ByName[name] = n
	}
	return n
}

// orderRollback lets groups of independent children inherit a parallel rollback. A sequence keeps its order, since
// its later steps may rest on its earlier ones.
func (c *compiler) orderRollback(n *Node, order saga.Order) {
	inherited := order == "" && n.Kind != Sequence && n.Parent.ParallelRollback
	n.ParallelRollback = order == saga.Parallel || inherited
	c.plan.Concurrent = c.plan.Concurrent || n.ParallelRollback
}

func (c *compiler) step(parent *Node, s saga.Step) {
	when := c.text(s.When)
	if s.ForEach != nil {
		parent = c.add(parent, s.Name, Each)
		parent.Value, parent.Concurrency = c.template(s.ForEach), max(s.Concurrency, 1)
		c.orderRollback(parent, s.Rollback)
		s.Rollback = ""
		if when != nil && !when.Reads("item") && !when.Reads("index") {
			parent.When, when = when, nil
		}
	}
	n := c.add(parent, s.Name, kindOf(s))
	n.When, n.OnError, n.Pivot = when, s.OnError, s.Pivot
	switch n.Kind {
	case Do:
		n.Service, n.Action, _ = strings.Cut(s.Do, ".")
		n.Value = c.template(s.With)
		n.Policy = newPolicy(cmp.Or(s.Timeout, c.defaults.Timeout), cmp.Or(s.Deadline, c.defaults.Deadline), s.Retry, c.defaults.Retry)
	case Emit:
		n.Service, n.Action, n.Emit = events.EmitService, "emit", *s.Emit
		n.Value = c.template(s.With)
		n.Policy = newPolicy(s.Timeout, s.Deadline, s.Retry, saga.Retry{})
	case Wait:
		n.Value, n.Duration, n.DurationExpr = c.text(s.Wait), s.Timeout, c.text(s.TimeoutExpr)
	case Sleep:
		n.Duration, n.DurationExpr = s.Sleep, c.text(s.SleepExpr)
	case Fail:
		n.Value = c.template(map[string]any{"code": s.Fail.Code, "message": s.Fail.Message, "details": s.Fail.Details})
	default:
		c.orderRollback(n, s.Rollback)
		for _, children := range [][]saga.Step{s.Steps, s.Parallel} {
			for _, child := range children {
				c.step(n, child)
			}
		}
	}
	if s.Compensate != nil {
		if n.NeedsNoUndo = s.Compensate.None; !n.NeedsNoUndo {
			n.Undo = c.undo(*s.Compensate)
		}
	}
}

func kindOf(s saga.Step) Kind {
	switch {
	case s.Do != "":
		return Do
	case s.Wait != "":
		return Wait
	case s.Emit != nil:
		return Emit
	case s.Fail != nil:
		return Fail
	case len(s.Steps) > 0:
		return Sequence
	case len(s.Parallel) > 0:
		return Parallel
	}
	return Sleep
}

func (c *compiler) undo(own saga.Compensation) *Undo {
	defaults := c.defaults.Compensate
	u := &Undo{
		With:     c.template(own.With),
		Policy:   newPolicy(cmp.Or(own.Timeout, defaults.Timeout), cmp.Or(own.Deadline, defaults.Deadline), own.Retry, defaults.Retry),
		Recheck:  max(cmp.Or(own.Recheck, defaults.Recheck, defaultRecheck), 0),
		Resolve:  cmp.Or(own.Unknown, defaults.Unknown) == saga.Resolve,
		Continue: cmp.Or(own.OnError, defaults.OnError) == saga.Continue,
	}
	u.Policy.Patient = true
	u.Service, u.Action, _ = strings.Cut(own.Do, ".")
	u.ReadsOutput = u.With != nil && u.With.Reads("output")
	return u
}
