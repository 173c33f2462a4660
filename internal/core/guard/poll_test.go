package guard

import (
	"testing"
	"time"
)

func TestPollsThatNameNoDelayBeginQuickAndAreFewInADay(t *testing.T) {
	polls := 0
	for waited := time.Duration(0); waited < 24*time.Hour; polls++ {
		waited += pollDelay(polls)
	}
	if pollDelay(0) != time.Second || pollDelay(2) != time.Second || polls > 310 || pollDelay(1_000_000) != 5*time.Minute {
		t.Errorf("the first delay is %s, the longest %s, and a day takes %d polls", pollDelay(0), pollDelay(1_000_000), polls)
	}
}
