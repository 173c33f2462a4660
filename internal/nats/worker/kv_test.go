package worker_test

import (
	"testing"

	"github.com/sagajet/sagajet/internal/nats/worker"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant/storetest"
)

func TestTheKVStoreConforms(t *testing.T) {
	bus := natstest.Bus(t, natstest.Server(t).JetStream())
	kv, err := worker.OpenKV(natstest.Context(t), bus, "bank", worker.BucketSettings{})
	if err != nil {
		t.Fatal(err)
	}
	storetest.Run(t, kv)
}
