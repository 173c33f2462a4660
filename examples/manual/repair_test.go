package manual

import (
	"testing"

	"github.com/sagajet/sagajet/replay"
	"github.com/sagajet/sagajet/saga"
)

func TestOrder4711StillEndsTheSameWay(t *testing.T) {
	history, err := replay.LoadFile("testdata/order-4711.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	definitions, err := saga.ParseFile("testdata/order.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if err := history.Compare(definitions[0]); err != nil {
		t.Error(err)
	}
}
