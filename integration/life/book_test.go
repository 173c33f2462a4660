//go:build linux && !race

package life

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
)

// book is the test's own record of what was accepted, seen and heard. It is safe for concurrent use.
type book struct {
	mu        sync.Mutex
	transfers []*transfer
	byID      map[string]*transfer
	// open are not known to have settled, kept have but are not known to be dropped, and gone are. Each is oldest first.
	open, kept, gone []*transfer
	refused          map[*transfer]refusal
	// heard holds the ids of the lifecycle events, and lastHeard is when the last came.
	heard      map[string]bool
	lastHeard  time.Time
	tally      figures
	violations []string
}

type transfer struct {
	id      string
	order   order
	offered time.Time

	// The rest is guarded by the book's lock.
	accepted, settled bool
	// instance is the first saga that had the id. Status and owed are its last that was read, or else heard.
	instance string
	status   events.Status
	owed     []string
	// heard holds the statuses that its lifecycle events gave, and emitted the ids of the events of its emit step.
	heard   map[events.Status]bool
	emitted map[string]bool
}

type refusal struct {
	since time.Time
	cause error
}

type figures struct {
	// bytes counts only payloads, each time that one was certainly stored in the journal.
	bytes, dropped, repeats, refusals int
	longestRefusal                    time.Duration
	// longestSilence is the longest time for which the subscriber heard nothing.
	longestSilence time.Duration
}

func newBook() *book {
	return &book{byID: map[string]*transfer{}, refused: map[*transfer]refusal{}, heard: map[string]bool{}, lastHeard: time.Now()}
}

func (b *book) lock() (unlock func()) {
	b.mu.Lock()
	return b.mu.Unlock
}

func (b *book) violation(format string, args ...any) {
	defer b.lock()()
	b.violations = append(b.violations, fmt.Sprintf(format, args...))
}

func (b *book) violationsSoFar() []string {
	defer b.lock()()
	return slices.Clone(b.violations)
}

func (b *book) count(change func(*figures)) {
	defer b.lock()()
	change(&b.tally)
}

func (b *book) figures() figures {
	defer b.lock()()
	return b.tally
}

func (b *book) size() int {
	defer b.lock()()
	return len(b.transfers)
}

func (b *book) add(id string, o order) *transfer {
	defer b.lock()()
	t := &transfer{id: id, order: o, offered: time.Now(), heard: map[events.Status]bool{}, emitted: map[string]bool{}}
	b.transfers, b.open, b.byID[id] = append(b.transfers, t), append(b.open, t), t
	return t
}

func (b *book) accept(t *transfer) {
	defer b.lock()()
	t.accepted = true
	b.tally.bytes += 2 * len(t.order.Padding) // the start and the debit
	if r, was := b.refused[t]; was {
		b.tally.longestRefusal = max(b.tally.longestRefusal, time.Since(r.since))
		delete(b.refused, t)
	}
}

func (b *book) refuse(t *transfer, cause error) {
	defer b.lock()()
	r, already := b.refused[t]
	if !already {
		r.since = time.Now()
		b.tally.refusals++
	}
	b.refused[t] = refusal{r.since, cause}
}

// oldestRefusal returns a nil cause if no start is being refused.
func (b *book) oldestRefusal() (since time.Time, cause error) {
	defer b.lock()()
	for _, r := range b.refused {
		if cause == nil || r.since.Before(since) {
			since, cause = r.since, r.cause
		}
	}
	return since, cause
}

// isFirst notes an instance of the transfer's id, and reports whether it is the first. A start that is delivered or
// repeated after its saga was dropped makes another. An instance begins with its start's sequence.
func (t *transfer) isFirst(instance string) bool {
	sequence := func(instance string) int {
		text, _, _ := strings.Cut(instance, "-")
		n, _ := strconv.Atoi(text) // zero would show as a transfer with two ends
		return n
	}
	if t.instance == "" || sequence(instance) < sequence(t.instance) {
		t.instance, t.status, t.owed = instance, "", nil
		clear(t.heard)
	}
	return instance == t.instance
}

// see takes what a read of a transfer gave, which is nil if there is no such saga.
func (b *book) see(t *transfer, s *client.Saga) {
	defer b.lock()()
	first := s != nil && t.isFirst(s.Instance)
	switch {
	case first && !t.settled:
		t.status, t.owed = s.Status, s.Owed
		if s.Status.Ended() && s.Due.IsZero() {
			b.settle(t)
		}
	case first:
	case t.settled:
		b.kept, b.gone = without(b.kept, t), append(b.gone, t)
		b.tally.dropped++
	case t.heard[events.Completed]: // it was dropped between two reads
		t.status, t.owed = events.Completed, nil
		b.settle(t)
	case t.heard[events.Compensated]:
		t.status, t.owed = events.Compensated, nil
		b.settle(t)
	}
}

func (b *book) settle(t *transfer) {
	t.settled, b.open, b.kept = true, without(b.open, t), append(b.kept, t)
}

func without(list []*transfer, t *transfer) []*transfer {
	return slices.DeleteFunc(list, func(other *transfer) bool { return other == t })
}

// revived reports whether a saga is the one that was seen to be dropped.
func (b *book) revived(t *transfer, s client.Summary) bool {
	defer b.lock()()
	return s.Instance == t.instance
}

func (b *book) seeRepeat(t *transfer, s client.Summary) {
	if b.revived(t, s) {
		b.violation("%s was dropped, and a repeated start found it revived and %s", t.id, s.Status)
	}
	b.count(func(f *figures) { f.repeats++ })
}

// toRead returns the transfers that are open, and those that have settled but were last seen to be kept.
func (b *book) toRead() (open, kept []*transfer) {
	defer b.lock()()
	return slices.Clone(b.open), slices.Clone(b.kept)
}

func (b *book) lastGone(most int) []*transfer {
	defer b.lock()()
	return slices.Clone(b.gone[max(len(b.gone)-most, 0):])
}

func (b *book) anySettledFrom(first int) bool {
	defer b.lock()()
	return slices.ContainsFunc(b.transfers[first:], func(t *transfer) bool { return t.settled })
}

func (b *book) describeOpen() string {
	defer b.lock()()
	text := strconv.Itoa(len(b.open))
	for _, t := range b.open[:min(len(b.open), 5)] {
		text += fmt.Sprintf(", %s (accepted: %t, status: %q)", t.id, t.accepted, t.status)
	}
	return text
}

func (b *book) hearLifecycle(_ context.Context, e bus.Event) error {
	var change events.Lifecycle
	if err := e.DataAs(&change); err != nil {
		return err
	}
	defer b.lock()()
	b.tally.longestSilence = max(b.tally.longestSilence, time.Since(b.lastHeard))
	b.heard[e.ID()], b.lastHeard = true, time.Now()
	if t := b.byID[change.Saga]; t.isFirst(change.Instance) {
		t.heard[change.Status] = true
	}
	return nil
}

func (b *book) hearEmitted(_ context.Context, e bus.Event) error {
	var id string
	if err := e.DataAs(&id); err != nil {
		return err
	}
	defer b.lock()()
	b.byID[id].emitted[e.ID()] = true
	return nil
}
