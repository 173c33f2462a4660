package worker

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// KV keeps a service's guard records in its JetStream bucket, which prunes them by itself.
type KV struct {
	bucket *jet.Bucket
	// Memory is how long the bucket keeps a record.
	Memory time.Duration
}

// OpenKV opens a service's bucket, and makes it if it is missing.
func OpenKV(ctx context.Context, bus *jet.Bus, service string, s BucketSettings) (*KV, error) {
	memory, err := ensureBucket(ctx, bus, service, s)
	if err != nil {
		return nil, err
	}
	if memory == 0 {
		memory = math.MaxInt64
	}
	bucket, err := bus.OpenBucket(ctx, jet.GuardBucket(bus.Namespace, service))
	if err != nil {
		return nil, err
	}
	return &KV{bucket, memory}, nil
}

// Load implements guard.Store.
func (k *KV) Load(ctx context.Context, key string) ([]byte, uint64, error) {
	entry, err := k.bucket.Get(ctx, key)
	return entry.Value, entry.Revision, err
}

// Swap implements guard.Store.
func (k *KV) Swap(_ context.Context, key string, value []byte, revision uint64, _ time.Time) (uint64, error) {
	// The writer gives up by itself, and leaving early would only turn a known write into an unknown one.
	revision, err := k.bucket.Swap(context.Background(), key, value, revision)
	if errors.Is(err, jet.ErrConflict) {
		return 0, guard.ErrConflict
	}
	return revision, err
}

// Clock is a guard.Clock that tells the NATS server's time.
type Clock struct{ Bus *jet.Bus }

// Now implements guard.Clock.
func (c Clock) Now() time.Time { return c.Bus.Now() }

// AfterFunc implements guard.Clock.
func (Clock) AfterFunc(d time.Duration, f func()) guard.Timer { return time.AfterFunc(d, f) }
