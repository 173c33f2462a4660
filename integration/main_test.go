package integration

import (
	"flag"
	"runtime"
	"strconv"
	"testing"

	"github.com/sagajet/sagajet/internal/testkit/proctest"
)

var chaosFor = flag.Duration("chaos", 0, "how long the chaos test goes on; with this set, the failover test's freeze lasts 30 seconds too")

func TestMain(m *testing.M) {
	// Most of these tests wait for timeouts and leases, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	proctest.Main(m)
}
