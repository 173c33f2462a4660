package storetest

import (
	"context"
	"slices"
	"sync"

	"github.com/sagajet/sagajet/participant"
)

type testCase struct {
	name string
	run  func(*trial)
}

// suite is the cases for one kind of action on one store.
type suite struct {
	store participant.Store
	cases []testCase
	// action makes the trial's handlers, whose effects balance reads.
	action  func(*trial) participant.Handler
	balance func(ctx context.Context, account string) (int, error)
}

// add changes the account of the step that a handler was called for.
type add func(amount int) error

type (
	doCall   = participant.Call[int]
	undoCall = participant.UndoCall[int, string]
)

// claiming has its effects in memory, where no rollback reaches them.
func claiming(store participant.Store) suite {
	var mu sync.Mutex
	balances := map[string]int{}
	to := func(account string) add {
		return func(amount int) error {
			mu.Lock()
			defer mu.Unlock()
			balances[account] += amount
			return nil
		}
	}
	return suite{
		store: store, cases: slices.Concat(storeCases(store), tableCases(), memoryCases(), claimCases()),
		action: func(t *trial) participant.Handler {
			return participant.Action[int, string]{
				Name: "debit", UndoName: "refund", Aliases: []string{"charge"}, UndoAliases: []string{"give_back"},
				Do:   func(ctx context.Context, c doCall) (string, error) { return t.do(ctx, c, to(t.account(c.SagaID))) },
				Undo: func(_ context.Context, c undoCall) (bool, error) { return t.undo(c, to(t.account(c.SagaID))) },
			}
		},
		balance: func(_ context.Context, account string) (int, error) {
			mu.Lock()
			defer mu.Unlock()
			return balances[account], nil
		},
	}
}

func transactional[Tx any](store participant.TxStore[Tx], ledger Ledger[Tx]) suite {
	return suite{
		store: store, cases: slices.Concat(tableCases(), memoryCases(), transactionCases()), balance: ledger.Balance,
		action: func(t *trial) participant.Handler {
			to := func(ctx context.Context, tx Tx, saga string) add {
				return func(amount int) error { return ledger.Add(ctx, tx, t.account(saga), amount) }
			}
			return participant.TxAction[Tx, int, string]{
				Name: "debit", UndoName: "refund", Aliases: []string{"charge"}, UndoAliases: []string{"give_back"},
				Do:   func(ctx context.Context, tx Tx, c doCall) (string, error) { return t.do(ctx, c, to(ctx, tx, c.SagaID)) },
				Undo: func(ctx context.Context, tx Tx, c undoCall) (bool, error) { return t.undo(c, to(ctx, tx, c.SagaID)) },
			}
		},
	}
}
