package sqlstore

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sagajet/sagajet/participant"
)

// errLockLost says that the database rolled a transaction back under a handler that went on regardless.
var errLockLost = errors.New("the transaction was rolled back while its handler ran")

// Write is one change of a record. In a transaction it has two statements: Lock before the handler, and Finish after.
type Write struct {
	dialect *Dialect
	key     string
	written int64
	// The revisions before, during and after. They are random, so a key that was pruned repeats none.
	from, locked, to int64
}

// NewWrite begins a change of the record that has the given revision.
func (d *Dialect) NewWrite(key string, revision uint64, now time.Time) (Write, error) {
	if len(key) > participant.MaxKeyBytes {
		return Write{}, fmt.Errorf("the key has %d bytes, and may have %d", len(key), participant.MaxKeyBytes)
	}
	to := 2 + rand.Int64N(math.MaxInt64-2)
	return Write{dialect: d, key: key, written: now.UnixMilli(), from: int64(revision), locked: to - 1, to: to}, nil
}

// Revision returns the record's revision after the change.
func (w Write) Revision() uint64 { return uint64(w.to) }

func (w Write) alone(value []byte) (string, []any) {
	if w.from == 0 {
		return w.dialect.Create, []any{w.to, w.written, value, w.key}
	}
	return w.dialect.Replace, []any{w.to, w.written, value, w.key, w.from}
}

// Lock returns the statement that holds the record until the transaction ends. It writes, so on SQLite it takes the
// write lock at once, as BEGIN IMMEDIATE would.
func (w Write) Lock() (string, []any) {
	if w.from == 0 {
		return w.dialect.Create, []any{w.locked, w.written, []byte("locked"), w.key}
	}
	return w.dialect.Lock, []any{w.locked, w.key, w.from}
}

// Won takes the result of the statement that first touches the record.
func (w Write) Won(rows int64, err error) error {
	if (err == nil && rows == 0) || w.dialect.matches(err, w.dialect.duplicate) {
		return participant.ErrConflict
	}
	return err
}

// Finish returns the statement that stores a locked record's value.
func (w Write) Finish(value []byte) (string, []any) {
	return w.dialect.Replace, []any{w.to, w.written, value, w.key, w.locked}
}

// Finished takes the result of Finish.
func (Write) Finished(rows int64, err error) error {
	if err == nil && rows == 0 {
		return errLockLost
	}
	return err
}
