package storetest_test

import (
	"testing"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/storetest"
)

func ExampleRun() {
	var store participant.Store // one of your own

	// The body of a test:
	_ = func(t *testing.T) { storetest.Run(t, store) }
}
