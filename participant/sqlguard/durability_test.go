package sqlguard_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

func TestDatabaseThatDoesNotSyncItsCommitsIsWarnedOf(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, url, statement, setting string, warned bool) {
		db := dbtest.Open(t, url)
		db.SetMaxOpenConns(1)
		_, err := db.Exec(statement)
		store, storeErr := sqlguard.New(db, sqlguard.Config{CreateSchema: true})
		log, fileErr := os.Create(filepath.Join(t.TempDir(), "log"))
		if err := errors.Join(err, storeErr, fileErr); err != nil {
			t.Fatal(err)
		}
		defer log.Close()
		js := natstest.Server(t).JetStream()
		natstest.Bus(t, js)
		p, err := participant.New(js, participant.Config{Service: "bank", Store: store, Logger: slog.New(slog.NewTextHandler(log, nil))},
			sqlguard.TxAction[int, int]{Name: "debit", Do: func(context.Context, *sql.Tx, participant.Call[int]) (int, error) { return 0, nil }})
		if err != nil {
			t.Fatal(err)
		}
		defer natstest.Run(t, p.Run)()
		<-p.Ready()
		if logged, _ := os.ReadFile(log.Name()); strings.Contains(string(logged), setting) != warned {
			t.Errorf("after %s it logged: %s", statement, logged)
		}
	}
	t.Run("sqlite", func(t *testing.T) {
		check(t, "sqlite:"+t.TempDir()+"/a.db", "PRAGMA synchronous=NORMAL", "synchronous is", true)
		check(t, "sqlite:"+t.TempDir()+"/b.db", "PRAGMA synchronous=FULL", "power cut", false)
	})
	t.Run("postgres", func(t *testing.T) {
		check(t, dbtest.URL(t, "postgres"), "SET synchronous_commit=off", "synchronous_commit", true)
		check(t, dbtest.URL(t, "postgres"), "SET synchronous_commit=on", "synchronous_commit", false)
	})
}
