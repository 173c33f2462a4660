package pgxguard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sagajet/sagajet/internal/sqlstore"
)

const rollbackTimeout = 5 * time.Second

// Transact implements participant.TxStore.
func (s *Store) Transact(ctx context.Context, key string, revision uint64, now time.Time, work func(pgx.Tx) ([]byte, error)) (uint64, error) {
	w, err := s.core.NewWrite(key, revision, now)
	if err == nil {
		err = s.core.Retry(ctx, func() error { return s.transact(ctx, w, work) })
	}
	if err != nil {
		return 0, err
	}
	return w.Revision(), nil
}

func (s *Store) transact(ctx context.Context, w sqlstore.Write, work func(pgx.Tx) ([]byte, error)) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	// The pool drops a connection that is still in a transaction.
	defer conn.Release()
	// The lock travels with BEGIN, and costs no round trip.
	var opening pgx.Batch
	var rows int64
	opening.BeginTx(s.options)
	statement, args := w.Lock()
	opening.Queue(statement, args...).Exec(func(tag pgconn.CommandTag) error {
		rows = tag.RowsAffected()
		return nil
	})
	results := conn.Conn().SendBatch(ctx, &opening)
	tx, err := results.Tx(), results.Close()
	if err = w.Won(rows, err); err == nil {
		err = finish(ctx, tx, w, work)
	}
	if err == nil || tx == nil {
		return err
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	if lost := tx.Rollback(ending); lost != nil && !errors.Is(lost, pgx.ErrTxClosed) && ctx.Err() == nil {
		return fmt.Errorf("the connection was lost: %w", lost)
	}
	return err
}

func finish(ctx context.Context, tx pgx.Tx, w sqlstore.Write, work func(pgx.Tx) ([]byte, error)) error {
	value, err := work(handlerTx{tx})
	if err != nil {
		return err
	}
	statement, args := w.Finish(value)
	tag, err := tx.Exec(ctx, statement, args...)
	if err = w.Finished(tag.RowsAffected(), err); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// handlerTx is a transaction that its handler cannot end.
type handlerTx struct{ pgx.Tx }

var errNotYours = errors.New("the transaction is the guard's to commit or roll back, not the handler's")

func (handlerTx) Commit(context.Context) error   { return errNotYours }
func (handlerTx) Rollback(context.Context) error { return errNotYours }
