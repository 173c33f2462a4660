package store

import (
	"context"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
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
