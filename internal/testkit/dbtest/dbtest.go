// Package dbtest gives each test an empty database of its own, on the servers that .ci/databases starts.
package dbtest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/internal/sql/dburl"
)

// The kinds of database.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
	SQLite   = "sqlite"
)

// Each runs a parallel subtest on each kind of database.
func Each(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range []string{Postgres, MySQL, SQLite} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// URL makes a database that is dropped with the test, and returns postgres://…, mysql://… or sqlite:PATH.
// Without a server it skips the test, or fails it under CI=true.
func URL(t testing.TB, kind string) string {
	t.Helper()
	if kind == SQLite {
		return "sqlite:" + filepath.Join(t.TempDir(), "test.db")
	}
	variable := "SAGAJET_TEST_" + strings.ToUpper(kind)
	server := os.Getenv(variable)
	if server == "" {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop(`%s is not set: eval "$(.ci/databases)" starts the servers`, variable)
	}
	admin, name := Open(t, server), "sagajet_"+strings.ToLower(rand.Text())
	admin.SetMaxIdleConns(0)
	u, _ := url.Parse(server) // Open has read it
	create, drop := "CREATE DATABASE "+name, "DROP DATABASE "+name
	if kind == MySQL {
		u.Path = "/" + name
	} else {
		// A schema is made in a fraction of a database's time.
		create, drop = "CREATE SCHEMA "+name, "DROP SCHEMA "+name+" CASCADE"
		query := u.Query()
		query.Set("search_path", name)
		u.RawQuery = query.Encode()
	}
	Exec(t, admin, create)
	t.Cleanup(func() { Exec(t, admin, drop) })
	return u.String()
}

// Open opens a URL's database until the test ends.
func Open(t testing.TB, address string) *sql.DB {
	t.Helper()
	db, err := Dial(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Dial is Open for a process that a test has started.
func Dial(address string) (*sql.DB, error) {
	const connections = 9
	db, _, err := dburl.Open(address, connections)
	return db, err
}

// Exec runs a statement that must succeed.
func Exec(t testing.TB, db *sql.DB, statement string, args ...any) {
	t.Helper()
	if _, err := db.Exec(statement, args...); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
