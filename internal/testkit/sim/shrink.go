package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Shrink takes sagas and faults out of a violation's world for as long as it breaks the same rule, and returns the
// transcript of what is left.
func Shrink(v *Violation) string {
	best := simulate(script{seed: v.Seed, absent: map[int]bool{}, muted: map[strike]bool{}, recording: true}, Counts{})
	sagas, faults := len(best.sagas), len(best.strikes)
	try := func(change func(*script)) bool {
		s := best.script
		s.absent, s.muted = maps.Clone(s.absent), maps.Clone(s.muted)
		change(&s)
		w := simulate(s, Counts{})
		smaller := len(w.sagas) < len(best.sagas) || len(w.strikes) < len(best.strikes)
		if !smaller || w.violation == nil || w.violation.Rule != v.Rule {
			return false
		}
		best = w
		return true
	}
	for shrunk := true; shrunk; {
		shrunk = whittle(func() []*trial { return slices.DeleteFunc(slices.Clone(best.sagas), (*trial).dependent) }, func(part []*trial) bool {
			return try(func(s *script) {
				for _, t := range part {
					s.absent[t.dice.owner] = true
				}
			})
		})
		shrunk = whittle(func() []strike { return best.strikes }, func(part []strike) bool {
			return try(func(s *script) {
				for _, fault := range part {
					s.muted[fault] = true
				}
			})
		}) || shrunk
	}
	var text strings.Builder
	fmt.Fprintf(&text, "shrunk from %d sagas and %d faults to %d and %d:\n", sagas, faults, len(best.sagas), len(best.strikes))
	var shown []*definition
	for _, t := range best.sagas {
		if d := t.first; d != nil && !slices.Contains(shown, d) {
			source, _ := d.plan.Definition.MarshalJSON() // it has been compiled
			fmt.Fprintf(&text, "%s\n", source)
			shown = append(shown, d)
		}
	}
	// A saga that never settles says the same for hours.
	const head, tail = 300, 20
	lines := best.transcript
	if len(lines) > head+tail {
		lines = slices.Concat(lines[:head], []string{"…\n"}, lines[len(lines)-tail:])
	}
	text.WriteString(strings.Join(lines, ""))
	return text.String()
}

// whittle tries to remove ever smaller parts of a list, and reports whether any went.
func whittle[T any](list func() []T, remove func([]T) bool) (shrunk bool) {
	for size := (len(list()) + 1) / 2; size > 0; size /= 2 {
		for at := 0; at < len(list()); {
			if items := list(); remove(items[at:min(at+size, len(items))]) {
				shrunk = true
			} else {
				at += size
			}
		}
	}
	return shrunk
}
