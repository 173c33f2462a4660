package sqlguard

import (
	"database/sql"
	"fmt"
	"reflect"
	"strings"

	"github.com/sagajet/sagajet/internal/sql/sqlstore"
)

// Dialect names a kind of database.
type Dialect string

// The dialects. MySQL is MariaDB's too.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
	SQLite   Dialect = "sqlite"
)

// Schema returns the statements that make sagajet's tables, for a migration tool. They may be run more than once.
func Schema(dialect Dialect) (string, error) {
	d, err := dialect.open()
	if err != nil {
		return "", err
	}
	return d.Schema, nil
}

func (d Dialect) open() (*sqlstore.Dialect, error) {
	switch d {
	case Postgres:
		return sqlstore.Postgres(), nil
	case MySQL:
		return sqlstore.MySQL(), nil
	case SQLite:
		return sqlstore.SQLite(), nil
	}
	return nil, fmt.Errorf("sqlguard: the dialect is %q, and must be postgres, mysql or sqlite", string(d))
}

// detect tells the dialect by the package that the driver comes from.
func detect(db *sql.DB) (Dialect, error) {
	driver := reflect.TypeOf(db.Driver())
	if driver.Kind() == reflect.Pointer {
		driver = driver.Elem()
	}
	switch path := driver.PkgPath(); {
	case strings.Contains(path, "/pgx"), strings.HasSuffix(path, "/pq"):
		return Postgres, nil
	case strings.Contains(path, "mysql"):
		return MySQL, nil
	case strings.Contains(path, "sqlite"):
		return SQLite, nil
	}
	return "", fmt.Errorf("sqlguard: the driver %s does not tell which database it is for: set Config.Dialect", driver)
}
