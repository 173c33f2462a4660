// Package dburl opens a database from postgres://…, mysql://… or sqlite:PATH. It links all three drivers.
package dburl

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "modernc.org/sqlite"             // the driver "sqlite"
)

// Open returns a pool of so many connections, and its kind: "postgres", "mysql" or "sqlite". It does not connect.
func Open(address string, connections int) (db *sql.DB, kind string, err error) {
	kind, driver, source, err := parse(address)
	if err != nil {
		return nil, "", err
	}
	if db, err = sql.Open(driver, source); err != nil {
		return nil, "", fmt.Errorf("opening the %s database: %w", kind, err)
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, kind, nil
}

// parse keeps the address out of its errors, since it may hold a password.
func parse(address string) (kind, driver, source string, err error) {
	if path, ok := strings.CutPrefix(address, "sqlite:"); ok && path != "" {
		file := url.URL{Path: strings.TrimPrefix(path, "//")}
		const settings = "?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
		return "sqlite", "sqlite", "file:" + file.EscapedPath() + settings, nil
	}
	u, err := url.Parse(address)
	switch {
	case err != nil:
	case u.Scheme == "postgres" || u.Scheme == "postgresql":
		return "postgres", "pgx", address, nil
	case u.Scheme == "mysql":
		config, err := mysql.ParseDSN("/?" + u.RawQuery)
		if err != nil {
			return "", "", "", fmt.Errorf("the database's parameters: %w", err)
		}
		config.User, config.Net, config.Addr, config.DBName = u.User.Username(), "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
		config.Passwd, _ = u.User.Password()
		config.InterpolateParams, config.ClientFoundRows = true, true
		return "mysql", "mysql", config.FormatDSN(), nil
	}
	return "", "", "", errors.New("a database's address is postgres://…, mysql://… or sqlite:PATH")
}
