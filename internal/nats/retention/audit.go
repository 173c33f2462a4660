package retention

import (
	"context"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// audit removes what a crash, or a second owner, left behind: stale hints, and pages that have no head.
func (j *janitor) audit(ctx context.Context) error {
	positions, _, err := j.Positions(ctx)
	if err != nil {
		return err
	}
	if err := j.auditHints(ctx, positions); err != nil {
		return err
	}
	return j.auditPages(ctx, positions.Oldest().Seq)
}

// auditHints leaves hints with a due time alone: their timer clears them.
func (j *janitor) auditHints(ctx context.Context, positions record.Positions) error {
	return j.State.Scan(ctx, jet.Range{Filter: record.Hints}, func(entry jet.Entry) error {
		hint, err := record.ReadHint(entry.Value)
		if err != nil || hint.Due != 0 {
			return nil //nolint:nilerr // the engine reports a hint that cannot be read
		}
		token := events.IDToken(hint.Saga)
		current, err := j.State.Get(ctx, record.Key(token))
		if err != nil {
			return err
		}
		stale := false
		if current.Revision == 0 {
			stale, err = j.gone(ctx, token, hint.Instance)
		} else if head, err := record.ReadHead(current.Value); err == nil {
			stale = head.LastSeq > hint.LastSeq && head.LastSeq <= positions[j.Partition(hint.Saga)].Seq
		}
		if !stale {
			return err
		}
		return j.State.Delete(ctx, entry.Revision)
	})
}

// auditPages looks only at instances whose start is applied, since pages are written before their head.
func (j *janitor) auditPages(ctx context.Context, applied uint64) error {
	cutoff, seen := j.Now().Add(-j.retention), map[string]bool{}
	return j.State.Scan(ctx, jet.Range{Filter: record.AllPages, HeadersOnly: true}, func(entry jet.Entry) error {
		if entry.Time.After(cutoff) {
			return jet.ErrStop
		}
		token, instance, ok := record.PageOwner(entry.Key)
		filter := record.PagesOf(token, instance)
		start, _, _ := strings.Cut(instance, "-")
		if seq, _ := strconv.ParseUint(start, 10, 64); !ok || seq > applied || seen[filter] {
			return nil
		}
		seen[filter] = true
		if gone, err := j.gone(ctx, token, instance); !gone {
			return err
		}
		return j.State.Purge(ctx, filter, 0)
	})
}
