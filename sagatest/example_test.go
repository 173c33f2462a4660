package sagatest_test

import (
	"fmt"
	"testing"

	"github.com/sagajet/sagajet/sagatest"
)

// The charge fails, its blind refund finds nothing, and then it lands after all.
func ExampleRun() {
	t := new(testing.T) // your test's own
	r := sagatest.Run(t, purchase(soundRefund), sagatest.LandsLate("charge"))
	fmt.Println(r.Status, r.Owed, r.Step("charge").Status)
	// Output: compensated [] compensated
}

func ExampleSweep() {
	t := new(testing.T) // your test's own
	runs := sagatest.Sweep(t, func() sagatest.Case { return purchase(soundRefund) })
	fmt.Println(runs, "runs kept the invariant")
	// Output: 39 runs kept the invariant
}
