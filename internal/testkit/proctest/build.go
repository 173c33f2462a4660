// Package proctest builds the project's programs for tests, and runs them as processes that end with the test.
package proctest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// OtherServer is the variable that names another nats-server to test with, such as an older one.
const OtherServer = "SAGAJET_TEST_NATS_SERVER"

var packages = map[string]string{
	"coordinator": "github.com/sagajet/sagajet/cmd/coordinator",
	"sim-bank":    "github.com/sagajet/sagajet/cmd/sim-bank",
	"nats-server": "github.com/nats-io/nats-server/v2",
}

var (
	binDir string
	builds sync.Map
	ports  sync.Map
)

// Main is the TestMain of a package that uses Program. Such packages run one at a time.
func Main(m *testing.M) {
	defer takeTurn()()
	var err error
	if binDir, err = os.MkdirTemp("", "sagajet-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// Program returns the path of coordinator, sim-bank or nats-server, which it builds once. A path stays as it is.
func Program(t testing.TB, name string) string {
	t.Helper()
	if other := os.Getenv(OtherServer); other != "" && name == "nats-server" {
		return other
	}
	if filepath.IsAbs(name) {
		return name
	}
	path := filepath.Join(binDir, name)
	build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, packages[name]).CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
		return nil
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return path
}

// Address returns a free address on loopback. Its port is below those that the system gives to outgoing connections,
// so that a process can be restarted on it.
func Address(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 15000+rand.IntN(17000))
		if _, taken := ports.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

// takeTurn waits until no other package runs clusters of processes. Two at once starve each other on a small machine.
func takeTurn() (release func()) {
	const inherited = "PROCTEST_HAS_TURN" // a test binary that a test starts shares its turn
	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprint("sagajet-tests-", os.Getuid(), ".lock")))
	if os.Getenv(inherited) == "" {
		if err := errors.Join(lock.Lock(), os.Setenv(inherited, "1")); err != nil {
			panic(err)
		}
	}
	return func() { _ = lock.Unlock() } // the process is about to end
}
