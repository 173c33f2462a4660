// Package storetest is the conformance suite of guard stores. It tries the store's own methods, and then runs the
// guard on it through every row of the guard's table, races included. It needs no NATS server.
package storetest

import (
	"context"
	"testing"

	"github.com/sagajet/sagajet/participant"
)

// Run holds a store to what participant.Action needs. It uses keys of its own, so the store need not be empty.
func Run(t *testing.T, store participant.Store) {
	run(t, claiming(store))
}

// Ledger is business data in a store's database, through which the suite sees what was committed.
type Ledger[Tx any] interface {
	// Add adds an amount to an account in a transaction. An account is up to 300 bytes of ASCII, and starts at zero.
	Add(ctx context.Context, tx Tx, account string, amount int) error
	// Balance returns an account's committed sum.
	Balance(ctx context.Context, account string) (int, error)
}

// RunTx is [Run], and also holds the store to what participant.TxAction needs.
func RunTx[Tx any](t *testing.T, store participant.TxStore[Tx], ledger Ledger[Tx]) {
	t.Run("claiming", func(t *testing.T) { Run(t, store) })
	t.Run("transactional", func(t *testing.T) { run(t, transactional(store, ledger)) })
}

func run(t *testing.T, s suite) {
	if preparer, ok := s.store.(participant.Preparer); ok {
		if err := preparer.Prepare(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range s.cases {
		t.Run(c.name, func(t *testing.T) {
			if err := s.try(t.Context(), c); err != nil {
				t.Error(err)
			}
		})
	}
}
