package record

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/sagajet/sagajet/internal/text/jsonx"
)

const (
	// A head whose steps take more than maxStepBytes moves them to a page, so that bytes written grow linearly with a
	// saga's steps. The errors of calls that are still being tried do not count, or each attempt would write a page.
	maxStepBytes = 3 << 10
	// maxHeadBytes bounds the steps in a head with those errors.
	maxHeadBytes = 64 << 10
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
	r.Format, r.Machine = Format, machineFormat
	for _, step := range r.Saga.TakeChanged() {
		if !slices.Contains(r.Steps, step) {
			r.Steps = append(r.Steps, step)
		}
	}
	if len(r.Applied) > maxApplied {
		r.HistoryPage = e.addPage(marshal(page[int]{Format: Format, Previous: r.HistoryPage, Applied: r.Applied}))
		r.Applied = nil
	}
	steps, size, errorBytes := make([]json.RawMessage, len(r.Steps)), 0, 0
	for i, step := range r.Steps {
		steps[i] = r.stepExtras[step.Name].Into(marshal(stepWithValues(step, e.refer)))
		size, errorBytes = size+len(steps[i]), errorBytes+step.RetriedErrorBytes()
	}
	if size-errorBytes > maxStepBytes || size > maxHeadBytes {
		e.spill(steps)
		steps, r.Steps = nil, nil
	}
	r.Stored = e.head(steps)
	return Commit{Pages: e.pages, Head: r.Stored}
}

func marshal(v any) []byte {
	value, _ := jsonx.Encode(v) // these types hold nothing that can fail to encode
	return value
}

func (e *encoder) head(steps []json.RawMessage) []byte {
	saga := withValues(e.Saga, e.refer) // before the head is copied, since it may add a page
	h := struct {
		Head
		Steps []json.RawMessage `json:"steps,omitempty"`
	}{e.Head, steps}
	h.Saga = saga
	return e.extras.Into(marshal(&h))
}

// spill moves steps to pages.
func (e *encoder) spill(steps []json.RawMessage) {
	first, size := 0, 0
	for i, step := range steps {
		size += len(step)
		if size > maxPageBytes || i == len(steps)-1 {
			e.StepPage = e.addPage(marshal(page[json.RawMessage]{Format: Format, Previous: e.StepPage, Steps: steps[first : i+1]}))
			first, size = i+1, 0
		}
	}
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
