package retention

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

const (
	// maxSwept bounds the memory of one pass.
	maxSwept = 100_000
	// A purge pays from minPurged heads on, if it has to move at most one kept head out of its way for each purgeRatio.
	minPurged, purgeRatio = 64, 4
	parallelRequests      = 16
)

// batch is the heads from the cursor up to, and without, end.
type batch struct {
	end uint64
	// doomed are the revisions to delete, and laden those of their sagas that have pages or a hint.
	doomed []uint64
	laden  []*record.Head
	kept   int
}

// sweep deletes heads by revision, so one that was written since it was read stays.
func (j *janitor) sweep(ctx context.Context) error {
	for {
		b, err := j.collect(ctx)
		if err != nil {
			return err
		}
		kept := j.keptBehind + b.kept
		if len(b.doomed) >= minPurged && kept*purgeRatio <= len(b.doomed) {
			err, kept = j.purge(ctx, b), 0
		} else {
			err = each(b.doomed, func(revision uint64) error { return j.State.Delete(ctx, revision) })
		}
		if err != nil {
			return err
		}
		j.cursor, j.keptBehind = b.end, kept
		if err := each(b.laden, func(h *record.Head) error { return j.dropRemains(ctx, h) }); err != nil || len(b.doomed) < maxSwept {
			return err
		}
	}
}

func (j *janitor) collect(ctx context.Context) (batch, error) {
	b := batch{end: j.cursor}
	journal, err := j.JournalInfo(ctx)
	if err != nil {
		return b, err
	}
	cutoff := j.Now().Add(-j.retention)
	err = j.State.Scan(ctx, jet.Range{Filter: record.Heads, From: j.cursor}, func(entry jet.Entry) error {
		if entry.Time.After(cutoff) || len(b.doomed) == maxSwept {
			return jet.ErrStop
		}
		head, err := record.ReadHead(entry.Value)
		switch {
		case err != nil || head.Kept():
			b.kept++
		case head.LastSeq >= journal.State.FirstSeq:
			return jet.ErrStop // its start could be read again
		default:
			if b.doomed = append(b.doomed, entry.Revision); head.Paged || len(head.Saga.Owed) > 0 {
				b.laden = append(b.laden, head)
			}
		}
		b.end = entry.Revision + 1
		return nil
	})
	return b, err
}

// purge deletes all heads below the batch's end in one request, after writing those to keep again, above it.
func (j *janitor) purge(ctx context.Context, b batch) error {
	if j.keptBehind+b.kept > 0 {
		err := j.State.Scan(ctx, jet.Range{Filter: record.Heads, To: b.end - 1}, func(entry jet.Entry) error {
			if _, doomed := slices.BinarySearch(b.doomed, entry.Revision); doomed {
				return nil
			}
			if _, err := j.State.Swap(ctx, entry.Key, entry.Value, entry.Revision); !errors.Is(err, jet.ErrConflict) {
				return err
			}
			// A conflict may be with a write that is still in flight, and may yet fail.
			now, err := j.State.Get(ctx, entry.Key)
			if err == nil && now.Revision == entry.Revision {
				err = jet.ErrConflict
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return j.State.Purge(ctx, record.Heads, b.end)
}

// dropRemains removes the pages and hint of a saga whose head is gone.
func (j *janitor) dropRemains(ctx context.Context, h *record.Head) error {
	if gone, err := j.gone(ctx, events.IDToken(h.Saga.ID), h.Saga.Instance); !gone {
		return err
	}
	if hint, had := h.Hint(j.Partition(h.Saga.ID)); had {
		if err := j.State.Purge(ctx, hint.Key(), 0); err != nil {
			return err
		}
	}
	if !h.Paged {
		return nil
	}
	return j.State.Purge(ctx, record.PagesOf(events.IDToken(h.Saga.ID), h.Saga.Instance), 0)
}

// gone proves that an instance of a saga has no head.
func (j *janitor) gone(ctx context.Context, token, instance string) (bool, error) {
	entry, err := j.State.Get(ctx, record.Key(token))
	if err != nil {
		return false, err
	}
	if entry.Revision != 0 {
		if head, err := record.ReadHead(entry.Value); err != nil || head.Saga.Instance == instance {
			return false, nil //nolint:nilerr // a head that cannot be read keeps everything
		}
	}
	err = j.State.Check(ctx, entry.Key, entry.Revision)
	if errors.Is(err, jet.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

func each[T any](items []T, do func(T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelRequests)
	for _, item := range items {
		if failed.Err() != nil {
			break
		}
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
