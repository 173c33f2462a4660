package sim

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

const defaultSagas = 6000

var (
	sagas  = flag.Int("sagas", defaultSagas, "how many sagas to simulate")
	seed   = flag.Uint64("seed", 1, "the first seed")
	shrink = flag.Bool("shrink", true, "print a shrunk transcript of a violation")
)

func TestNoEffectIsLeftUnaccountedFor(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	counts := Counts{}
	for i := uint64(0); counts["sagas"] < *sagas; i++ {
		before := counts["sagas"]
		if v := Run(*seed+i, counts); v != nil {
			if *shrink {
				t.Log(Shrink(v))
			}
			t.Fatalf("within %d sagas, %v\nrepeat it with: go test ./internal/testkit/sim -run %s -seed %d -sagas 1", max(counts["sagas"], before+SagasPerWorld), v, t.Name(), v.Seed)
		}
		if counts["sagas"]/100_000 > before/100_000 {
			t.Log(counts["sagas"], "sagas, no violation")
		}
	}
	var table strings.Builder
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%10d  %s", counts[what], what)
	}
	t.Log(table.String())
	for _, what := range goals(t) {
		if counts[what] == 0 && *sagas >= defaultSagas {
			t.Errorf("never reached: %s", what)
		}
	}
}

// goals lists what a run has to reach: each rule, each cell of the guard's table, and each fault.
func goals(t *testing.T) []string {
	text, err := os.ReadFile("testdata/reached.txt")
	if err != nil {
		t.Fatal(err)
	}
	goals := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, row := range strings.Fields("none succeeded declined pending running unknown failed tombstone compensated") {
		goals = append(goals, "guard: "+row+" / do", "guard: "+row+" / undo", "guard: "+row+" / void")
	}
	for _, f := range faults {
		goals = append(goals, f.name)
	}
	return goals
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for seed := range uint64(5) {
		run := func() []string { return simulate(script{seed: seed, recording: true}, Counts{}).transcript }
		if first := run(); len(first) < SagasPerWorld || !slices.Equal(first, run()) {
			t.Errorf("seed %d gave two transcripts, or next to none", seed)
		}
	}
}
