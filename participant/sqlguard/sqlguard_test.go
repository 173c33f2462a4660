package sqlguard_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/sqlguard"
	"github.com/sagajet/sagajet/participant/storetest"
)

func newStore(t testing.TB, db *sql.DB, config sqlguard.Config) *sqlguard.Store {
	t.Helper()
	store, err := sqlguard.New(db, config)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func prepared(t testing.TB, kind string, isolation sql.IsolationLevel) (*sqlguard.Store, dbtest.Ledger) {
	t.Helper()
	db := dbtest.Open(t, dbtest.URL(t, kind))
	store := newStore(t, db, sqlguard.Config{CreateSchema: true, Isolation: isolation})
	if err := store.Prepare(t.Context()); err != nil {
		t.Fatal(err)
	}
	return store, dbtest.NewLedger(t, db)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, kind string) {
		store, ledger := prepared(t, kind, sql.LevelDefault)
		storetest.RunTx(t, store, ledger)
	})
}

func TestConformanceWhenSerializable(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, kind string) {
		store, ledger := prepared(t, kind, sql.LevelSerializable)
		storetest.RunTx(t, store, ledger)
	})
}

func TestMissingOrNewerTablesAreRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, kind string) {
		db := dbtest.Open(t, dbtest.URL(t, kind))
		refused := func(config sqlguard.Config, remedy string) {
			t.Helper()
			if err := newStore(t, db, config).Prepare(t.Context()); !errors.Is(err, participant.ErrSchema) || !strings.Contains(err.Error(), remedy) {
				t.Errorf("got %v, want %q", err, remedy)
			}
		}
		refused(sqlguard.Config{}, "set CreateSchema")

		schema, err := sqlguard.Schema(sqlguard.Dialect(kind))
		if err != nil {
			t.Fatal(err)
		}
		for statement := range strings.SplitSeq(strings.TrimSpace(schema+schema), ";\n") {
			dbtest.Exec(t, db, statement)
		}
		if err := newStore(t, db, sqlguard.Config{}).Prepare(t.Context()); err != nil {
			t.Errorf("the printed schema does not do: %v", err)
		}

		dbtest.Exec(t, db, "DROP TABLE sagajet_guard")
		refused(sqlguard.Config{}, "sagajet_guard")
		dbtest.Exec(t, db, "INSERT INTO sagajet_schema VALUES (2)")
		refused(sqlguard.Config{CreateSchema: true}, "version 2, and this build knows up to 1: upgrade sagajet")
	})
}

func TestInstancesMayCreateTheSchemaTogether(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, kind string) {
		db := dbtest.Open(t, dbtest.URL(t, kind))
		var all sync.WaitGroup
		for range 4 {
			store := newStore(t, db, sqlguard.Config{CreateSchema: true})
			all.Go(func() {
				if err := store.Prepare(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	})
}

func TestADeadlockIsRetried(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{dbtest.Postgres, dbtest.MySQL} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			store, ledger := prepared(t, kind, sql.LevelDefault)
			dbtest.Exec(t, ledger.DB, "CREATE TABLE pair (id INTEGER PRIMARY KEY, n INTEGER)")
			dbtest.Exec(t, ledger.DB, "INSERT INTO pair VALUES (0, 0), (1, 0)")
			var holding, all sync.WaitGroup
			var runs atomic.Int32
			holding.Add(2)
			for i := range 2 {
				meet := sync.OnceFunc(func() {
					holding.Done()
					holding.Wait()
				})
				all.Go(func() {
					_, err := store.Transact(t.Context(), fmt.Sprint("k", i), 0, time.Now(), func(tx *sql.Tx) ([]byte, error) {
						runs.Add(1)
						for _, id := range []int{i, 1 - i} {
							_, err := tx.Exec(fmt.Sprint("UPDATE pair SET n = n + 1 WHERE id = ", id))
							if meet(); err != nil {
								return nil, fmt.Errorf("a handler's own words: %s", err.Error())
							}
						}
						return []byte("done"), nil
					})
					if err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			var sum int
			if err := ledger.DB.QueryRow("SELECT SUM(n) FROM pair").Scan(&sum); err != nil || sum != 4 || runs.Load() < 3 {
				t.Errorf("%d runs made %d changes (%v), want a repeated run and 4 changes", runs.Load(), sum, err)
			}
		})
	}
}

func TestAHandlerThatEndsItsTransactionHasItsEffectAtMostOnce(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, kind string) {
		store, ledger := prepared(t, kind, sql.LevelDefault)
		for key, end := range map[string]func(*sql.Tx) error{"commit": (*sql.Tx).Commit, "rollback": (*sql.Tx).Rollback} {
			_, err := store.Transact(t.Context(), key, 0, time.Now(), func(tx *sql.Tx) ([]byte, error) {
				return []byte("done"), errors.Join(ledger.Add(t.Context(), tx, key, 1), end(tx))
			})
			value, _, _ := store.Load(t.Context(), key)
			balance, _ := ledger.Balance(t.Context(), key)
			want := map[string]string{
				"commit":   `"done" 1 <nil>`,
				"rollback": `"" 0 the handler ended its transaction, which is the guard's to commit or roll back`,
			}[key]
			if got := fmt.Sprintf("%q %d %v", value, balance, err); got != want {
				t.Errorf("%s: got %s, want %s", key, got, want)
			}
		}
	})
}

func TestPruningGoesOnPastOneBatch(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, kind string) {
		store, ledger := prepared(t, kind, sql.LevelDefault)
		rows := []string{"('a.new', 1, 5000, 'x')"}
		for i := range 1200 {
			rows = append(rows, fmt.Sprintf("('a.%d', 1, 1000, 'x')", i))
		}
		dbtest.Exec(t, ledger.DB, "INSERT INTO sagajet_guard VALUES "+strings.Join(rows, ", "))
		var left int
		err := errors.Join(store.Prune(t.Context(), "a.", time.UnixMilli(2000)), ledger.DB.QueryRow("SELECT COUNT(*) FROM sagajet_guard").Scan(&left))
		if err != nil || left != 1 {
			t.Errorf("%d records are left (%v), want 1", left, err)
		}
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	db := dbtest.Open(t, dbtest.URL(t, dbtest.SQLite))
	for want, config := range map[string]sqlguard.Config{
		"must be postgres, mysql or sqlite": {Dialect: "oracle"},
		"Transactions must be 0":            {Transactions: -1},
	} {
		if _, err := sqlguard.New(db, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := newStore(t, db, sqlguard.Config{}).Swap(t.Context(), strings.Repeat("k", participant.MaxKeyBytes+1), nil, 0, time.Now())
	if err == nil || !strings.Contains(err.Error(), "may have 300") {
		t.Errorf("a long key gave %v", err)
	}
}
