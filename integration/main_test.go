package integration

import (
	"flag"
	"testing"

	"github.com/sagajet/sagajet/internal/proctest"
)

var chaosFor = flag.Duration("chaos", 0, "how long the chaos test goes on; with this set, the failover test's freeze lasts 30 seconds too")

func TestMain(m *testing.M) { proctest.Main(m) }
