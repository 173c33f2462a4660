package dbtest

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
)

// Ledger is a table of entries, as a test's business data. Accounts must be plain text, with no quote.
type Ledger struct{ DB *sql.DB }

// NewLedger makes the table.
func NewLedger(t testing.TB, db *sql.DB) Ledger {
	t.Helper()
	Exec(t, db, "CREATE TABLE ledger (account VARCHAR(300) NOT NULL, amount INTEGER NOT NULL)")
	return Ledger{db}
}

// Entry returns the statement that adds an entry. It has no placeholders, so that it reads alike on every database.
func Entry(account string, amount int) string {
	return fmt.Sprintf("INSERT INTO ledger VALUES ('%s', %d)", account, amount)
}

// Add adds an entry.
func (Ledger) Add(ctx context.Context, tx *sql.Tx, account string, amount int) error {
	_, err := tx.ExecContext(ctx, Entry(account, amount))
	return err
}

// Balance sums an account's entries.
func (l Ledger) Balance(ctx context.Context, account string) (sum int, err error) {
	err = l.DB.QueryRowContext(ctx, "SELECT COALESCE(SUM(amount), 0) FROM ledger WHERE account = '"+account+"'").Scan(&sum)
	return sum, err
}
