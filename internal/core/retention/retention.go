// Package retention drops the records of ended sagas, and sees to it that they stay dropped.
//
// Deleting a key is not enough. When a NATS server rebuilds its index after a crash, a deleted key can come back with
// any value that it once had, so a completed saga would be running again, past its deadline, and be rolled back.
//
// The floor prevents that. It is a revision of the state bucket, kept under a key that is never deleted, and a head
// whose revision is below it does not exist for any reader. A sweep works in this order:
//
//	revision   1  2  3  4  5  6        7  8
//	before     e  K  e  e  K  .                e: ended and past the retention; K: must be kept
//	1. move    e     e  e  K  .        K       kept heads are written again, unchanged
//	2. floor   -----------|                    the floor is stored, just above the last head to drop
//	3. purge               K  .        K       what is below the floor is deleted
//
// Builds that kept no floor have deleted heads too. One of those that comes back is known by its missing hint, and is
// called doubtful: see [Doubtful].
//
// Everything here is safe to repeat, and to do on two coordinators at once. The package blocks on a [Store] and on
// nothing else, so that the simulator can run it.
package retention

import (
	"context"
	"errors"
	"time"

	"github.com/sagajet/sagajet/internal/core/record"
)

// Entry is a key's value. A missing key has revision zero.
type Entry struct {
	Key      string
	Value    []byte
	Revision uint64
	Time     time.Time
}

// Store is the state bucket, and what retention needs to know of the journal. A read may be stale.
type Store interface {
	Get(ctx context.Context, key string) (Entry, error)
	// Scan visits the keys that match filter from a revision on, oldest write first, until visit returns false.
	Scan(ctx context.Context, filter string, from uint64, visit func(Entry) (more bool, err error)) error
	// Swap writes a key if it has the given revision, zero meaning that it is missing.
	Swap(ctx context.Context, key string, value []byte, revision uint64) error
	// Check fails as Swap would, and changes nothing.
	Check(ctx context.Context, key string, revision uint64) error
	// Delete removes the entry with a revision, if it is still there.
	Delete(ctx context.Context, revision uint64) error
	// Purge removes the keys that match filter and are below a revision; all of them if that is zero.
	Purge(ctx context.Context, filter string, below uint64) error
	// Each calls do for 0 to n-1, perhaps several at a time, and returns the first error.
	Each(n int, do func(i int) error) error

	Positions(ctx context.Context) (record.Positions, error)
	// JournalStart returns the first sequence that the journal still has.
	JournalStart(ctx context.Context) (uint64, error)
	// Now is the NATS server's time.
	Now() time.Time
}

// A Store's answers to a write that was not made.
var (
	ErrConflict = errors.New("the key has another revision")
	ErrFull     = errors.New("the state bucket is full")
)
