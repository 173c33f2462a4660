package pgxguard_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/pgxguard"
	"github.com/sagajet/sagajet/participant/storetest"
)

type ledger struct{ dbtest.Ledger }

func (ledger) Add(ctx context.Context, tx pgx.Tx, account string, amount int) error {
	_, err := tx.Exec(ctx, dbtest.Entry(account, amount))
	return err
}

func open(t testing.TB, config pgxguard.Config) (*pgxguard.Store, ledger) {
	t.Helper()
	url := dbtest.URL(t, dbtest.Postgres)
	pool, err := pgxpool.New(t.Context(), url+"&pool_max_conns=9")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	store, err := pgxguard.New(pool, config)
	if err != nil {
		t.Fatal(err)
	}
	return store, ledger{dbtest.NewLedger(t, dbtest.Open(t, url))}
}

func TestConformance(t *testing.T) {
	for _, isolation := range []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.Serializable} {
		t.Run(string(isolation), func(t *testing.T) {
			t.Parallel()
			store, ledger := open(t, pgxguard.Config{CreateSchema: true, Isolation: isolation})
			storetest.RunTx(t, store, ledger)
		})
	}
}

func TestTheSchemaIsNeededAndThePrintedOneDoes(t *testing.T) {
	store, ledger := open(t, pgxguard.Config{})
	if err := store.Prepare(t.Context()); !errors.Is(err, participant.ErrSchema) {
		t.Errorf("with no tables, got %v", err)
	}
	dbtest.Exec(t, ledger.DB, pgxguard.Schema())
	if err := store.Prepare(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAHandlerCannotEndOrKeepItsTransactionButMayNestOne(t *testing.T) {
	var kept pgx.Tx
	ctx := t.Context()
	store, ledger := open(t, pgxguard.Config{CreateSchema: true})
	err := store.Prepare(ctx)
	if err == nil {
		_, err = store.Transact(ctx, "k", 0, time.Now(), func(tx pgx.Tx) ([]byte, error) {
			if kept = tx; tx.Commit(ctx) == nil || tx.Rollback(ctx) == nil {
				t.Error("the handler could end the transaction")
			}
			_ = pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error {
				return errors.Join(ledger.Add(ctx, nested, "a", 100), errors.New("undone"))
			})
			return []byte("done"), ledger.Add(ctx, tx, "a", 1)
		})
	}
	if balance, _ := ledger.Balance(ctx, "a"); err != nil || balance != 1 {
		t.Errorf("the balance is %d (%v), want 1", balance, err)
	}
	if err := ledger.Add(ctx, kept, "a", 1); !errors.Is(err, pgx.ErrTxClosed) {
		t.Errorf("using it afterwards gave %v", err)
	}
}

func TestACommitThatFailsStoresNothing(t *testing.T) {
	ctx := t.Context()
	store, ledger := open(t, pgxguard.Config{CreateSchema: true})
	dbtest.Exec(t, ledger.DB, "CREATE TABLE once (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	if err := store.Prepare(ctx); err != nil {
		t.Fatal(err)
	}
	for _, swallowed := range []string{"INSERT INTO once VALUES (1), (1)", "SELECT 1/0"} {
		_, err := store.Transact(ctx, "k", 0, time.Now(), func(tx pgx.Tx) ([]byte, error) {
			err := ledger.Add(ctx, tx, "a", 1)
			_, _ = tx.Exec(ctx, swallowed)
			return []byte("done"), err
		})
		_, revision, _ := store.Load(ctx, "k")
		if balance, _ := ledger.Balance(ctx, "a"); err == nil || revision != 0 || balance != 0 {
			t.Errorf("%s gave %v, revision %d and balance %d", swallowed, err, revision, balance)
		}
	}
}

func TestALostConnectionIsTheDatabasesFaultNotTheHandlers(t *testing.T) {
	ctx := t.Context()
	store, _ := open(t, pgxguard.Config{CreateSchema: true})
	err := store.Prepare(ctx)
	if err == nil {
		_, err = store.Transact(ctx, "k", 0, time.Now(), func(tx pgx.Tx) ([]byte, error) {
			_, err := tx.Exec(ctx, "SELECT pg_terminate_backend(pg_backend_pid())")
			return nil, err
		})
	}
	if err == nil || !strings.HasPrefix(err.Error(), "the connection was lost") {
		t.Errorf("got %v", err)
	}
}
