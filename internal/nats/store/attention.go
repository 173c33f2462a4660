package store

import (
	"context"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// Attention counts what is unfinished or needs a person. Sagas are counted by their hints, which lag by a second or two.
type Attention struct {
	Running, Compensating, Stuck uint64
	// Owing leaves out abandoned sagas.
	Owing, Parked uint64
}

// Attention counts, in time that does not depend on how many sagas have ended.
func (s *Store) Attention(ctx context.Context) (a Attention, err error) {
	for filter, total := range map[string]*uint64{
		record.StatusHints(events.Running): &a.Running, record.StatusHints(events.Compensating): &a.Compensating,
		record.StatusHints(events.Stuck): &a.Stuck, record.OwingStatusHints(events.Stuck): &a.Owing,
		record.OwingStatusHints(events.Completed): &a.Owing, record.OwingStatusHints(events.Compensated): &a.Owing,
	} {
		count, err := s.State.Count(ctx, filter)
		if err != nil {
			return Attention{}, err
		}
		*total += count
	}
	a.Parked, err = s.Meta.Count(ctx, parkedKeys)
	return a, err
}

// NamedVersion is one version of one definition.
type NamedVersion struct{ Name, Version string }

// InFlight counts the unfinished and stuck sagas on each version.
func (s *Store) InFlight(ctx context.Context) (map[NamedVersion]int, error) {
	type seen struct {
		NamedVersion
		revision uint64
		open     bool
	}
	latest := map[string]seen{}
	visit := func(entry jet.Entry) {
		if head, err := record.ReadHead(entry.Value); err == nil && entry.Revision > latest[entry.Key].revision {
			saga := head.Saga
			latest[entry.Key] = seen{NamedVersion{saga.Name, saga.Version}, entry.Revision, !saga.Status.Ended() || saga.Status == events.Stuck}
		}
	}
	few, err := s.HintedHeads(ctx, []string{record.Hints}, visit)
	if err == nil && !few {
		err = s.ScanHeads(ctx, jet.Range{}, func(entry jet.Entry) error {
			visit(entry)
			return nil
		})
	}
	counts := map[NamedVersion]int{}
	for _, saga := range latest {
		if saga.open {
			counts[saga.NamedVersion]++
		}
	}
	return counts, err
}
