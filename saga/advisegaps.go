package saga

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// adviseOnGaps warns of a for_each that takes every item for a real one, though its list may have gaps: the nulls that
// an earlier loop leaves for the items that were skipped or failed.
func (v *validator) adviseOnGaps(loop *entry) {
	gaps := v.gapsIn(loop.ForEach, sight{step: loop, outside: true})
	if len(gaps) == 0 || gaps[0] == nil {
		return
	}
	if slices.ContainsFunc(v.all[loop.order:loop.end], func(e *entry) bool { return e.trustsItemOf(loop) }) {
		v.warn(loop.to("for_each"), "skip those with when: ${item != null}, which in Go is When(item.Present())",
			"its list has null for each item that step %s skipped or failed", gaps[0].Name)
	}
}

// gapsIn returns, for a list and then for each depth of lists inside it, a step that may leave null there, or nil.
func (v *validator) gapsIn(list any, s sight) []*entry {
	text, _ := list.(string)
	t, err := expr.Compile(text, s.itemNames()...)
	if err != nil || strings.Contains(text, ".filter(") || strings.Contains(text, ".map(") {
		return nil
	}
	for _, ref := range t.Refs() {
		var gaps []*entry
		if target := v.byName[ref.Member]; ref.Variable == "steps" && target != nil {
			gaps = target.gapsSeenFrom(s.step)
			gaps = append(gaps, v.gapsIn(target.Set, sight{step: target})...)
		} else if outer := s.loopOf(ref.Variable); outer != nil && ref.Member == "" {
			gaps = v.gapsIn(outer.ForEach, sight{step: outer, outside: true})
			gaps = gaps[min(1, len(gaps)):]
		}
		if len(gaps) > 0 {
			return gaps
		}
	}
	return nil
}

// loopOf returns the for_each whose item a variable is, or nil.
func (s sight) loopOf(variable string) *entry {
	for _, e := range s.loops() {
		if e.ForEach != nil && (variable == "item" || variable == e.As) {
			return e
		}
	}
	return nil
}

// gapsSeenFrom is gapsIn for a step's output, which is a list for each for_each around it that the reader is outside of.
func (e *entry) gapsSeenFrom(reader *entry) (gaps []*entry) {
	var cause *entry
	for g := e; g != nil && !g.holds(reader); g = g.parent {
		// A loop's when skips the whole list, unless it reads the item or the index.
		skipsItems := g.When != "" && (g.ForEach == nil || g.reads(g.When, "item", "index", g.As))
		if skipsItems || g.OnError.Then != "" || (g.parent != nil && len(g.parent.Race) > 1) {
			cause = cmp.Or(cause, g)
		}
		if g.ForEach != nil {
			gaps, cause = slices.Insert(gaps, 0, cause), nil
		}
	}
	return gaps
}

func (e *entry) reads(template any, variables ...string) bool {
	t, err := expr.Compile(template, sight{step: e}.itemNames()...)
	return err == nil && slices.ContainsFunc(variables, t.Reads)
}

// trustsItemOf reports whether a step uses a loop's item with no test for null, of its own or of a group around it.
func (e *entry) trustsItemOf(loop *entry) bool {
	var names []string
	for _, name := range []string{"item", loop.As} {
		if name != "" && (sight{step: e}).loopOf(name) == loop {
			names = append(names, name)
		}
	}
	data := []any{e.With, e.Set, e.Lock, e.Wait}
	if e.With == nil && (e.Do != "" || e.Emit != nil || e.Saga != "") {
		data[0] = "${item}"
	}
	if !e.reads(data, names...) {
		return false
	}
	name := `(item|` + cmp.Or(loop.As, "item") + `)\b`
	test := regexp.MustCompile(`\b` + name + ` *[!=]= *null|\b(has|default)\(` + name + `|\b` + name + `\.\?`)
	written, _ := jsonx.Marshal(data) // it has just been compiled
	return !test.Match(written) && e.within(func(g *entry) bool { return loop.holds(g) && test.MatchString(g.When) }) == nil
}
