package sim

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
	"github.com/sagajet/sagajet/saga"
)

var sagaNames = []string{"one", "two"}

type catalog struct{ current, versions map[string]*definition }

// definition has the plan for the engine, and the ledger's own reading of the source.
type definition struct {
	plan  *plan.Plan
	steps map[string]*written
	// due lists the steps that a saga has to run if nothing fails.
	due []string
}

// written is a step as its author wrote it.
type written struct {
	saga.Step
	// ordered says that no group around it is rolled back in parallel.
	ordered bool
}

func (s *written) compensated() bool { return s.Compensate != nil && !s.Compensate.None }

func (w *world) define(r *rand.Rand) {
	w.catalog = catalog{map[string]*definition{}, map[string]*definition{}}
	for _, name := range sagaNames {
		w.install(draw(r, name))
	}
	if w.dice.strikes(redefined) {
		source := draw(r, sagaNames[0])
		w.After(arrivals/2, func() {
			version := w.install(source)
			w.publish(nil, namespace.Defined(), encode(events.TypeDefined, events.Defined{Name: source.Name, Version: version}))
		})
	}
}

// draw prefers small definitions, in which faults meet as often and which cost far less. One in twelve has any size.
func draw(r *rand.Rand, name string) saga.Definition {
	const small = 3
	for anySize := r.IntN(12) == 0; ; {
		source, d := randsaga.Definition(r, name), definition{steps: map[string]*written{}}
		if d.read(source.Steps, "", -1, true); anySize || (len(d.due) > 0 && len(d.due) <= small) {
			return source
		}
	}
}

func (w *world) install(source saga.Definition) (version string) {
	p, err := plan.Compile(source)
	if err != nil {
		panic(err)
	}
	d := &definition{plan: p, steps: map[string]*written{}}
	d.read(source.Steps, "", -1, source.Rollback != saga.Parallel)
	w.catalog.current[p.Name], w.catalog.versions[p.Version] = d, d
	return p.Version
}

// read unrolls loops and conditions without the machine's help. It knows the few expressions that randsaga writes.
func (d *definition) read(steps []saga.Step, suffix string, index int, ordered bool) {
	for _, s := range steps {
		own := &written{s, ordered && s.Rollback != saga.Parallel}
		body := func(suffix string, index int) {
			if s.When == "${input.no}" || (s.When == "${index != 1}" && index == 1) {
				return
			}
			if children := slices.Concat(s.Steps, s.Parallel); len(children) > 0 {
				d.read(children, suffix, index, own.ordered)
				return
			}
			d.steps[s.Name+suffix], d.due = own, append(d.due, s.Name+suffix)
		}
		if s.ForEach == nil {
			body(suffix, index)
		}
		for i := range itemsOf(s.ForEach) {
			body(suffix+"["+strconv.Itoa(i)+"]", i)
		}
	}
}

func itemsOf(list any) int {
	if items, ok := list.([]any); ok {
		return len(items)
	}
	if list == "${input.items}" {
		return 3
	}
	return 0
}

// exact is what no float64 can carry.
const exact = `"id":9007199254740993,"amount":19.90`

var (
	padding     = `,"padding":"` + strings.Repeat("x", 1100) + `"`
	plainInput  = []byte(strings.TrimSuffix(randsaga.Input, "}") + "," + exact + "}")
	bulkyInput  = []byte(strings.TrimSuffix(randsaga.Input, "}") + "," + exact + padding + "}")
	plainOutput = []byte("{" + exact + "}")
	bulkyOutput = []byte("{" + exact + padding + "}")
)
