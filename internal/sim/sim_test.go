package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

var (
	sagas  = flag.Int("sagas", 5000, "how many sagas to simulate")
	seed   = flag.Uint64("seed", 1, "the first seed")
	shrink = flag.Bool("shrink", true, "print a shrunk transcript of a violation")
)

func TestNoEffectIsLeftUnaccountedFor(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	counts := Counts{}
	for i := range uint64((*sagas + SagasPerWorld - 1) / SagasPerWorld) {
		if v := Run(*seed+i, counts); v != nil {
			if *shrink {
				t.Log(Shrink(v))
			}
			t.Fatalf("within %d sagas, %v\nrepeat it with: go test ./internal/sim -run %s -seed %d -sagas 1", (i+1)*SagasPerWorld, v, t.Name(), v.Seed)
		}
		if counts["sagas"]%100_000 == 0 {
			t.Log(counts["sagas"], "sagas, no violation")
		}
	}
	var table strings.Builder
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%10d  %s", counts[what], what)
	}
	t.Log(table.String())
}
