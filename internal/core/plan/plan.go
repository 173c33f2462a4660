// Package plan turns a definition into the tree that the machine runs: defaults filled in, expressions compiled.
package plan

import (
	"slices"
	"time"

	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/saga"
)

// Plan is one version of a definition, compiled. It is never changed, so sagas share it.
type Plan struct {
	Definition saga.Definition
	Name       string
	Version    string
	// Format is the lowest edition that can run the definition. Rules is the one that a saga begun from this plan gets.
	Format, Rules int
	Deadline      time.Duration
	Output        *expr.Template
	// Nodes is the tree in the order written; the first is the saga's own sequence. Records refer to nodes by index.
	Nodes []*Node
	// ByName finds a step. For one with for_each it gives the body, which runs once an item.
	ByName   map[string]*Node
	Triggers []*Trigger
	// Concurrent says that some group is rolled back in parallel.
	Concurrent bool
}

// WithRules returns the plan for sagas that begin with an edition's rules, or with later ones if the definition needs them.
func (p *Plan) WithRules(edition int) *Plan {
	pinned := *p
	pinned.Rules = max(p.Format, edition)
	return &pinned
}

// Node is a step or a group. A step with for_each is two nodes of one name: an Each, and its only child.
type Node struct {
	Index    int
	Name     string
	Kind     Kind
	Parent   *Node
	Children []*Node
	When     *expr.Template
	// Value is what the node evaluates when it starts: a Do's or Emit's data (nil for the default), a Wait's signal,
	// a Fail's error, or an Each's list.
	Value *expr.Template

	Service, Action string
	Emit            saga.Emit
	Policy          Policy
	// Duration, or DurationExpr, is a Sleep's length or a Wait's timeout.
	Duration     time.Duration
	DurationExpr *expr.Template
	Undo         *Undo
	NeedsNoUndo  bool
	OnError      saga.OnError
	Pivot        bool

	Concurrency      int
	ParallelRollback bool
}

// Group reports whether n holds other nodes.
func (n *Node) Group() bool { return len(n.Children) > 0 }

// Handles reports whether n's on_error handles an error with this code.
func (n *Node) Handles(code string) bool {
	return n.OnError.Then != "" && (len(n.OnError.Codes) == 0 || slices.Contains(n.OnError.Codes, code))
}

// Undo is a node's compensation.
type Undo struct {
	Service, Action string
	With            *expr.Template
	ReadsOutput     bool
	Policy          Policy
	// Recheck is zero when it is off.
	Recheck  time.Duration
	Resolve  bool
	Continue bool
}

// Trigger is a compiled saga.Trigger.
type Trigger struct {
	Source                 saga.Trigger
	ID, When, With, Signal *expr.Template
}
