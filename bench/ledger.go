package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// accountsPerStep is large enough that sagas in flight do not share a row.
	accountsPerStep = 10_000
	poolSize        = 32

	updateRow  = `UPDATE accounts SET balance = balance + 1 WHERE id = $1`
	restoreRow = `UPDATE accounts SET balance = balance - 1 WHERE id = $1`
	// updateRowOnce is the cheapest protection against a repeat: the key and the update in one statement.
	updateRowOnce = `WITH fresh AS (INSERT INTO applied VALUES ($2, $3) ON CONFLICT DO NOTHING RETURNING 1) ` +
		updateRow + ` AND EXISTS (SELECT FROM fresh)`
)

// ledger is the table that the postgres workload updates.
type ledger struct {
	pool  *pgxpool.Pool
	taken [stepCount]int64
}

func openLedger(ctx context.Context, url string) (*ledger, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d", url, poolSize))
	if err != nil {
		return nil, err
	}
	_, err = pool.Exec(ctx, fmt.Sprintf(`
		CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL) WITH (fillfactor = 70);
		CREATE TABLE applied (saga text COLLATE "C", step int, PRIMARY KEY (saga, step));
		INSERT INTO accounts SELECT id, 0 FROM generate_series(0, %d) id;
		ANALYZE accounts`, stepCount*accountsPerStep-1))
	return &ledger{pool: pool}, err
}

func account(o order, step int) int { return int(o.Number%accountsPerStep)*stepCount + step }

func (l *ledger) updateOnce(ctx context.Context, o order, step int) error {
	_, err := l.pool.Exec(ctx, updateRowOnce, account(o, step), o.id(), step)
	return err
}

// take reads how many updates each step has committed since the last call.
func (l *ledger) take(ctx context.Context, ran []int64) error {
	for step := range ran {
		var sum int64
		if err := l.pool.QueryRow(ctx, `SELECT sum(balance) FROM accounts WHERE id % $1 = $2`, stepCount, step).Scan(&sum); err != nil {
			return err
		}
		ran[step], l.taken[step] = sum-l.taken[step], sum
	}
	return nil
}
