package participant

import (
	"context"
	"errors"
	"time"

	"github.com/sagajet/sagajet/internal/core/guard"
)

var (
	// ErrConflict is a store's answer to a write whose revision is not the record's. Nothing was written.
	ErrConflict = guard.ErrConflict
	// ErrSchema is wrapped by the error of a store whose tables are missing or too new. Waiting does not mend it.
	ErrSchema = errors.New("the database's schema does not fit")
)

// MaxKeyBytes is the length of a store's longest key. Keys are ASCII, and their case matters.
const MaxKeyBytes = 300

// Store keeps the guard's records. The package storetest checks an implementation.
//
// A read may be stale, and a write that fails with an error other than [ErrConflict] may yet take effect. The contexts
// of Load and Swap have no deadline, so a store sets its own.
type Store interface {
	// Load returns a record and its revision, which is zero if there is none.
	Load(ctx context.Context, key string) (value []byte, revision uint64, err error)
	// Swap writes a record if it has the given revision, and returns a new one that the key never had before.
	// Now is the time of the write, for [Pruner].
	Swap(ctx context.Context, key string, value []byte, revision uint64, now time.Time) (uint64, error)
}

// TxStore is a Store that can write a record in one transaction with a handler's work, as a [TxAction] needs.
type TxStore[Tx any] interface {
	Store
	// Transact is Swap in a transaction: it locks the record if it has the given revision, calls work for the new
	// value, and commits. If work fails, it rolls back and returns that error, unless the fault is the database's own.
	// After a deadlock or a serialization failure it starts over.
	Transact(ctx context.Context, key string, revision uint64, now time.Time, work func(tx Tx) ([]byte, error)) (uint64, error)
}

// Preparer is a Store that has something to check or set up. [Participant.Run] calls Prepare until it succeeds, or its
// error wraps [ErrSchema].
type Preparer interface {
	Prepare(ctx context.Context) error
}

// Pruner is a Store that can drop old records. [Participant.Run] calls Prune now and then.
type Pruner interface {
	// Prune drops the records whose keys have the prefix, and whose last write was before the given time.
	Prune(ctx context.Context, prefix string, before time.Time) error
}
