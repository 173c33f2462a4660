package machine_test

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
)

var (
	seeds     = flag.Uint64("seeds", 1000, "how many random sagas to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random saga")
)

func randomWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 0))
	d := randsaga.Definition(r, "random")
	if err := d.Validate(); err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	p, err := plan.Compile(d)
	if err != nil {
		t.Fatal(err)
	}
	return newWorld(r, d, p.WithRules(edition.First+r.IntN(2)))
}

func TestRandomSagasKeepTheRulesAndSurviveStorage(t *testing.T) {
	ends := map[events.Status]uint64{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := randomWorld(t, seed)
		w.memoryOnly = seed%4 != 0
		if err := w.run(); err != nil {
			t.Fatalf("%s\n%s\n-seed %d -seeds 1: %v", encode(w.plan.Definition), strings.Join(w.log[max(len(w.log)-300, 0):], "\n"), seed, err)
		}
		ends[w.Status]++
	}
	t.Log(ends)
	if *seeds >= 100 && min(ends[events.Completed], ends[events.Compensated]) < *seeds/5 {
		t.Errorf("the sagas end too much alike to show anything: %v", ends)
	}
}

// Each fault makes the machine run something other than the definition, which is all that the referee reads.
func TestTheRefereeCatchesPlantedFaults(t *testing.T) {
	onUndo := func(change func(*plan.Undo)) func(*plan.Plan, *plan.Node) {
		return func(_ *plan.Plan, n *plan.Node) {
			if n.Undo != nil {
				change(n.Undo)
			}
		}
	}
	for _, fault := range []struct {
		name, caughtAs string
		plant          func(*plan.Plan, *plan.Node)
	}{
		{"on_error is ignored", "rollback: it began for no reason", func(_ *plan.Plan, n *plan.Node) { n.OnError.Then = "" }},
		{"every code is handled", "failed unhandled", func(_ *plan.Plan, n *plan.Node) { n.OnError.Codes = nil }},
		{"compensations go all at once", "order:", func(p *plan.Plan, n *plan.Node) { p.Concurrent, n.ParallelRollback = true, true }},
		{"compensations are forgotten", "was passed over", func(_ *plan.Plan, n *plan.Node) { n.Undo = nil }},
		{"a failed compensation stops nothing", "order:", onUndo(func(u *plan.Undo) { u.Continue = true })},
		{"there is no recheck", "promise:", onUndo(func(u *plan.Undo) { u.Recheck = 0 })},
		{"nothing is ever owed", "nor owed", func(_ *plan.Plan, n *plan.Node) { n.NeedsNoUndo = true }},
		{"the pivot is an ordinary step", "and the saga rolls back", func(_ *plan.Plan, n *plan.Node) { n.Pivot = false }},
	} {
		t.Run(fault.name, func(t *testing.T) {
			for seed := range uint64(3000) {
				w := randomWorld(t, seed)
				w.memoryOnly = true
				for _, n := range w.plan.Nodes {
					fault.plant(w.plan, n)
				}
				if err := w.run(); err != nil && strings.Contains(err.Error(), fault.caughtAs) {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("the fault went unnoticed")
		})
	}
}
