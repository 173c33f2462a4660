// Package sqlstore is what sqlguard and pgxguard share: the tables, the statements, and when to try again.
package sqlstore

import (
	_ "embed"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Dialect is one database's way of saying things.
type Dialect struct {
	// Schema makes the tables.
	Schema string
	// Create makes a record, and Replace changes one that has a given revision. Lock gives one a new revision.
	// They take the arguments that a [Write] gives.
	Create, Replace, Lock string

	load       string
	numbered   bool
	durability []durabilityRule
	// The rest are SQLSTATEs, or else parts of an error's text, since no driver is imported.
	contention, missing, duplicate []string
}

var (
	//go:embed postgres.sql
	postgresSchema string
	//go:embed mysql.sql
	mysqlSchema string
	//go:embed sqlite.sql
	sqliteSchema string
)

const orNothing = " ON CONFLICT DO NOTHING"

// Postgres returns PostgreSQL's dialect.
func Postgres() *Dialect {
	return complete(orNothing, Dialect{
		Schema: postgresSchema, durability: postgresDurability,
		numbered: true, contention: []string{"40001", "40P01"}, missing: []string{"42P01", "42703"},
	})
}

// MySQL returns the dialect of MySQL and MariaDB. A duplicate is told by its error, because IGNORE hides other faults
// too, and the row count of ON DUPLICATE KEY depends on the connection's settings.
func MySQL() *Dialect {
	return complete("", Dialect{
		Schema: mysqlSchema, durability: mysqlDurability,
		contention: []string{"Error 1213", "Error 1205", "Error 1020"},
		missing:    []string{"Error 1146", "Error 1054"}, duplicate: []string{"Error 1062"},
	})
}

// SQLite returns SQLite's dialect.
func SQLite() *Dialect {
	return complete(orNothing, Dialect{
		Schema: sqliteSchema, durability: sqliteDurability,
		contention: []string{"database is locked", "database table is locked"},
		missing:    []string{"no such table", "no such column"},
	})
}

func complete(onConflict string, d Dialect) *Dialect {
	d.load = d.Bind("SELECT record, revision FROM sagajet_guard WHERE id = ?")
	d.Create = d.Bind("INSERT INTO sagajet_guard (revision, written, record, id) VALUES (?, ?, ?, ?)" + onConflict)
	d.Replace = d.Bind("UPDATE sagajet_guard SET revision = ?, written = ?, record = ? WHERE id = ? AND revision = ?")
	d.Lock = d.Bind("UPDATE sagajet_guard SET revision = ? WHERE id = ? AND revision = ?")
	return &d
}

// Bind rewrites a statement's question marks as the database's placeholders.
func (d *Dialect) Bind(statement string) string {
	if !d.numbered {
		return statement
	}
	var bound strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			bound.WriteString("$" + strconv.Itoa(i))
		}
		bound.WriteString(part)
	}
	return bound.String()
}

// Contention reports whether err is a deadlock, a serialization failure or a busy database.
func (d *Dialect) Contention(err error) bool {
	return errors.Is(err, errLockLost) || d.matches(err, d.contention)
}

func (d *Dialect) matches(err error, signs []string) bool {
	if err == nil {
		return false
	}
	var coded interface{ SQLState() string }
	if d.numbered && errors.As(err, &coded) {
		return slices.Contains(signs, coded.SQLState())
	}
	text := err.Error()
	return slices.ContainsFunc(signs, func(sign string) bool {
		if d.numbered {
			sign = "SQLSTATE " + sign
		}
		return strings.Contains(text, sign)
	})
}

// placeholders returns "?, ?, …" for n values.
func placeholders(n int) string { return strings.Repeat(", ?", n)[2:] }
