package machine

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
	"github.com/sagajet/sagajet/saga"
)

// The schema lists the kinds in the language's table. Each must be drawn for the simulator, compile to a node of its
// own name, and be in the machine's table.
func TestEveryKindOfStepIsInEveryTable(t *testing.T) {
	var schema struct {
		Defs struct {
			Step struct {
				OneOf []struct{ Required []plan.Kind }
			}
		} `json:"$defs"`
	}
	if err := json.Unmarshal(saga.Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	compiled := map[plan.Kind]bool{}
	for seed := range uint64(300) {
		p, err := plan.Compile(randsaga.Language{Locks: true, Child: "child"}.Definition(rand.New(rand.NewPCG(seed, 0)), "random"))
		if err != nil {
			t.Fatal(err)
		}
		for _, node := range p.Nodes {
			compiled[node.Kind] = true
		}
	}
	inLanguage := map[plan.Kind]bool{plan.Each: true, plan.Repeat: true}
	for _, kind := range schema.Defs.Step.OneOf {
		inLanguage[kind.Required[0]] = true
	}
	for kind := range inLanguage {
		if !compiled[kind] || kinds[kind] == nil {
			t.Errorf("%s: drawn and compiled: %t; in the machine: %t", kind, compiled[kind], kinds[kind] != nil)
		}
	}
	for kind := range kinds {
		if !inLanguage[kind] {
			t.Errorf("%s is missing from the language's table", kind)
		}
	}
}
