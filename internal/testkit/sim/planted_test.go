package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// bug is a change to one place in the product's source. In wrong, BUG is true when this bug is the planted one.
type bug struct{ name, file, right, wrong string }

var bugs = []bug{
	{"no tombstone", "internal/core/guard/job.go",
		"if !j.dirty {\n\t\treturn reply, nil",
		"if !j.dirty || (BUG && j.revision == 0) {\n\t\treturn reply, nil"},
	{"send before store", "internal/core/engine/commit.go",
		"r.Commit = s.record.Encode()",
		"if BUG { e.persistAll(\"\", e.sends(r.outbox), func() {}) }; r.Commit = s.record.Encode()"},
	{"no compare-and-set", "internal/core/engine/ready.go",
		"e.Store.Swap(s.key(), head, s.record.Revision, func(",
		"swap := e.Store.Swap; if BUG { swap = func(k string, v []byte, _ uint64, done func(uint64, error)) { e.Store.Put(k, v, done) } }\n" +
			"swap(s.key(), head, s.record.Revision, func("},
	{"rollback by order of completion", "internal/core/machine/rollback.go",
		"for _, step := range slices.Backward(steps) {",
		"order := slices.Clone(steps); if BUG { slices.SortStableFunc(order, func(a, b *Step) int { return int(a.Ended - b.Ended) }) }\n" +
			"for _, step := range slices.Backward(order) {"},
	{"the failed step left out", "internal/core/machine/kind_do.go",
		"return step.Call != nil && step.Call.Attempt > 0",
		"return step.Call != nil && step.Call.Attempt > 0 && !(BUG && step.Status == Failed && step.Error.Code != events.CodeCancelled)"},
	{"a decline clears an earlier unknown attempt", "internal/core/guard/record.go",
		"\tcase events.Failed:\n\t\tc.Unknown =",
		"case events.Declined: c.Unknown = c.Unknown && !BUG\ncase events.Failed: c.Unknown ="},
	{"no recheck", "internal/core/machine/undo.go",
		"recheck > 0 && !u.Rechecked",
		"recheck > 0 && !u.Rechecked && !BUG"},
	{"a reused key after nothing found", "internal/core/machine/render.go",
		"events.UndoKey(s.ID, step.Name, u.Run)",
		"events.UndoKey(s.ID, step.Name, map[bool]int{false: u.Run, true: 1}[BUG])"},
	{"an outbox is not sent again after a crash", "internal/core/engine/load.go",
		"\tif passed {\n",
		"if passed || BUG {\n"},
	{"the position moves before the hints are stored", "internal/core/engine/checkpoint.go",
		`e.persistAll("storing hints", writes, next)`,
		`if BUG { e.savePosition(target, func(error) {}) }; e.persistAll("storing hints", writes, next)`},
	{"forgotten sagas are never looked for", "internal/core/engine/slot.go",
		"e.someUntracked = e.someUntracked || distant",
		"e.someUntracked = e.someUntracked || (distant && !BUG)"},
	{"a head below the floor is believed", "internal/core/retention/read.go",
		"if err != nil || entry.Revision < floor {",
		"if err != nil || (entry.Revision < floor && !BUG) {"},
	{"a head with no hint is believed", "internal/core/retention/read.go",
		"\tif hint.Revision == 0 {",
		"if hint.Revision == 0 && !BUG {"},
	{"heads are purged with no floor", "internal/core/retention/sweep.go",
		"if err == nil {\n\t\terr = RaiseFloor(",
		"if err == nil && !BUG { err = RaiseFloor("},
	{"kept heads are left below the floor", "internal/core/retention/sweep.go",
		"if err != nil || len(kept) == 0 {",
		"if err != nil || len(kept) == 0 || BUG {"},
	{"a head that came back is moved above the floor", "internal/core/retention/sweep.go",
		"if head.Revision < floor {",
		"if head.Revision < floor && !BUG {"},
	{"a dead claim counts as never ran", "internal/core/guard/record.go",
		"c.Claim, c.Until = 0, 0\n\tc.Unknown = c.Unknown || c.Outcome == \"\"",
		"c.Claim, c.Until = 0, 0; c.Unknown = c.Unknown || (c.Outcome == \"\" && !BUG)"},
	{"an answer counts for any run", "internal/core/machine/undo.go",
		"open := r.Run == u.Run &&",
		"open := (r.Run == u.Run || BUG) &&"},
}

// buildWithBugs compiles this package's tests against a copy of the product that has every bug, each switched on by
// its name in the environment. The source itself is not touched.
func buildWithBugs(t *testing.T) (program string) {
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{}
	for _, b := range bugs {
		path := filepath.Join(root, b.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			sources[path] = string(source)
		}
		if n := strings.Count(sources[path], b.right); n != 1 {
			t.Fatalf("%s: %s has %q %d times, and the bug needs it once", b.name, b.file, b.right, n)
		}
		sources[path] = strings.Replace(sources[path], b.right, strings.ReplaceAll(b.wrong, "BUG", `(planted == "`+b.name+`")`), 1)
		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "planted.go")] = "package " + filepath.Base(dir) + `; import "os"; var planted = os.Getenv("PLANTED_BUG")`
	}
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for path, source := range sources {
		replace[path] = write(filepath.Base(filepath.Dir(path))+"-"+filepath.Base(path), []byte(source))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace})
	program = filepath.Join(dir, "sim.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", write("overlay.json", overlay), "-o", program)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func TestEachPlantedBugIsCaughtWithinTenThousandSagas(t *testing.T) {
	program := buildWithBugs(t)
	simulate := func(bug string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, append(args, "-test.run", "^TestNoEffectIsLeftUnaccountedFor$", "-sagas", "10000")...)
		cmd.Env = append(os.Environ(), "PLANTED_BUG="+bug)
		output, _ := cmd.CombinedOutput() // it is meant to fail, and its output says how
		return string(output)
	}
	caught := regexp.MustCompile(`within \d+ sagas, seed \d+: .{1,150}`)
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			output := simulate(b.name, "-shrink=false")
			if !caught.MatchString(output) {
				t.Fatalf("it went unnoticed:\n%s", output)
			}
			t.Log(caught.FindString(output))
		})
	}
	t.Run("the transcript is shrunk", func(t *testing.T) {
		output := simulate("no recheck")
		if !regexp.MustCompile(`(?s)faults to 1 and [1-4]:.*FAULT.*LEDGER.*VIOLATION.*-seed \d+`).MatchString(output) {
			t.Fatalf("want one saga, a few faults and the seed:\n%s", output)
		}
	})
}
