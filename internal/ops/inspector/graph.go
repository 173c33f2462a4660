package inspector

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/ops/report"
	"github.com/sagajet/sagajet/internal/text/duration"
	"github.com/sagajet/sagajet/saga"
)

// node is a step, or a group of nodes. The style sheet lays a sequence out in a row, and the other groups in a column.
type node struct {
	Name string
	// Group is "sequence", "parallel", "race", "for each", "repeat" or "on failure", and empty for a step.
	Group    string
	Children []*node
	// Hidden counts the items or turns of a loop that are left out.
	Hidden int

	Does, Undo string
	// Step is nil until the step has started.
	Step             *client.Step
	Notes, UndoNotes string
	Pivot, Owed      bool
}

// Status is a class of the style sheet.
func (n *node) Status() string {
	if n.Step == nil {
		return "unstarted"
	}
	return string(n.Step.Status)
}

type grapher struct {
	steps map[string]*client.Step
	saga  *client.Saga
	// kinds holds each step's, by its name in the definition.
	kinds map[string]plan.Kind
}

func newGrapher(s *client.Saga) grapher {
	g := grapher{map[string]*client.Step{}, s, map[string]plan.Kind{}}
	for i := range s.Steps {
		g.steps[s.Steps[i].Name] = &s.Steps[i]
	}
	return g
}

func graph(definition saga.Definition, s *client.Saga) *node {
	g := newGrapher(s)
	if p, err := plan.Compile(definition); err == nil { // it has compiled before, or the saga would not have started
		for _, n := range p.Nodes {
			g.kinds[n.Name] = n.Kind
		}
	}
	root := &node{Group: "sequence", Children: g.nodes(definition.Steps, "")}
	if len(definition.OnFailure) > 0 {
		root.Children = append(root.Children, &node{Group: "on failure", Children: g.nodes(definition.OnFailure, "")})
	}
	return root
}

// flatGraph shows the steps that have started, for a saga whose history cannot give the definition.
func flatGraph(s *client.Saga) *node {
	root, g := &node{Group: "sequence"}, newGrapher(s)
	for _, step := range s.Steps[:min(len(s.Steps), mostSteps)] {
		root.Children = append(root.Children, g.fill(&node{Name: step.Name, Does: report.Target(&step)}))
	}
	root.Hidden = len(s.Steps) - len(root.Children)
	return root
}

// nodes draws steps. Suffix holds the indexes of the enclosing items, such as "[0][2]".
func (g grapher) nodes(steps []saga.Step, suffix string) (list []*node) {
	for _, step := range steps {
		list = append(list, g.node(step, suffix))
	}
	return list
}

// items draws the first few items or turns of a loop, and then those that went wrong.
func (g grapher) items(loop string, step saga.Step, suffix string) *node {
	const always, most = 3, 8
	each := g.fill(&node{Name: step.Name + suffix, Group: loop})
	for i := 0; ; i++ {
		item := g.node(step, fmt.Sprintf("%s[%d]", suffix, i))
		switch {
		case i > 0 && !item.has(func(n *node) bool { return n.Step != nil }):
			return each
		case i < always || item.has(g.isCause) || (len(each.Children) < most && item.has(troubled)):
			each.Children = append(each.Children, item)
		default:
			each.Hidden++
		}
	}
}

func troubled(n *node) bool { return n.Owed || (n.Step != nil && n.Step.Error != nil) }

func (g grapher) isCause(n *node) bool {
	return slices.ContainsFunc([]*events.Error{g.saga.Error, g.saga.CompensationError}, func(e *events.Error) bool { return e != nil && e.Step == n.Name })
}

func (n *node) has(quality func(*node) bool) bool {
	return quality(n) || slices.ContainsFunc(n.Children, func(child *node) bool { return child.has(quality) })
}

func (g grapher) node(step saga.Step, suffix string) *node {
	n := &node{Name: step.Name + suffix, Does: step.Do, Pivot: step.Pivot}
	switch {
	case step.ForEach != nil:
		step.ForEach = nil
		return g.items("for each", step, suffix)
	case step.Repeat != nil:
		step.Repeat = nil
		return g.items("repeat", step, suffix)
	case len(step.Race) > 0:
		n.Group, n.Children = "race", g.nodes(step.Race, suffix)
	case step.Saga != "":
		n.Does = "saga " + step.Saga
	case step.SleepUntil != "":
		n.Does = "sleep until " + step.SleepUntil
	case len(step.Steps) > 0:
		n.Group, n.Children = "sequence", g.nodes(step.Steps, suffix)
	case len(step.Parallel) > 0:
		n.Group, n.Children = "parallel", g.nodes(step.Parallel, suffix)
	case step.Wait != "":
		n.Does = "wait " + step.Wait
	case step.Emit != nil:
		n.Does = "emit " + step.Emit.Type
	case step.Fail != nil:
		n.Does = "fail " + step.Fail.Code
	case step.Sleep != 0 || step.SleepExpr != "":
		n.Does = "sleep " + cmp.Or(step.SleepExpr, duration.Format(step.Sleep))
	case step.Do == "":
		n.Does = string(g.kinds[step.Name])
	}
	if c := step.Compensate; c != nil && c.Emit != nil {
		n.Undo = "emit " + c.Emit.Type
	} else if c != nil {
		n.Undo = c.Do
	}
	return g.fill(n)
}

func (g grapher) fill(n *node) *node {
	if n.Step, n.Owed = g.steps[n.Name], slices.Contains(g.saga.Owed, n.Name); n.Step == nil {
		return n
	}
	if len(n.Step.Lock) > 0 {
		n.Does = report.Target(n.Step)
	}
	untimed := *n.Step // the waterfall shows the times
	untimed.Ended = time.Time{}
	n.Notes = strings.Join(report.Notes(&untimed), ", ")
	if undo := n.Step.Compensation; undo != nil {
		n.Undo, n.UndoNotes = undo.Action, strings.Join(report.UndoNotes(undo), ", ")
	}
	return n
}
