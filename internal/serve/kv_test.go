package serve_test

import (
	"testing"

	"github.com/sagajet/sagajet/internal/natstest"
	"github.com/sagajet/sagajet/internal/serve"
	"github.com/sagajet/sagajet/participant/storetest"
)

func TestTheKVStoreConforms(t *testing.T) {
	bus := natstest.Bus(t, natstest.Server(t).JetStream())
	kv, err := serve.OpenKV(natstest.Context(t), bus, "bank", serve.BucketSettings{})
	if err != nil {
		t.Fatal(err)
	}
	storetest.Run(t, kv)
}
