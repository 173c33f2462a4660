package replay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// Reading is what [Journal.All] read of one saga: its history, or why it has no whole one.
type Reading struct {
	// ID is the saga's id, or its key in the state bucket if the record cannot be read.
	ID      string
	History *History
	Err     error
}

// All visits every saga that had started when it was called. It holds a bounded number of them in memory.
func (j *Journal) All(ctx context.Context, visit func(Reading) error) error {
	info, err := j.store.JournalInfo(ctx)
	if err != nil {
		return err
	}
	b := batcher{Journal: j, startedBy: info.TimeStamp, seen: map[string]bool{}}
	for more := true; more; {
		var drafts []*draft
		var unreadable []Reading
		if drafts, unreadable, more, err = b.next(ctx); err != nil {
			return err
		}
		if err := j.collect(ctx, drafts); err != nil {
			return err
		}
		firstInput, err := j.store.FirstInput(ctx)
		if err != nil {
			return err
		}
		for _, d := range drafts {
			reading := Reading{ID: d.ID, Err: j.finish(ctx, d, firstInput)}
			if reading.Err == nil {
				reading.History = d.History
			}
			if err := visit(reading); err != nil {
				return err
			}
		}
		for _, reading := range unreadable {
			if err := visit(reading); err != nil {
				return err
			}
		}
	}
	return nil
}

// batcher goes through the records in the order of their last write, which keeps a batch's stretch of the journal short.
type batcher struct {
	*Journal
	startedBy time.Time
	from      uint64
	seen      map[string]bool
}

func (b *batcher) next(ctx context.Context) (drafts []*draft, unreadable []Reading, more bool, err error) {
	const batchSagas, batchBytes = 10_000, 32 << 20
	positions, _, err := b.store.Positions(ctx)
	if err != nil {
		return nil, nil, false, err
	}
	size := 0
	err = b.store.ScanHeads(ctx, jet.Range{From: b.from}, func(entry jet.Entry) error {
		if b.from = entry.Revision + 1; b.seen[entry.Key] {
			return nil
		}
		r, err := record.Load(entry.Value, entry.Revision, b.store.Source(ctx))
		if err == nil && entry.Time.After(b.startedBy) && r.Saga.Created.Time().After(b.startedBy) {
			return nil
		}
		var d *draft
		if b.seen[entry.Key] = true; err == nil {
			d, err = b.draft(ctx, r, positions)
		}
		switch {
		case errors.Is(err, record.ErrDamaged) || errors.Is(err, record.ErrNewer):
			unreadable = append(unreadable, Reading{ID: cmp.Or(idIn(entry.Value), entry.Key), Err: err})
		case err != nil:
			return err
		default:
			drafts, size = append(drafts, d), size+r.Size()
		}
		if more = len(drafts) >= batchSagas || size >= batchBytes; more {
			return jet.ErrStop
		}
		return nil
	})
	return drafts, unreadable, more, err
}

func idIn(head []byte) string {
	if h, err := record.ReadHead(head); err == nil {
		return h.Saga.ID
	}
	return ""
}
