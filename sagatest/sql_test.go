package sagatest_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/sqlguard"
	"github.com/sagajet/sagajet/sagatest"
)

func TestTransactionsAreSweptOnARealDatabase(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, kind string) {
		db := dbtest.Open(t, dbtest.URL(t, kind))
		ledger := dbtest.NewLedger(t, db)
		store, err := sqlguard.New(db, sqlguard.Config{CreateSchema: true})
		if err != nil {
			t.Fatal(err)
		}
		move := func(name string, amount, back int) sqlguard.TxAction[string, string] {
			return sqlguard.TxAction[string, string]{
				Name: name, UndoName: "un" + name,
				Do: func(ctx context.Context, tx *sql.Tx, call participant.Call[string]) (string, error) {
					return call.Input, ledger.Add(ctx, tx, call.Input, amount)
				},
				Undo: func(ctx context.Context, tx *sql.Tx, call participant.UndoCall[string, string]) (bool, error) {
					return true, ledger.Add(ctx, tx, call.Input, back)
				},
			}
		}
		accounts := 0
		withRefund := func(refund int) func() sagatest.Case {
			bank := &sagajet.Service{Name: "bank", Config: participant.Config{Store: store}}
			saga := sagajet.Define("fees", func(f *sagajet.Flow, account sagajet.Value[string]) sagajet.Value[string] {
				return sagajet.DoTx(f, bank, move("tax", -1, 1), sagajet.DoTx(f, bank, move("debit", -30, refund), account))
			})
			return func() sagatest.Case {
				accounts++
				account := fmt.Sprint("a", accounts)
				return sagatest.Case{Saga: saga, Input: account, Check: func(r *sagatest.Result) error {
					balance, err := ledger.Balance(t.Context(), account)
					if want := map[events.Status]int{events.Completed: -31}[r.Status]; err == nil && balance != want {
						return fmt.Errorf("the saga is %s, and the balance %d", r.Status, balance)
					}
					return err
				}}
			}
		}
		sagatest.Sweep(t, withRefund(30))
		wantFailure(t, func(t testing.TB) { sagatest.Sweep(t, withRefund(29)) }, "the saga is compensated, and the balance -1")
	})
}
