package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/sagajet/sagajet/internal/core/retention"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// A parked message that is deleted can come back after a crash, as any key can, and be retried a second time. So it
// is first marked as settled, under a key of its own, and a value that is older than its mark does not count. The
// meta bucket's floor then rises to the oldest message that is still parked, and takes the place of the marks below it.
const settledPrefix = "settled."

// Unpark removes a parked message for good, unless it has been parked again since it had the revision.
func (s *Store) Unpark(ctx context.Context, id string, revision uint64) error {
	mark, _ := json.Marshal(settledMark{parkedFormat, revision}) // two numbers
	// A full bucket takes no mark, and deleting is the only way to make room in it.
	if _, err := s.Meta.Put(ctx, settledPrefix+id, mark); err != nil && !errors.Is(err, jet.ErrFull) {
		return err
	}
	return s.Meta.Delete(ctx, revision)
}

type settledMark struct {
	Format  int    `json:"format"`
	Through uint64 `json:"through"`
}

// settled reports whether an entry of a parked message is one that was removed.
func (s *Store) settled(ctx context.Context, parked jet.Entry) (bool, error) {
	// The mark is read first, since it is deleted only after the floor has risen.
	entry, err := s.Meta.Get(ctx, settledPrefix+strings.TrimPrefix(parked.Key, parkedPrefix))
	if err != nil {
		return false, err
	}
	var mark settledMark
	if json.Unmarshal(entry.Value, &mark) == nil && parked.Revision <= mark.Through {
		return true, nil
	}
	floor, err := retention.Floor(ctx, s.retained(s.Meta))
	return parked.Revision < floor, err
}

// scanUnsettled visits the entries of the messages that are parked, and gives those of settled ones to leftover.
func (s *Store) scanUnsettled(ctx context.Context, headersOnly bool, visit, leftover func(jet.Entry) error) error {
	marks := map[string]uint64{}
	err := s.Meta.Scan(ctx, jet.Range{Filter: settledPrefix + "*"}, func(entry jet.Entry) error {
		var mark settledMark
		_ = json.Unmarshal(entry.Value, &mark) // a mark that cannot be read settles nothing
		marks[parkedPrefix+strings.TrimPrefix(entry.Key, settledPrefix)] = mark.Through
		return nil
	})
	if err != nil {
		return err
	}
	floor, err := retention.Floor(ctx, s.retained(s.Meta))
	if err != nil {
		return err
	}
	return s.Meta.Scan(ctx, jet.Range{Filter: parkedKeys, HeadersOnly: headersOnly}, func(entry jet.Entry) error {
		if entry.Revision < floor || entry.Revision <= marks[entry.Key] {
			return leftover(entry)
		}
		return visit(entry)
	})
}

// tidyParked deletes the settled messages that have come back, raises the floor, and deletes the marks below it.
func (s *Store) tidyParked(ctx context.Context) error {
	newestMark, err := s.Meta.Get(ctx, settledPrefix+"*")
	if err != nil {
		return err
	}
	floor := newestMark.Revision + 1
	err = s.scanUnsettled(ctx, true, func(entry jet.Entry) error {
		floor = min(floor, entry.Revision)
		return nil
	}, func(entry jet.Entry) error { return s.Meta.Delete(ctx, entry.Revision) })
	if err != nil || newestMark.Revision == 0 {
		return err
	}
	if err := retention.RaiseFloor(ctx, s.retained(s.Meta), floor); err != nil {
		return err
	}
	return s.Meta.Scan(ctx, jet.Range{Filter: settledPrefix + "*", HeadersOnly: true}, func(mark jet.Entry) error {
		if mark.Revision >= floor {
			return jet.ErrStop
		}
		return s.Meta.Delete(ctx, mark.Revision)
	})
}
