// Package bank is a simulation of two banks that move money by sagas, with real faults, and the audit of their ledgers.
package bank

import (
	"context"
	"fmt"
	"time"
)

// The banks, which are also the services' names.
const (
	North = "north"
	South = "south"
)

const (
	accountsPerBank = 200
	openingBalance  = 100_000_000
	// closedAccount, at bank south, takes no credit.
	closedAccount = "closed"
)

func accountName(i int) string { return fmt.Sprintf("acct-%03d", i) }

// Kind is the kind of an Entry.
type Kind string

// The kinds of entry. Only the first four move money.
const (
	Charge   Kind = "charge"
	Refund   Kind = "refund"
	Credit   Kind = "credit"
	Reversal Kind = "reversal"
	// A provider remembers a decline, and a refund that found nothing, under their keys.
	Declined     Kind = "declined"
	NothingFound Kind = "nothing_found"
	// TurnedAway is the bank's own note that a late command met a tombstone.
	TurnedAway Kind = "turned_away"
)

// Entry is one line of a bank's ledger. Its key is unique in that bank.
type Entry struct {
	Bank, Key, Transfer, Account string
	Kind                         Kind
	Amount                       int64
	At                           time.Time
}

// Page is a transaction on a ledger.
type Page interface {
	// Lock returns an account's balance, and keeps others off the account until the transaction ends.
	Lock(ctx context.Context, bank, account string) (balance int64, exists bool, err error)
	// Find returns the entry with a key, or nil.
	Find(ctx context.Context, bank, key string) (*Entry, error)
	// Post adds an entry, and its amount to the account's balance.
	Post(ctx context.Context, e Entry) error
}

// Ledger holds both banks' books.
type Ledger interface {
	Transact(ctx context.Context, work func(Page) error) error
	// Money returns the sum of all balances.
	Money(ctx context.Context) (int64, error)
	// Entries returns those of the transfers whose ids have a prefix.
	Entries(ctx context.Context, prefix string) ([]Entry, error)
}
