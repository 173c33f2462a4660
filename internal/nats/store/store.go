// Package store is an opened installation: its sagas, definitions, parked messages and the leases of its coordinators.
package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// Store is an installation with its buckets.
type Store struct {
	*jet.Bus
	State, Meta *jet.Bucket
	Catalog     *Catalog

	// upgraded says that the installation was seen to have this build's edition, which it never loses.
	upgraded atomic.Bool

	floor        atomic.Pointer[floorReading]
	readingFloor singleflight.Group
}

// Open opens an installation that exists.
func Open(ctx context.Context, js jetstream.JetStream, ns events.Namespace) (_ *Store, err error) {
	s := new(Store)
	if s.Bus, err = jet.Open(ctx, js, ns); err != nil {
		return nil, err
	}
	if s.State, err = s.OpenBucket(ctx, jet.StateBucket(ns)); err != nil {
		return nil, err
	}
	if s.Meta, err = s.OpenBucket(ctx, jet.MetaBucket(ns)); err != nil {
		return nil, err
	}
	s.Catalog = &Catalog{bus: s.Bus, meta: s.Meta}
	return s, nil
}

// Source reads records' pages and definitions.
func (s *Store) Source(ctx context.Context) record.Source {
	return record.Source{
		Page: func(key string) ([]byte, error) {
			entry, err := s.State.Get(ctx, key)
			return entry.Value, err
		},
		Plan: func(name, version string) (*plan.Plan, error) { return s.Catalog.Plan(ctx, name, version) },
	}
}

// Positions reads the partitions' positions, and their revision.
func (s *Store) Positions(ctx context.Context) (record.Positions, uint64, error) {
	entry, err := s.State.Get(ctx, record.PositionsKey)
	if err != nil {
		return nil, 0, err
	}
	positions, err := record.ReadPositions(entry.Value, s.Layout.Partitions)
	return positions, entry.Revision, err
}

// Applied returns the sequence up to which every partition has applied the journal.
func (s *Store) Applied(ctx context.Context) (uint64, error) {
	positions, _, err := s.Positions(ctx)
	if err != nil {
		return 0, err
	}
	return positions.Oldest().Seq, nil
}

// Partition returns the partition that holds a saga.
func (s *Store) Partition(id string) int { return events.Partition(id, s.Layout.Partitions) }

// Lag returns how many messages follow the position that is furthest behind, and the age of the first input among them.
func (s *Store) Lag(ctx context.Context) (messages uint64, age time.Duration, err error) {
	oldest, err := s.Applied(ctx)
	if err != nil {
		return 0, 0, err
	}
	info, err := s.JournalInfo(ctx)
	if err != nil || info.State.LastSeq <= oldest {
		return 0, 0, err
	}
	next, err := s.JournalMessage(ctx, oldest+1, jetstream.WithGetMsgSubject(s.Namespace.Prefix()+"in.>"))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, 0, nil
	}
	if err != nil {
		return 0, 0, err
	}
	return info.State.LastSeq - oldest, max(s.Now().Sub(next.Time), 0), nil
}
