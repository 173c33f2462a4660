package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/core/retention"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// retained is a bucket as a retention.Store.
type retained struct {
	*jet.Bucket
	store *Store
}

func (s *Store) retained(bucket *jet.Bucket) retention.Store { return retained{bucket, s} }

func forRetention(err error) error {
	switch {
	case errors.Is(err, jet.ErrConflict):
		return retention.ErrConflict
	case errors.Is(err, jet.ErrFull):
		return fmt.Errorf("%w: %w", retention.ErrFull, err)
	}
	return err
}

func (r retained) Get(ctx context.Context, key string) (retention.Entry, error) {
	entry, err := r.Bucket.Get(ctx, key)
	return retention.Entry(entry), err
}

func (r retained) Scan(ctx context.Context, filter string, from uint64, visit func(retention.Entry) (bool, error)) error {
	// A page's key says all that retention needs, and its value is large.
	return r.Bucket.Scan(ctx, jet.Range{Filter: filter, From: from, HeadersOnly: filter == record.AllPages}, func(entry jet.Entry) error {
		more, err := visit(retention.Entry(entry))
		if err == nil && !more {
			return jet.ErrStop
		}
		return err
	})
}

func (r retained) Swap(ctx context.Context, key string, value []byte, revision uint64) error {
	_, err := r.Bucket.Swap(ctx, key, value, revision)
	return forRetention(err)
}

func (r retained) Check(ctx context.Context, key string, revision uint64) error {
	return forRetention(r.Bucket.Check(ctx, key, revision))
}

func (retained) Each(n int, do func(int) error) error {
	const parallelRequests = 32
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelRequests)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func (r retained) Positions(ctx context.Context) (record.Positions, error) {
	positions, _, err := r.store.Positions(ctx)
	return positions, err
}

func (r retained) JournalStart(ctx context.Context) (uint64, error) {
	info, err := r.store.JournalInfo(ctx)
	if err != nil {
		return 0, err
	}
	return info.State.FirstSeq, nil
}

func (r retained) Now() time.Time { return r.store.Now() }
