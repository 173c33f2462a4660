package retention

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
)

// Standing says whether a head that the bucket holds is to be believed.
type Standing int

const (
	// Live is a saga's true record.
	Live Standing = iota
	// Absent is a key that has no value.
	Absent
	// Dropped is a head below the floor.
	Dropped
	// Doubtful is an unfinished head whose last input has been trimmed from the journal, and which lacks the hint that
	// it would have been given before that. Nearly always it was deleted with no floor, and has come back. But earlier
	// builds could also leave out the hint of a saga that was busy just before a crash, so it is hidden, and kept.
	Doubtful
)

// tooRecentToDrop is well under the shortest retention. It spares most reads of a head any further request.
const tooRecentToDrop = 500 * time.Millisecond

// ReadHead reads the key of a head, and judges it.
func ReadHead(ctx context.Context, s Store, key string) (Entry, Standing, error) {
	entry, err := s.Get(ctx, key)
	for err == nil && entry.Revision != 0 {
		var standing Standing
		if standing, err = judge(ctx, s, entry); err != nil || standing == Live {
			return entry, Live, err
		}
		// The verdict holds only if the head was not moved or rewritten while it was being judged.
		judged := entry.Revision
		if entry, err = s.Get(ctx, key); entry.Revision == judged {
			return entry, standing, err
		}
	}
	return entry, Absent, err
}

// judge reads the floor after the head, since a floor that was read earlier may be from before the head was dropped.
func judge(ctx context.Context, s Store, entry Entry) (Standing, error) {
	head, unreadable := record.ReadHead(entry.Value)
	if unreadable == nil && s.Now().Sub(head.LastTime.Time()) < tooRecentToDrop {
		return Live, nil
	}
	floor, err := Floor(ctx, s)
	if err != nil || entry.Revision < floor {
		return Dropped, err
	}
	if unreadable != nil || !head.Kept() {
		return Live, nil //nolint:nilerr // whoever loads the record reports that it cannot be read
	}
	past, err := ReadPast(ctx, s)
	if err != nil {
		return Live, err
	}
	key, needed := past.HintOf(head)
	if !needed {
		return Live, nil
	}
	hint, err := s.Get(ctx, key)
	if hint.Revision == 0 {
		return Doubtful, err
	}
	return Live, err
}

// Past is the part of the journal that has been both applied and trimmed.
type Past struct {
	journalStart uint64
	positions    record.Positions
}

// ReadPast reads how far the past goes.
func ReadPast(ctx context.Context, s Store) (past Past, err error) {
	if past.journalStart, err = s.JournalStart(ctx); err == nil && past.journalStart > 1 {
		past.positions, err = s.Positions(ctx)
	}
	return past, err
}

// Empty reports whether nothing has been trimmed yet.
func (p Past) Empty() bool { return len(p.positions) == 0 }

// HintOf returns the key of the hint that a head needs, if it needs one not to be doubtful.
func (p Past) HintOf(head *record.Head) (key string, needed bool) {
	if !head.Kept() || head.LastSeq >= p.journalStart || p.Empty() {
		return "", false
	}
	hint, _ := head.Hint(events.Partition(head.Saga.ID, len(p.positions)))
	return hint.Key(), head.LastSeq <= p.positions[hint.Partition].Seq
}

// ErrDoubtful comes with the record of a doubtful head.
var ErrDoubtful = errors.New("the record under this id seems to be of a saga that was dropped, and that NATS brought back after a crash, " +
	"so nothing is done with it: `abandon` it, or, if you know that it is unfinished, `pause` and `resume` it")

// Load reads a record for the engine, which will write it. It returns nil if there is none. It deletes a dropped head,
// so that a new saga can create the key.
func Load(ctx context.Context, s Store, id string, from record.Source) (*record.Record, error) {
	entry, standing, err := ReadHead(ctx, s, record.Key(events.IDToken(id)))
	switch {
	case err != nil || standing == Absent:
		return nil, err
	case standing == Dropped:
		return nil, s.Delete(ctx, entry.Revision)
	case standing == Live:
		return record.Load(entry.Value, entry.Revision, from)
	}
	if err := proveDoubtful(ctx, s, entry); err != nil {
		return nil, err
	}
	r, err := record.Load(entry.Value, entry.Revision, from)
	return r, cmp.Or(err, ErrDoubtful)
}

// proveDoubtful fails if the verdict came from stale reads.
func proveDoubtful(ctx context.Context, s Store, entry Entry) error {
	head, err := record.ReadHead(entry.Value)
	if err != nil {
		return err
	}
	positions, err := s.Positions(ctx)
	if err != nil {
		return err
	}
	hint, _ := head.Hint(events.Partition(head.Saga.ID, len(positions)))
	if err := s.Check(ctx, hint.Key(), 0); err != nil {
		return err
	}
	return s.Check(ctx, entry.Key, entry.Revision)
}
