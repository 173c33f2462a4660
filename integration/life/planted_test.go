//go:build linux && !race

package life

import (
	"flag"
	"regexp"
	"testing"

	"github.com/sagajet/sagajet/internal/testkit/planted"
)

var plant = flag.Bool("planted", false, "also take fixes out of a copy of the product, and require these tests to notice")

type edit struct{ file, right, wrong string }

var (
	shortLife = []string{"-test.run", "OnOneServer"}
	// longLife is one round of faults with the long retention.
	longLife = []string{"-test.run", "OnOneServer", "-life", "1s"}
)

var bugs = []struct {
	name   string
	edits  []edit
	args   []string
	caught string
}{
	{"a dropped record is believed when NATS revives it", []edit{
		{"internal/core/retention/read.go", "< tooRecentToDrop {", "< tooRecentToDrop || BUG {"},
		{"internal/core/retention/sweep.go", "return floor, w.Store.Purge(", "if BUG { return floor, nil }; return floor, w.Store.Purge("},
		// Each purge would remove revived heads too, so heads are deleted one by one.
		{"internal/core/retention/sweep.go", "if errors.Is(err, ErrFull) {", "if errors.Is(err, ErrFull) || BUG {"},
	}, shortLife, "revived"},
	{"overwrites go in atomic batches", []edit{
		{"internal/nats/jet/write.go", "overwrites() bool {", "overwrites() bool { if BUG { return false };"},
	}, []string{"-test.run", "PowerCuts", "-cuts", "50"}, "was acknowledged at revision"},
	{"a crowded journal is trimmed past a subscriber", []edit{
		{"internal/core/capacity/trim.go", "needed = min(needed, r.Needs)", "if !BUG || r.Role != Subscriber { needed = min(needed, r.Needs) }"},
	}, longLife, "never heard"},
	{"starts are refused before trimming begins", []edit{
		{"internal/core/capacity/capacity.go", "u.Share() > trimFrom", "u.Share() > trimFrom && (!BUG || u.Share() > 0.85)"},
	}, longLife, `still refused[^\n]*stream SAGAJET_default is at`},
}

func TestEachFixThatIsTakenOutIsMissed(t *testing.T) {
	// The edits are checked in every run, so that they keep up with the source.
	product := planted.NewCopy(t, "../..")
	for _, b := range bugs {
		for _, e := range b.edits {
			product.Plant(b.name, e.file, e.right, e.wrong)
		}
	}
	if !*plant {
		t.Skip("it takes minutes: run it with -planted")
	}
	run := product.BuildTests()
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			output := run(b.name, b.args...)
			caught := regexp.MustCompile(`(?s)after \d+ faults.*?VIOLATION [^\n]*` + b.caught + `[^\n]*`).FindString(output)
			if caught == "" {
				t.Fatalf("it went unnoticed:\n%s", output)
			}
			t.Log(caught)
		})
	}
}
