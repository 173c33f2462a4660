package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// The list of live coordinators shares the partitions among them. It only saves work: sagas are safe whoever believes
// that they own what.
const (
	membersKey = "members"
	// A member renews its lease each renewal, and is dead when that is older than lease.
	renewal = 700 * time.Millisecond
	lease   = 3 * time.Second
)

type memberList struct {
	// Format is the installation's edition.
	Format int `json:"format"`
	// Seen is when each member last renewed its lease.
	Seen map[string]events.Millis `json:"seen"`

	// Editions holds that of each member's build. A member of the first release has none, and drops the others'.
	Editions map[string]int `json:"editions,omitempty"`

	revision uint64
	extras   *jsonx.Extras
}

// readMembers returns the members that are alive. A damaged list is as good as an empty one.
func readMembers(ctx context.Context, s *Store) (memberList, error) {
	entry, err := s.Meta.Get(ctx, membersKey)
	if err != nil {
		return memberList{}, err
	}
	var l memberList
	extras, err := jsonx.UnmarshalKeeping(entry.Value, &l)
	if l.Format > edition.Newest {
		return l, jet.Permanent(fmt.Errorf("the list of coordinators was %w", record.ErrNewer))
	}
	l.Format, l.revision, l.extras = max(l.Format, edition.First), entry.Revision, extras
	if entry.Revision == 0 {
		l.Format = edition.Newest
	}
	if err != nil || l.Seen == nil {
		l.Seen = map[string]events.Millis{}
	}
	if l.Editions == nil {
		l.Editions = map[string]int{}
	}
	now := events.At(s.Now())
	maps.DeleteFunc(l.Seen, func(_ string, seen events.Millis) bool { return seen.Add(lease) < now })
	maps.DeleteFunc(l.Editions, func(id string, _ int) bool { return l.Seen[id] == 0 })
	return l, nil
}

// olderMembers returns an *OlderCoordinatorsError, or nil if every member has this build's edition.
func (l *memberList) olderMembers() error {
	older := slices.DeleteFunc(slices.Sorted(maps.Keys(l.Seen)), func(id string) bool { return l.Editions[id] >= edition.Newest })
	if len(older) == 0 {
		return nil
	}
	return &OlderCoordinatorsError{older}
}

// updateMembers applies a change, which reports whether the list is to be written.
func updateMembers(ctx context.Context, s *Store, change func(*memberList) bool) (memberList, error) {
	for {
		l, err := readMembers(ctx, s)
		if err != nil || !change(&l) {
			return l, err
		}
		value, _ := json.Marshal(l) // strings and numbers
		if _, err = s.Meta.Swap(ctx, membersKey, l.extras.Into(value), l.revision); !errors.Is(err, jet.ErrConflict) {
			return l, err
		}
	}
}

// LiveMembers returns the ids of the coordinators that are alive, sorted.
func (s *Store) LiveMembers(ctx context.Context) ([]string, error) {
	l, err := readMembers(ctx, s)
	return slices.Sorted(maps.Keys(l.Seen)), err
}

// UpSince returns, to a coordinator that is about to join, the time since which some coordinator is known to have run.
func (s *Store) UpSince(ctx context.Context) (time.Time, error) {
	l, err := readMembers(ctx, s)
	if len(l.Seen) > 0 {
		return s.Now().Add(-lease), err
	}
	return s.Now(), err
}

// RenewLease keeps a member's lease, and returns its partitions. Lapsed says that it had none, so others may have run them.
func (s *Store) RenewLease(ctx context.Context, id string) (owned []int, lapsed bool, err error) {
	l, err := updateMembers(ctx, s, func(l *memberList) bool {
		seen, alive := l.Seen[id]
		now := events.At(s.Now())
		lapsed, l.Seen[id] = !alive, now
		noted := l.Editions[id] == edition.Newest
		l.Editions[id] = edition.Newest
		return seen.Add(renewal) <= now || !noted
	})
	if err != nil {
		return nil, false, err
	}
	ids := slices.Sorted(maps.Keys(l.Seen))
	for partition := slices.Index(ids, id); partition < s.Layout.Partitions; partition += len(ids) {
		owned = append(owned, partition)
	}
	return owned, lapsed, nil
}

// Leave gives a member's partitions to the others at once.
func (s *Store) Leave(ctx context.Context, id string) error {
	_, err := updateMembers(ctx, s, func(l *memberList) bool {
		delete(l.Seen, id)
		delete(l.Editions, id)
		return true
	})
	return err
}
