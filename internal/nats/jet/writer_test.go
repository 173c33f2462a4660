package jet_test

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

func TestGroupedWritesEachGetTheirOwnAnswer(t *testing.T) {
	const keys = 500
	ctx, bus := natstest.Context(t), natstest.Bus(t, natstest.Server(t).JetStream())
	bus.Layout.GroupCommits = true
	state, err := bus.OpenBucket(ctx, jet.StateBucket(""))
	if err != nil {
		t.Fatal(err)
	}
	// In the second round every tenth key exists, which fails the batch that holds it, and one key is written twice.
	for round := range 2 {
		var answered sync.WaitGroup
		revisions, errs := make([]uint64, keys+1), make([]error, keys+1)
		key := func(i int) string {
			if i %= keys; i%10 == 5 {
				return "shared." + strconv.Itoa(i)
			}
			return strconv.Itoa(round) + "." + strconv.Itoa(i)
		}
		for i := range keys + round {
			answered.Add(1)
			state.SendSwap(key(i), []byte(strconv.Itoa(i)), 0, func(revision uint64, err error) {
				revisions[i], errs[i] = revision, err
				answered.Done()
			})
		}
		answered.Wait()
		for i := range keys + round {
			if round == 1 && (i%10 == 5 || i == keys) {
				if !errors.Is(errs[i], jet.ErrConflict) {
					t.Errorf("write %d to a key that exists gave %v", i, errs[i])
				}
				continue
			}
			entry, err := state.Get(ctx, key(i))
			if err != nil || errs[i] != nil || entry.Revision != revisions[i] || string(entry.Value) != strconv.Itoa(i) {
				t.Fatalf("write %d gave revision %d and %v, but the key has %+v (%v)", i, revisions[i], errs[i], entry, err)
			}
		}
	}
}

func TestStreamIsFoundOnlyIfItCapturesAllOfASubject(t *testing.T) {
	ctx, js := natstest.Context(t), natstest.Server(t).JetStream()
	for _, subject := range []string{"shop.*.placed", "desk.>"} {
		if _, err := jet.Capture(ctx, js, subject, 1); err != nil {
			t.Fatal(err)
		}
	}
	for subject, whole := range map[string]bool{
		"shop.a.placed": true, "shop.*.placed": true, "desk.a.b": true, "desk.>": true, "desk.*": true,
		"shop.a.*": false, "shop.>": false, "desk": false, "*.a": false, "other": false,
	} {
		if _, err := jet.FindStream(ctx, js, subject); (err == nil) != whole {
			t.Errorf("%s: %v", subject, err)
		}
	}
}

func TestNoOverwriteIsStoredByABatch(t *testing.T) {
	t.Parallel()
	const keys = 200
	ctx, bus := natstest.Context(t), natstest.Bus(t, natstest.Server(t).JetStream())
	bus.Layout.GroupCommits = true
	state, err := bus.OpenBucket(ctx, jet.StateBucket(""))
	if err != nil {
		t.Fatal(err)
	}
	stream, err := bus.JS.Stream(ctx, jet.BucketStream(jet.StateBucket("")))
	if err != nil {
		t.Fatal(err)
	}
	revisions := make([]uint64, keys)
	batched := func(send func(key string, revision uint64, done jet.Done)) (n int) {
		var answered sync.WaitGroup
		answered.Add(keys)
		for i := range keys {
			send(strconv.Itoa(i), revisions[i], func(revision uint64, _ error) {
				revisions[i] = revision
				answered.Done()
			})
		}
		answered.Wait()
		for _, revision := range revisions {
			msg, err := stream.GetMsg(ctx, revision)
			if err != nil {
				t.Fatal(err)
			}
			if msg.Header.Get("Nats-Batch-Id") != "" {
				n++
			}
		}
		return n
	}
	put := func(key string, _ uint64, done jet.Done) { state.SendPut(key, nil, done) }
	swap := func(key string, revision uint64, done jet.Done) { state.SendSwap(key, nil, revision, done) }
	if creates, swaps, puts := batched(put), batched(swap), batched(put); creates == 0 || swaps+puts > 0 {
		t.Errorf("batches held %d creates, %d overwrites by compare-and-set and %d by put", creates, swaps, puts)
	}
}
