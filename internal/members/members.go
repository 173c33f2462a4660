// Package members keeps the list of live coordinators, and shares the partitions among them. It only saves work:
// sagas are safe whoever believes that they own what.
package members

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/jet"
	"github.com/sagajet/sagajet/internal/record"
	"github.com/sagajet/sagajet/internal/store"
)

const (
	key    = "members"
	format = 1
	// A member renews its lease each renewal, and is dead when that is older than lease.
	renewal = 700 * time.Millisecond
	lease   = 3 * time.Second
)

type list struct {
	Format int `json:"format"`
	// Seen is when each member last renewed its lease.
	Seen map[string]events.Millis `json:"seen"`

	revision uint64
}

// read returns the members that are alive. A damaged list is as good as an empty one.
func read(ctx context.Context, s *store.Store) (list, error) {
	entry, err := s.Meta.Get(ctx, key)
	if err != nil {
		return list{}, err
	}
	l := list{revision: entry.Revision}
	if err := json.Unmarshal(entry.Value, &l); l.Format > format {
		return l, jet.Permanent(fmt.Errorf("the list of coordinators was %w", record.ErrNewer))
	} else if err != nil || l.Seen == nil {
		l.Seen = map[string]events.Millis{}
	}
	now := events.At(s.Now())
	maps.DeleteFunc(l.Seen, func(_ string, seen events.Millis) bool { return seen.Add(lease) < now })
	return l, nil
}

// update applies a change, which reports whether the list is to be written.
func update(ctx context.Context, s *store.Store, change func(list) bool) (list, error) {
	for {
		l, err := read(ctx, s)
		if err != nil || !change(l) {
			return l, err
		}
		l.Format = format
		value, _ := json.Marshal(l) // strings and numbers
		if _, err = s.Meta.Swap(ctx, key, value, l.revision); !errors.Is(err, jet.ErrConflict) {
			return l, err
		}
	}
}

// Live returns the ids of the coordinators that are alive, sorted.
func Live(ctx context.Context, s *store.Store) ([]string, error) {
	l, err := read(ctx, s)
	return slices.Sorted(maps.Keys(l.Seen)), err
}

// Renew keeps a member's lease, and returns its partitions. Lapsed says that it had none, so others may have run them.
func Renew(ctx context.Context, s *store.Store, id string) (owned []int, lapsed bool, err error) {
	l, err := update(ctx, s, func(l list) bool {
		seen, alive := l.Seen[id]
		now := events.At(s.Now())
		lapsed, l.Seen[id] = !alive, now
		return seen.Add(renewal) <= now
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
func Leave(ctx context.Context, s *store.Store, id string) error {
	_, err := update(ctx, s, func(l list) bool {
		delete(l.Seen, id)
		return true
	})
	return err
}
