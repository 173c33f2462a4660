package bank

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sagajet/sagajet/internal/sql/dburl"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

// SQLLedger keeps the ledgers, and the banks' guards, in a database.
type SQLLedger struct {
	db    *sql.DB
	kind  string
	guard *sqlguard.Store
	// turns keeps the provider's transactions from taking the whole pool.
	turns chan struct{}
}

// OpenSQLLedger opens a database, and makes the tables and accounts that are missing.
func OpenSQLLedger(ctx context.Context, address string) (*SQLLedger, error) {
	const connections, providerTransactions = 20, 8
	db, kind, err := dburl.Open(address, connections)
	if err != nil {
		return nil, err
	}
	l := &SQLLedger{db: db, kind: kind, turns: make(chan struct{}, providerTransactions)}
	if kind == "sqlite" {
		l.turns = make(chan struct{}, 1)
	}
	if l.guard, err = sqlguard.New(db, sqlguard.Config{CreateSchema: true, Transactions: connections - providerTransactions}); err == nil {
		err = l.prepare(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("preparing the %s database: %w", kind, err), db.Close())
	}
	return l, nil
}

// Close closes the database.
func (l *SQLLedger) Close() error { return l.db.Close() }

func (l *SQLLedger) prepare(ctx context.Context) error {
	text, unlessThere := "VARCHAR(300)", "ON CONFLICT DO NOTHING"
	if l.kind == "mysql" {
		text, unlessThere = "VARBINARY(300)", "ON DUPLICATE KEY UPDATE balance = balance"
	}
	var accounts []string
	for i := range accountsPerBank {
		for _, bank := range []string{North, South} {
			accounts = append(accounts, fmt.Sprintf("('%s', '%s', %d)", bank, accountName(i), openingBalance))
		}
	}
	for _, statement := range []string{
		"CREATE TABLE IF NOT EXISTS bank_accounts (bank TEXT_ NOT NULL, account TEXT_ NOT NULL, balance BIGINT NOT NULL, PRIMARY KEY (bank, account))",
		`CREATE TABLE IF NOT EXISTS bank_entries (bank TEXT_ NOT NULL, entry_key TEXT_ NOT NULL, transfer TEXT_ NOT NULL, account TEXT_ NOT NULL,
			kind TEXT_ NOT NULL, amount BIGINT NOT NULL, at_ms BIGINT NOT NULL, PRIMARY KEY (bank, entry_key))`,
		"INSERT INTO bank_accounts VALUES " + strings.Join(accounts, ", ") + " " + unlessThere,
	} {
		if _, err := l.db.ExecContext(ctx, strings.ReplaceAll(statement, "TEXT_", text)); err != nil {
			return err
		}
	}
	return l.guard.Prepare(ctx)
}

// bind writes a statement's placeholders as the database wants them.
func (l *SQLLedger) bind(statement string) string {
	for n := 1; l.kind == "postgres" && strings.Contains(statement, "?"); n++ {
		statement = strings.Replace(statement, "?", "$"+strconv.Itoa(n), 1)
	}
	return statement
}

// Transact implements Ledger.
func (l *SQLLedger) Transact(ctx context.Context, work func(Page) error) error {
	l.turns <- struct{}{}
	defer func() { <-l.turns }()
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, as it should
	if err := work(sqlPage{l, tx}); err != nil {
		return err
	}
	return tx.Commit()
}

// Money implements Ledger.
func (l *SQLLedger) Money(ctx context.Context) (sum int64, err error) {
	err = l.db.QueryRowContext(ctx, "SELECT SUM(balance) FROM bank_accounts").Scan(&sum)
	return sum, err
}

const selectEntries = "SELECT bank, entry_key, transfer, account, kind, amount, at_ms FROM bank_entries WHERE "

func scanEntry(row interface{ Scan(...any) error }) (e Entry, err error) {
	var at int64
	err = row.Scan(&e.Bank, &e.Key, &e.Transfer, &e.Account, &e.Kind, &e.Amount, &at)
	e.At = time.UnixMilli(at)
	return e, err
}

// Entries implements Ledger.
func (l *SQLLedger) Entries(ctx context.Context, prefix string) (found []Entry, _ error) {
	rows, err := l.db.QueryContext(ctx, l.bind(selectEntries+"SUBSTR(transfer, 1, ?) = ?"), len(prefix), prefix)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		e, err := scanEntry(rows)
		if err != nil {
			return nil, err
		}
		found = append(found, e)
	}
	return found, rows.Err()
}

type sqlPage struct {
	*SQLLedger
	tx *sql.Tx
}

// Lock writes before it reads, which takes the lock on all three databases.
func (p sqlPage) Lock(ctx context.Context, bank, account string) (balance int64, exists bool, err error) {
	if err := p.add(ctx, bank, account, 0); err != nil {
		return 0, false, err
	}
	err = p.tx.QueryRowContext(ctx, p.bind("SELECT balance FROM bank_accounts WHERE bank = ? AND account = ?"), bank, account).Scan(&balance)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, false, nil
	}
	return balance, err == nil, err
}

func (p sqlPage) add(ctx context.Context, bank, account string, amount int64) error {
	_, err := p.tx.ExecContext(ctx, p.bind("UPDATE bank_accounts SET balance = balance + ? WHERE bank = ? AND account = ?"), amount, bank, account)
	return err
}

func (p sqlPage) Find(ctx context.Context, bank, key string) (*Entry, error) {
	e, err := scanEntry(p.tx.QueryRowContext(ctx, p.bind(selectEntries+"bank = ? AND entry_key = ?"), bank, key))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &e, err
}

func (p sqlPage) Post(ctx context.Context, e Entry) error {
	_, err := p.tx.ExecContext(ctx, p.bind("INSERT INTO bank_entries VALUES (?, ?, ?, ?, ?, ?, ?)"),
		e.Bank, e.Key, e.Transfer, e.Account, string(e.Kind), e.Amount, time.Now().UnixMilli())
	if err != nil || e.Amount == 0 {
		return err
	}
	return p.add(ctx, e.Bank, e.Account, e.Amount)
}
