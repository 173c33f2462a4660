package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/testkit/judge"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
	"github.com/sagajet/sagajet/saga"
)

// sagaNames are those that clients start.
var sagaNames = []string{"one", "two"}

type catalog struct{ current, versions map[string]*definition }

// definition has the plan for the engine, and the ledger's own reading of the source.
type definition struct {
	*judge.Source
	plan  *plan.Plan
	edits []*definition
}

func (d *definition) count(is func(*judge.Written) bool) (steps int) {
	for _, step := range d.Written {
		if is(step) {
			steps++
		}
	}
	return steps
}

func (w *world) define(r *rand.Rand) {
	w.catalog = catalog{map[string]*definition{}, map[string]*definition{}}
	one, two := randsaga.Language{FirstEdition: r.IntN(2) == 0}, randsaga.Language{}
	if w.together {
		one, two = randsaga.Language{Locks: true, Child: "child"}, randsaga.Language{Locks: true}
		w.install(draw(r, "one", one, 1, func(s *judge.Written) bool { return s.Saga != "" }))
		w.install(draw(r, "two", two, 1+r.IntN(2), func(s *judge.Written) bool { return s.Lock != nil }))
		w.install(draw(r, "child", randsaga.Language{Locks: true, Child: "grandchild"}, 0, nil))
		w.install(draw(r, "grandchild", two, 0, nil))
	} else {
		w.install(draw(r, "one", one, 0, nil))
		w.install(draw(r, "two", two, 1, rarities[r.IntN(len(rarities))]))
	}
	if w.dice.strikes(redefined) {
		source := draw(r, "one", one, 0, nil)
		w.After(arrivals/2, func() {
			version := w.install(source)
			w.publish(nil, namespace.Defined(), encode(events.TypeDefined, events.Defined{Name: source.Name, Version: version}))
		})
	}
}

// rarities are steps that a small definition seldom has by chance.
var rarities = []func(*judge.Written) bool{
	func(s *judge.Written) bool { return len(s.Race) > 0 },
	func(s *judge.Written) bool { return len(s.Children()) > 0 && s.OnError.Then != "" },
	func(s *judge.Written) bool {
		return s.Repeat != nil && s.Repeat.Max > 1 && s.OnError.Then == saga.Continue && s.Retry.Attempts == 1
	},
	func(s *judge.Written) bool { return s.Repeat != nil && s.Repeat.Max > 1 && len(s.Children()) > 0 },
	func(s *judge.Written) bool { return s.Await != nil && (s.Pivot || s.UndoneByEvent()) },
}

// draw prefers small definitions, in which faults meet as often and which cost far less. One in twelve has any size, if it
// has no children. At least so many of its steps are of the needed sort.
func draw(r *rand.Rand, name string, language randsaga.Language, atLeast int, needed func(*judge.Written) bool) saga.Definition {
	language.Small = r.IntN(12) > 0 || language.Child != ""
	for {
		d := definition{Source: judge.Read(language.Definition(r, name))}
		if d.Leaves > 0 && (d.Leaves <= 4 || !language.Small) && (atLeast == 0 || d.count(needed) >= atLeast) {
			return d.Definition
		}
	}
}

func (w *world) install(source saga.Definition) (version string) {
	d := w.storeVersion(source)
	w.catalog.current[source.Name] = d
	return d.plan.Version
}

func (w *world) storeVersion(source saga.Definition) *definition {
	p, err := plan.Compile(source)
	if err != nil {
		panic(err)
	}
	if w.catalog.versions[p.Version] == nil {
		w.catalog.versions[p.Version] = &definition{Source: judge.Read(source), plan: p.WithRules(w.rules)}
	}
	return w.catalog.versions[p.Version]
}

// exact is what no float64 can carry.
const exact = `"id":9007199254740993,"amount":19.90`

var padding = `,"padding":"` + strings.Repeat("x", 1100) + `"`

// drawData gives a saga its input, and the output of all its handlers.
func (t *trial) drawData() {
	d, tail := t.dice, exact
	if t.w.bulky && d.oneIn(2) {
		tail += padding
	}
	t.finalOutput = d.oneIn(3)
	t.input = fmt.Appendf(nil, `%s,"key":"k%d","other":"k%d",%s}`, strings.TrimSuffix(randsaga.Input, "}"), d.below(t.w.keys), d.below(t.w.keys), tail)
	t.output = fmt.Appendf(nil, `{"final":%t,%s}`, t.finalOutput, tail)
}
