package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// cluster is a PostgreSQL server of the benchmark's own.
type cluster struct {
	Address string
	PID     int
}

func findPostgres() (dir string, _ error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", errors.New("PostgreSQL's initdb is not on the PATH")
}

func startPostgres(ctx context.Context, dir string) (_ cluster, stop func(), _ error) {
	bin, err := findPostgres()
	if err != nil {
		return cluster{}, nil, err
	}
	data := filepath.Join(dir, "postgres")
	owner, err := unprivilegedDir(data)
	if err != nil {
		return cluster{}, nil, err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", data}, args...)...)
		cmd.Dir, cmd.SysProcAttr = data, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	if out, err := command("initdb", "-U", "bench", "--auth=trust", "--no-sync", "--locale=C", "-E", "UTF8").CombinedOutput(); err != nil {
		return cluster{}, nil, fmt.Errorf("initdb: %w: %s", err, out)
	}
	port, err := freePort()
	if err != nil {
		return cluster{}, nil, err
	}
	server, err := startProcess(command("postgres", "-h", loopback, "-p", strconv.Itoa(port), "-k", "", "-N", "300",
		"--shared_buffers=512MB", "--max_wal_size=8GB", "--checkpoint_timeout=1h", "--jit=off"), filepath.Join(dir, "postgres.log"))
	if err != nil {
		return cluster{}, nil, err
	}
	stop = func() { server.stop(syscall.SIGQUIT) }
	c := cluster{address(port), server.pid()}
	if err := server.await(ctx, func() error { return c.exec(ctx, "SELECT 1") }); err != nil {
		stop()
		return cluster{}, nil, err
	}
	return c, stop, nil
}

// unprivilegedDir makes a directory and returns the user to run in it, since PostgreSQL refuses root.
func unprivilegedDir(dir string) (*syscall.Credential, error) {
	if err := os.Mkdir(dir, 0o700); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(os.Chown(dir, uid, gid), os.Chmod(filepath.Dir(dir), 0o711))
}

func (c cluster) url(database string) string {
	return "postgres://bench@" + c.Address + "/" + database + "?sslmode=disable"
}

func (c cluster) exec(ctx context.Context, statements ...string) error {
	conn, err := pgx.Connect(ctx, c.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx) //nolint:errcheck // its work is done
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// freshDatabase replaces the last engine's database, and returns its URL.
func (c cluster) freshDatabase(ctx context.Context, synced bool) (string, error) {
	return c.url("bench"), c.exec(ctx, "DROP DATABASE IF EXISTS bench WITH (FORCE)", "CREATE DATABASE bench",
		"ALTER DATABASE bench SET synchronous_commit = "+strconv.FormatBool(synced))
}
