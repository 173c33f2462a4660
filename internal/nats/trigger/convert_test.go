package trigger_test

import (
	"fmt"
	"testing"

	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/trigger"
	"github.com/sagajet/sagajet/saga"
)

func TestAnEventThatComesAgainGetsTheSameUUIDs(t *testing.T) {
	definitions, err := saga.Parse("s.yaml", []byte(`{name: s, on: [{subject: a, id: "${uuid()}", with: "${uuid()}", start: true}], steps: [{name: a, wait: a}]}`))
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.Compile(definitions[0])
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]int{}
	for i, event := range [][2]string{{"shop", "1"}, {"shop", "1"}, {"shop", "2"}, {"mall", "1"}} {
		body := fmt.Appendf(nil, `{"specversion": "1.0", "type": "t", "source": %q, "id": %q, "attempt": %d}`, event[0], event[1], i)
		r, err := trigger.Convert("s", p.Triggers[0], nil, body)
		if err != nil {
			t.Fatal(err)
		}
		seen[`"`+r.Start.Saga+`"`]++
		seen[string(r.Start.Input)]++
	}
	if len(seen) != 6 {
		t.Errorf("three different events gave %v", seen)
	}
}
