package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Source is where a record's other parts come from.
type Source struct {
	// Page returns a page's value, or nil if it is missing.
	Page func(key string) ([]byte, error)
	Plan func(name, version string) (*plan.Plan, error)
	// Omit, if set, is asked of each step, with the bytes that are loaded so far. If it says so, the step's large data
	// and output are not read, and a note stands in for them. Such a record is only for showing.
	Omit func(step, loadedBytes int) bool
}

// Load makes a whole record of a head's value.
func Load(value []byte, revision uint64, from Source) (*Record, error) {
	head, err := ReadHead(value)
	if err != nil {
		return nil, err
	}
	l := &loader{Record: &Record{Head: *head, Revision: revision, Stored: value}, from: from}
	l.Saga = withValues(l.Saga, l.resolve)
	l.loadSteps()
	if l.err != nil {
		return nil, l.err
	}
	p, err := from.Plan(l.Saga.Name, l.Saga.Version)
	if err != nil {
		return nil, err
	}
	if err := l.Saga.Bind(p); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return l.Record, nil
}

// loader keeps its first error, after which it reads nothing.
type loader struct {
	*Record
	from Source
	err  error
}

func (l *loader) damaged(format string, args ...any) {
	l.err = cmp.Or(l.err, fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...)))
}

func (l *loader) read(hash string) []byte {
	if len(hash) != len(hashOf(nil)) || strings.Trim(hash, "0123456789abcdef") != "" {
		l.damaged("%.40q names no page", hash)
	}
	if l.err != nil {
		return nil
	}
	value, err := l.from.Page(l.pageKey(hash))
	if l.err = err; err == nil && (len(value) == 0 || hashOf(value) != hash) {
		l.damaged("page %s is missing or altered", l.pageKey(hash))
	}
	return value
}

func (l *loader) resolve(ref json.RawMessage) json.RawMessage {
	hash := strings.TrimSuffix(strings.TrimPrefix(string(ref), refPrefix), refSuffix)
	value := l.blobs.values[hash]
	if value == nil {
		if value = l.read(hash); l.err == nil {
			l.blobs.remember(hash, value)
		}
	}
	return value
}

// chain visits pages from the newest back.
func (l *loader) chain(hash string, visit func(*page[*machine.Step], *jsonx.Extras)) {
	for hash != "" {
		value := l.read(hash)
		if l.err != nil {
			return
		}
		var p page[*machine.Step]
		extras, err := decodeKeeping(value, &p, &p.Format)
		if err != nil {
			l.err = err
			return
		}
		visit(&p, extras)
		hash = p.Previous
	}
}

func (l *loader) loadSteps() {
	const mostSteps = 16 * events.MaxSteps
	var all []*machine.Step
	take := func(steps []*machine.Step, extras *jsonx.Extras) {
		for _, step := range steps {
			if step == nil || step.Index < 0 || step.Index > mostSteps {
				l.damaged("a step has no place")
				return
			}
			if step.Index >= len(all) {
				all = append(all, make([]*machine.Step, step.Index+1-len(all))...)
			}
			if all[step.Index] == nil {
				l.keepExtras(step, extras.Inside("steps"))
				l.omitIfAsked(step)
				swap(l.resolve).apply(valuesOf(step, nil)...)
				all[step.Index] = step
			}
		}
	}
	take(l.Steps, l.extras)
	l.chain(l.StepPage, func(p *page[*machine.Step], extras *jsonx.Extras) { take(p.Steps, extras) })
	l.Saga.Steps = all
}

func (l *loader) keepExtras(step *machine.Step, ofList *jsonx.Extras) {
	if ofList == nil {
		return
	}
	if l.stepExtras == nil {
		l.stepExtras = map[string]*jsonx.Extras{}
	}
	l.stepExtras[step.Name] = ofList.Inside(string(marshal(step)))
}

func (l *loader) omitIfAsked(step *machine.Step) {
	if l.from.Omit == nil || !l.from.Omit(step.Index, l.blobs.size) {
		return
	}
	omit := swap(func(json.RawMessage) json.RawMessage { return json.RawMessage(`"(left out, since the saga is large)"`) })
	if step.Call != nil { // a loop's value is its list, which its items need
		omit.apply(&step.Value)
	}
	omit.apply(&step.Output)
}

// Applied is one input in a saga's history.
type Applied struct {
	Seq uint64
	At  events.Millis
}

// History returns every input that the saga has applied, in order. Only the source's Page is used.
func (h *Head) History(from Source) ([]Applied, error) {
	l := &loader{Record: &Record{Head: *h}, from: from}
	parts := [][]int64{h.Applied}
	l.chain(h.HistoryPage, func(p *page[*machine.Step], _ *jsonx.Extras) { parts = append(parts, p.Applied) })
	var history []Applied
	for _, pairs := range slices.Backward(parts) {
		for i := 0; i+1 < len(pairs); i += 2 {
			history = append(history, Applied{h.FirstSeq + uint64(pairs[i]), h.Saga.Created + events.Millis(pairs[i+1])})
		}
	}
	return history, l.err
}

// AllSteps returns a head's steps, without their definitions or their large values. Only the source's Page is used.
func (h *Head) AllSteps(from Source) ([]*machine.Step, error) {
	l, steps, seen := &loader{Record: &Record{Head: *h}, from: from}, []*machine.Step{}, map[int]bool{}
	take := func(p *page[*machine.Step], _ *jsonx.Extras) {
		for _, step := range p.Steps {
			if step != nil && !seen[step.Index] {
				steps, seen[step.Index] = append(steps, step), true
			}
		}
	}
	take(&page[*machine.Step]{Steps: h.Steps}, nil)
	l.chain(h.StepPage, take)
	return steps, l.err
}
