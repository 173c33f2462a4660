package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/saga"
)

// Compile compiles a definition that was validated when it was defined. It does not validate again, so that a
// stricter later build still runs what an earlier one stored.
func Compile(def saga.Definition) (*Plan, error) {
	format, err := formatOf(def)
	if err != nil {
		return nil, err
	}
	c := &compiler{defaults: def.Defaults, plan: &Plan{
		Definition: def, Name: def.Name, Version: def.Version(), Format: format, Rules: format,
		Deadline: def.Deadline, ByName: map[string]*Node{},
	}}
	c.group(c.add(nil, ""), Sequence, def.Rollback, def.Steps)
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

// formatOf returns the format that a definition's canonical form names.
func formatOf(def saga.Definition) (int, error) {
	var form struct{ Format int }
	canonical, err := def.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(canonical, &form)
	}
	return form.Format, err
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

func (c *compiler) add(parent *Node, name string) *Node {
	n := &Node{Index: len(c.plan.Nodes), Name: name, Parent: parent}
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
		parent = c.add(parent, s.Name)
		parent.Kind, parent.Value, parent.Concurrency = Each, c.template(s.ForEach), max(s.Concurrency, 1)
		c.orderRollback(parent, s.Rollback)
		s.Rollback = ""
		if when != nil && !when.Reads("item") && !when.Reads("index") {
			parent.When, when = when, nil
		}
	}
	n := c.add(parent, s.Name)
	n.When, n.OnError, n.Pivot = when, s.OnError, s.Pivot
	if !c.fillKind(n, s) {
		c.err = errors.Join(c.err, fmt.Errorf("step %q is of no kind that this build runs", s.Name))
	}
	if s.Compensate != nil {
		n.NeedsNoUndo = s.Compensate.None
		if !n.NeedsNoUndo {
			n.Undo = c.undo(*s.Compensate)
		}
	}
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
	u.Policy.RetryUntilDeadline = true
	u.Service, u.Action, _ = strings.Cut(own.Do, ".")
	u.ReadsOutput = u.With != nil && u.With.Reads("output")
	return u
}
