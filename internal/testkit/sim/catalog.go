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
	plan *plan.Plan
}

func (d *definition) has(is func(*judge.Written) bool) bool {
	for _, step := range d.Written {
		if is(step) {
			return true
		}
	}
	return false
}

func (w *world) define(r *rand.Rand) {
	w.catalog = catalog{map[string]*definition{}, map[string]*definition{}}
	language := func(child string) randsaga.Language {
		if w.together {
			return randsaga.Language{Locks: true, Child: child}
		}
		return randsaga.Language{FirstEdition: r.IntN(3) == 0}
	}
	w.install(draw(r, "one", language("child"), func(s *judge.Written) bool { return !w.together || s.Saga != "" }))
	w.install(draw(r, "two", language(""), func(s *judge.Written) bool { return !w.together || s.Lock != nil }))
	if w.together {
		w.install(draw(r, "child", language("grandchild"), nil))
		w.install(draw(r, "grandchild", language(""), nil))
	}
	if w.dice.strikes(redefined) {
		source := draw(r, "one", language("child"), nil)
		w.After(arrivals/2, func() {
			version := w.install(source)
			w.publish(nil, namespace.Defined(), encode(events.TypeDefined, events.Defined{Name: source.Name, Version: version}))
		})
	}
}

// draw prefers small definitions, in which faults meet as often and which cost far less. One in twelve has any size, if it
// has no children. Needed, unless it is nil, holds for one of the steps.
func draw(r *rand.Rand, name string, language randsaga.Language, needed func(*judge.Written) bool) saga.Definition {
	most := 3 + r.IntN(2)
	if r.IntN(12) == 0 && language.Child == "" {
		most = events.MaxSteps
	}
	for {
		d := definition{Source: judge.Read(language.Definition(r, name))}
		if d.Leaves > 0 && d.Leaves <= most && (needed == nil || d.has(needed)) {
			return d.Definition
		}
	}
}

func (w *world) install(source saga.Definition) (version string) {
	p, err := plan.Compile(source)
	if err != nil {
		panic(err)
	}
	d := &definition{judge.Read(source), p.WithRules(w.rules)}
	w.catalog.current[p.Name], w.catalog.versions[p.Version] = d, d
	return p.Version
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
