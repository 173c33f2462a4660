package sim

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/testkit/judge"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
	"github.com/sagajet/sagajet/saga"
)

// editsOf returns a definition and some edits of it, which are stored when they are first needed.
func (w *world) editsOf(d *definition) []*definition {
	const edits = 5
	if d.edits == nil {
		r := rand.New(rand.NewPCG(w.seed, uint64(events.Partition(d.plan.Version, 1<<30))))
		d.edits = []*definition{d}
		for range edits {
			from := d.edits[r.IntN(len(d.edits))*r.IntN(2)]
			d.edits = append(d.edits, w.storeVersion(randsaga.Language{Locks: w.together}.Edit(r, from.Definition)))
		}
	}
	return d.edits
}

// migrate asks for a move to an edit of the saga's first version, or back to that.
func (t *trial) migrate() {
	if t.first == nil {
		return
	}
	edits := t.w.editsOf(t.first)
	version := edits[t.dice.below(len(edits))].plan.Version
	t.targets = append(t.targets, version)
	t.request(events.Operation{Verb: events.VerbMigrate, Version: version})
}

// noteVersion sees the version of each head that is stored. It comes before that head's status is noted.
func (t *trial) noteVersion(version string) {
	w, next := t.w, t.w.catalog.versions[version]
	switch {
	case t.first == nil:
		t.first, t.version = next, next
	case version == t.version.plan.Version || t.expired:
	case !slices.Contains(t.targets, version):
		w.violate("start", "%s has changed its version, and nobody asked for that", t.id)
	default:
		s := t.stored().Saga
		t.version = &definition{Source: next.After(t.version.Source, s.Updated), plan: next.plan}
		w.reach("migrations: a saga is migrated while it is " + string(t.status))
		w.reachIf(s.Paused != 0, "migrations: a paused saga is migrated")
		w.reachIf(s.Broken != nil, "migrations: what a saga was stuck on is taken away")
		w.reachIf(len(s.Declined) > 0, "migrations: a declined call is taken away")
		if w.recording {
			source, _ := next.plan.Definition.MarshalJSON() // it has been compiled
			w.tell("store", t.id, "now runs", string(source))
		}
	}
}

// noteKey sees a forward command. A provider treats each key as the step was written when that key was first sent.
func (a *account) noteKey(key string) {
	if w := a.t.definition().Of(a.step); w != nil && !slices.Contains(a.keys, key) {
		a.keys, a.Awaits = append(a.keys, key), w.Awaits(a.t.finalOutput)
	}
}

// auditDropped: a call is missing from a saga only if a migration took it away, and it has had no effect.
func (t *trial) auditDropped(s *machine.State) {
	for _, name := range slices.Sorted(maps.Keys(t.accounts)) {
		a, step := t.accounts[name], s.Step(name)
		if a.sent != 0 && (step == nil || step.Call == nil) && (s.Origin == nil || a.Happened || a.Accepted) {
			t.w.violate("promise", "%s sent %s, which is not among its calls", t.id, name)
		}
	}
}

// labels are what every third client starts its saga with.
func (t *trial) labels() map[string]string {
	if t.parent != nil || t.dice.owner%3 != 0 {
		return nil
	}
	return map[string]string{"customer": "of " + t.id}
}

// auditLabels: a saga keeps its labels, and the index has each of them.
func (t *trial) auditLabels(r *record.Record) {
	if !maps.Equal(r.Saga.Labels, t.labels()) {
		t.w.violate("labels", "%s has the labels %v", t.id, r.Saga.Labels)
	}
	for _, entry := range r.LabelEntries() {
		if t.w.reach("labels: a label is in the index"); t.w.state.get(entry.Key).revision == 0 {
			t.w.violate("labels", "the index lacks a label of %s", t.id)
		}
	}
}

func hasNoRecheck(w *judge.Written) bool {
	return w.Compensate != nil && w.Compensate.Recheck == saga.RecheckOff
}
