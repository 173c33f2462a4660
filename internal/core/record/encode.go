package record

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

const (
	// A head past maxHeadBytes moves its steps to a page, so that bytes written grow linearly with a saga's steps.
	maxHeadBytes = 4 << 10
	maxPageBytes = 128 << 10
	maxApplied   = 2 * 128
)

// Page is an immutable value, named by its content.
type Page struct {
	Key   string
	Value []byte
}

// Commit is what has to be written: first the pages, then the head.
type Commit struct {
	Pages []Page
	Head  []byte
}

// page is a link in the chain of steps or that of the history.
type page[S any] struct {
	Format   int     `json:"format"`
	Previous string  `json:"previous,omitempty"`
	Steps    []S     `json:"steps,omitempty"`
	Applied  []int64 `json:"applied,omitempty"`
}

type encoder struct {
	*Record
	pages []Page
}

// Encode returns the writes that store the record. If they are given up, so must the record be.
func (r *Record) Encode() Commit {
	e := &encoder{Record: r}
	r.Format, r.Machine = Format, machine.Version
	for _, step := range r.Saga.TakeChanged() {
		if !slices.Contains(r.Steps, step) {
			r.Steps = append(r.Steps, step)
		}
	}
	if len(r.Applied) > maxApplied {
		r.HistoryPage = e.addPage(marshal(page[int]{Format: Format, Previous: r.HistoryPage, Applied: r.Applied}))
		r.Applied = nil
	}
	head := e.head()
	if len(head) > maxHeadBytes && len(r.Steps) > 0 {
		e.spillSteps()
		head = e.head()
	}
	r.Stored = head
	return Commit{Pages: e.pages, Head: head}
}

func marshal(v any) []byte {
	value, _ := jsonx.Encode(v) // these types hold nothing that can fail to encode
	return value
}

func (e *encoder) head() []byte {
	saga, steps := withValues(e.Saga, e.refer), make([]*machine.Step, len(e.Steps))
	for i, step := range e.Steps {
		steps[i] = stepWithValues(step, e.refer)
	}
	h := e.Head
	h.Saga, h.Steps = saga, steps
	return marshal(&h)
}

func (e *encoder) spillSteps() {
	var steps []json.RawMessage
	size := 0
	for i, step := range e.Steps {
		raw := marshal(stepWithValues(step, e.refer))
		steps, size = append(steps, raw), size+len(raw)
		if size > maxPageBytes || i == len(e.Steps)-1 {
			e.StepPage = e.addPage(marshal(page[json.RawMessage]{Format: Format, Previous: e.StepPage, Steps: steps}))
			steps, size = nil, 0
		}
	}
	e.Steps = nil
}

func (e *encoder) addPage(value []byte) string {
	hash := hashOf(value)
	e.put(hash, value)
	return hash
}

func (e *encoder) put(hash string, value []byte) {
	e.Paged = true
	e.pages = append(e.pages, Page{Key: e.pageKey(hash), Value: value})
}

func hashOf(value []byte) string {
	sum := sha256.Sum256(value)
	return hex.EncodeToString(sum[:16])
}
