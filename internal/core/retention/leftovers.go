package retention

import (
	"context"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
)

// RemoveLeftovers removes what a crash, or a second owner, left behind: stale hints, and pages and index entries that have no head.
// None needs a floor. A hint or an entry only leads to a head, and a page is named by its content, so an old one misleads nobody.
func (w *Sweeper) RemoveLeftovers(ctx context.Context) error {
	positions, err := w.Store.Positions(ctx)
	if err != nil {
		return err
	}
	if err := w.removeStaleHints(ctx, positions); err != nil {
		return err
	}
	if err := w.removeOrphanLabels(ctx); err != nil {
		return err
	}
	return w.removeOrphanPages(ctx, positions.Oldest().Seq)
}

func (w *Sweeper) removeOrphanLabels(ctx context.Context) error {
	cutoff := w.Store.Now().Add(-w.Retention)
	return w.Store.Scan(ctx, record.Labels, 0, func(entry Entry) (bool, error) {
		token, instance, ok := record.LabelOwner(entry.Key)
		if entry.Time.After(cutoff) || !ok {
			return !ok, nil
		}
		if gone, err := w.gone(ctx, token, instance); !gone {
			return true, err
		}
		return true, w.Store.Delete(ctx, entry.Revision)
	})
}

// removeStaleHints leaves a hint whose saga is due alone: its timer clears it.
func (w *Sweeper) removeStaleHints(ctx context.Context, positions record.Positions) error {
	return w.Store.Scan(ctx, record.Hints, 0, func(entry Entry) (bool, error) {
		hint, err := record.ReadHint(entry.Value)
		if err != nil || hint.Due != 0 {
			return true, nil //nolint:nilerr // the engine reports a hint that cannot be read
		}
		token := events.IDToken(hint.Saga)
		current, err := w.Store.Get(ctx, record.Key(token))
		if err != nil {
			return false, err
		}
		stale := false
		if current.Revision == 0 {
			stale, err = w.gone(ctx, token, hint.Instance)
		} else if head, err := record.ReadHead(current.Value); err == nil {
			stale = head.LastSeq > hint.LastSeq && head.LastSeq <= positions[events.Partition(hint.Saga, len(positions))].Seq
		}
		if !stale {
			return true, err
		}
		return true, w.Store.Delete(ctx, entry.Revision)
	})
}

// removeOrphanPages looks only at instances whose start is applied, since pages are written before their head.
func (w *Sweeper) removeOrphanPages(ctx context.Context, applied uint64) error {
	cutoff, seen := w.Store.Now().Add(-w.Retention), map[string]bool{}
	return w.Store.Scan(ctx, record.AllPages, 0, func(entry Entry) (bool, error) {
		if entry.Time.After(cutoff) {
			return false, nil
		}
		token, instance, ok := record.PageOwner(entry.Key)
		filter := record.PagesOf(token, instance)
		start, _, _ := strings.Cut(instance, "-")
		if seq, _ := strconv.ParseUint(start, 10, 64); !ok || seq > applied || seen[filter] {
			return true, nil
		}
		seen[filter] = true
		if gone, err := w.gone(ctx, token, instance); !gone {
			return true, err
		}
		return true, w.Store.Purge(ctx, filter, 0)
	})
}
