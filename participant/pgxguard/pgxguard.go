// Package pgxguard keeps a service's guard records, and its outbox, in PostgreSQL through a pgx pool. Its tables are
// those of sqlguard, and a guarded transaction takes no more round trips than a plain one.
//
// A [TxAction] commits its work and its record together. A participant.Action on the same store is for an effect
// outside the database.
package pgxguard

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagajet/sagajet/internal/sql/sqlstore"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/outbox"
)

// TxAction is a step whose whole effect is made through the pgx.Tx that its handlers are given.
type TxAction[In, Out any] = participant.TxAction[pgx.Tx, In, Out]

// Config configures a Store. Its zero value works.
type Config struct {
	// CreateSchema makes the tables if they are missing. Otherwise they must have been made from [Schema].
	CreateSchema bool
	// Isolation is that of the handlers' transactions. The default is the database's.
	Isolation pgx.TxIsoLevel
	// Transactions is how many the store has open at once. The default is one less than the pool's limit.
	Transactions int
}

// Store is a participant.TxStore and an outbox.Table.
type Store struct {
	pool    *pgxpool.Pool
	core    *sqlstore.Store
	options pgx.TxOptions
	closed  pgx.Tx
}

// Schema returns the statements that make sagajet's tables, for a migration tool. They may be run more than once.
func Schema() string { return sqlstore.Postgres().Schema }

// New returns a store that uses pool, which stays the caller's. It does not touch the database.
func New(pool *pgxpool.Pool, config Config) (*Store, error) {
	switch {
	case pool == nil:
		return nil, errors.New("pgxguard: the pool is nil")
	case config.Transactions < 0:
		return nil, errors.New("pgxguard: Transactions must be 0 (the default) or more")
	case config.Transactions == 0:
		config.Transactions = max(int(pool.Config().MaxConns)-1, 1)
	}
	core := sqlstore.New(sqlstore.Postgres(), conn{pool}, config.Transactions, config.CreateSchema)
	return &Store{pool: pool, core: core, options: pgx.TxOptions{IsoLevel: config.Isolation}, closed: closedTx()}, nil
}

// Prepare checks the tables, after making them if Config says so. A participant and a relay call it when they start.
func (s *Store) Prepare(ctx context.Context) error { return s.core.Prepare(ctx) }

// Load implements participant.Store.
func (s *Store) Load(ctx context.Context, key string) ([]byte, uint64, error) {
	return s.core.Load(ctx, key)
}

// Swap implements participant.Store.
func (s *Store) Swap(ctx context.Context, key string, value []byte, revision uint64, now time.Time) (uint64, error) {
	return s.core.Swap(ctx, key, value, revision, now)
}

// Prune implements participant.Pruner.
func (s *Store) Prune(ctx context.Context, prefix string, before time.Time) error {
	return s.core.Prune(ctx, prefix, before)
}

// AppendOutbox implements outbox.Table.
func (s *Store) AppendOutbox(ctx context.Context, tx pgx.Tx, row outbox.Row) error {
	statement, args := s.core.Append(row)
	_, err := tx.Exec(ctx, statement, args...)
	return err
}

// LeaseOutbox implements outbox.Table.
func (s *Store) LeaseOutbox(ctx context.Context, lease outbox.Lease) ([]outbox.Row, error) {
	return s.core.LeaseOutbox(ctx, lease)
}

// RemoveOutbox implements outbox.Table.
func (s *Store) RemoveOutbox(ctx context.Context, ids []int64) error {
	return s.core.RemoveOutbox(ctx, ids)
}

type conn struct{ pool *pgxpool.Pool }

func (c conn) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	tag, err := c.pool.Exec(ctx, statement, args...)
	return tag.RowsAffected(), err
}

func (c conn) Query(ctx context.Context, row func(scan func(...any) error) error, query string, args ...any) error {
	rows, err := c.pool.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}
