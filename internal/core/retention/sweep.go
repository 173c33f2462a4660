package retention

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/record"
)

const (
	// maxSwept and movedAtOnce bound the memory of one pass.
	maxSwept    = 100_000
	movedAtOnce = 256
)

// Sweeper drops what is past the retention. Only one call of Sweep may run at a time.
type Sweeper struct {
	Store     Store
	Retention time.Duration

	// Every head below cursor has been dropped, or found to be kept.
	cursor uint64
}

// batch is what one pass drops.
type batch struct {
	// expired are the heads' revisions, in order, and withRemains are those of their sagas that have pages, a hint or labels.
	expired     []uint64
	withRemains []*record.Head
	// next is the revision at which the next pass begins.
	next uint64
}

// Sweep drops the heads of the sagas that ended longer ago than the retention, and whose inputs the journal no longer has.
func (w *Sweeper) Sweep(ctx context.Context) error {
	for {
		floor, err := w.purgeBelowFloor(ctx)
		if err != nil {
			return err
		}
		b, err := w.collect(ctx, max(floor, w.cursor))
		if err == nil && len(b.expired) > 0 {
			err = w.drop(ctx, floor, b.expired)
		}
		if err != nil {
			return err
		}
		w.cursor = b.next
		err = w.Store.Each(len(b.withRemains), func(i int) error { return w.dropRemains(ctx, b.withRemains[i]) })
		if err != nil || len(b.expired) < maxSwept {
			return err
		}
	}
}

// purgeBelowFloor also removes the heads that have come back, which earlier builds would believe.
func (w *Sweeper) purgeBelowFloor(ctx context.Context) (floor uint64, err error) {
	if floor, err = Floor(ctx, w.Store); err != nil || floor == 0 {
		return 0, err
	}
	return floor, w.Store.Purge(ctx, record.Heads, floor)
}

func (w *Sweeper) collect(ctx context.Context, from uint64) (batch, error) {
	b := batch{next: from}
	journalStart, err := w.Store.JournalStart(ctx)
	if err != nil {
		return b, err
	}
	cutoff, parentGone := w.Store.Now().Add(-w.Retention), map[string]bool{}
	err = w.Store.Scan(ctx, record.Heads, from, func(entry Entry) (bool, error) {
		if entry.Time.After(cutoff) || len(b.expired) == maxSwept {
			return false, nil
		}
		head, unreadable := record.ReadHead(entry.Value)
		expired := unreadable == nil && !head.Kept()
		if expired && head.Saga.Parent != nil {
			var err error
			if expired, err = w.orphaned(ctx, head.Saga.Parent, parentGone); err != nil {
				return false, err
			}
		}
		if expired {
			if head.LastSeq >= journalStart {
				return false, nil // its start could be read again
			}
			b.expired = append(b.expired, entry.Revision)
			if head.Paged || len(head.Saga.Owed) > 0 || len(head.Saga.Labels) > 0 {
				b.withRemains = append(b.withRemains, head)
			}
		}
		b.next = entry.Revision + 1
		return true, nil
	})
	return b, err
}

// orphaned reports whether a child's parent has been dropped. Until then it may still undo the child.
func (w *Sweeper) orphaned(ctx context.Context, parent *machine.Parent, known map[string]bool) (gone bool, err error) {
	gone, asked := known[parent.Instance]
	if !asked {
		gone, err = w.gone(ctx, events.IDToken(parent.Saga), parent.Instance)
		known[parent.Instance] = gone
	}
	return gone, err
}

func (w *Sweeper) drop(ctx context.Context, floor uint64, expired []uint64) error {
	newFloor := expired[len(expired)-1] + 1
	err := w.moveKept(ctx, floor, expired)
	if err == nil {
		err = RaiseFloor(ctx, w.Store, newFloor)
	}
	if errors.Is(err, ErrFull) {
		// Only deleting makes room. If one of these heads comes back before a floor covers it, it is doubtful.
		return w.Store.Each(len(expired), func(i int) error { return w.Store.Delete(ctx, expired[i]) })
	}
	if err != nil {
		return err
	}
	return w.Store.Purge(ctx, record.Heads, newFloor)
}

// moveKept writes again every head between the floor and the last expired one that is not itself expired.
func (w *Sweeper) moveKept(ctx context.Context, floor uint64, expired []uint64) error {
	var kept []Entry
	err := w.Store.Scan(ctx, record.Heads, floor, func(entry Entry) (bool, error) {
		at, isExpired := slices.BinarySearch(expired, entry.Revision)
		if isExpired || at == len(expired) {
			return isExpired, nil
		}
		kept = append(kept, entry)
		if len(kept) < movedAtOnce {
			return true, nil
		}
		full := kept
		kept = nil
		return true, w.move(ctx, full)
	})
	if err != nil || len(kept) == 0 {
		return err
	}
	return w.move(ctx, kept)
}

func (w *Sweeper) move(ctx context.Context, heads []Entry) error {
	// Another coordinator may have raised the floor since the pass began, and a head below it may have come back.
	floor, err := Floor(ctx, w.Store)
	if err != nil {
		return err
	}
	return w.Store.Each(len(heads), func(i int) error {
		head := heads[i]
		if head.Revision < floor {
			return nil
		}
		if err := w.Store.Swap(ctx, head.Key, head.Value, head.Revision); !errors.Is(err, ErrConflict) {
			return err
		}
		// A conflict may be with a write that is still in flight, and may yet fail.
		now, err := w.Store.Get(ctx, head.Key)
		if err == nil && now.Revision <= head.Revision && now.Revision != 0 {
			return ErrConflict
		}
		return err
	})
}

// dropRemains removes the pages, hint and index entries of a saga whose head is gone.
func (w *Sweeper) dropRemains(ctx context.Context, h *record.Head) error {
	token := events.IDToken(h.Saga.ID)
	if gone, err := w.gone(ctx, token, h.Saga.Instance); !gone {
		return err
	}
	if len(h.Saga.Owed) > 0 {
		positions, err := w.Store.Positions(ctx)
		if err != nil {
			return err
		}
		hint, _ := h.Hint(events.Partition(h.Saga.ID, len(positions)))
		if err := w.Store.Purge(ctx, hint.Key(), 0); err != nil {
			return err
		}
	}
	for _, label := range h.LabelEntries() {
		entry, err := w.Store.Get(ctx, label.Key)
		if err == nil && entry.Revision != 0 {
			err = w.Store.Delete(ctx, entry.Revision)
		}
		if err != nil {
			return err
		}
	}
	if !h.Paged {
		return nil
	}
	return w.Store.Purge(ctx, record.PagesOf(token, h.Saga.Instance), 0)
}

// gone proves that an instance of a saga has no head.
func (w *Sweeper) gone(ctx context.Context, token, instance string) (bool, error) {
	entry, err := w.Store.Get(ctx, record.Key(token))
	if err != nil {
		return false, err
	}
	if entry.Revision != 0 {
		if head, err := record.ReadHead(entry.Value); err != nil || head.Saga.Instance == instance {
			return false, nil //nolint:nilerr // a head that cannot be read keeps everything
		}
	}
	err = w.Store.Check(ctx, entry.Key, entry.Revision)
	if errors.Is(err, ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
