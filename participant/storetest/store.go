package storetest

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sagajet/sagajet/participant"
)

// storeCases try the store's own methods.
func storeCases(store participant.Store) []testCase {
	cases := []testCase{
		{"a write needs the record's revision", func(t *trial) {
			_, revision, err := t.store.Load(t.ctx, t.prefix+"k")
			t.require(revision == 0 && err == nil, "a missing key has revision %d (%v)", revision, err)
			t.conflicts("k", 1)
			first := t.swap("k", "one", 0)
			t.conflicts("k", 0)
			second := t.swap("k", "one", first)
			t.require(second != first, "writing the same value kept revision %d", first)
			t.conflicts("k", first)
			t.stores("k", "one", second)
		}},
		{"one of several racing writes wins", func(t *trial) {
			var revision uint64
			for range 6 {
				var winners atomic.Int32
				var next atomic.Uint64
				t.together(8, func(int) {
					won, err := t.store.Swap(t.ctx, t.prefix+"k", []byte("v"), revision, t.clock.Now())
					if !errors.Is(err, participant.ErrConflict) {
						t.must(err)
						winners.Add(1)
						next.Store(won)
					}
				})
				t.require(winners.Load() == 1, "%d writes at one revision succeeded", winners.Load())
				revision = next.Load()
			}
		}},
		{"keys differ by case and by their last byte", func(t *trial) {
			long := strings.Repeat("k", participant.MaxKeyBytes-len(t.prefix)-1)
			for _, key := range []string{"a", "A", "a_", "a-", "a/b=c", long + "1", long + "2"} {
				t.stores(key, key, t.swap(key, key, 0))
			}
		}},
		{"the largest record comes back byte for byte", func(t *trial) {
			value := strings.Repeat("\x00\xff'\\é\n😀 ", 60_000)
			t.stores("k", value, t.swap("k", value, 0))
		}},
	}
	if _, ok := store.(participant.Pruner); ok {
		cases = append(cases, testCase{"pruning drops only the old records under its prefix", prunes})
	}
	return cases
}

func prunes(t *trial) {
	old, rewritten, other := t.swap("a_.old", "v", 0), t.swap("a_.rewritten", "v", 0), t.swap("ab.old", "v", 0)
	t.clock.Advance(time.Hour)
	rewritten = t.swap("a_.rewritten", "v", rewritten)
	t.must(t.store.(participant.Pruner).Prune(t.ctx, t.prefix+"a_.", t.clock.Now().Add(-time.Minute)))
	t.stores("a_.old", "", 0)
	t.stores("a_.rewritten", "v", rewritten)
	t.stores("ab.old", "v", other)
	t.require(t.swap("a_.old", "v", 0) != old, "a key that was pruned got its old revision again")
}

func (t *trial) swap(key, value string, revision uint64) uint64 {
	next, err := t.store.Swap(t.ctx, t.prefix+key, []byte(value), revision, t.clock.Now())
	t.require(err == nil && next != 0, "writing %.40q at revision %d gave revision %d (%v)", key, revision, next, err)
	return next
}

func (t *trial) conflicts(key string, revision uint64) {
	_, err := t.store.Swap(t.ctx, t.prefix+key, []byte("wrong"), revision, t.clock.Now())
	t.require(errors.Is(err, participant.ErrConflict), "a write at the wrong revision gave %v, want ErrConflict", err)
}

func (t *trial) stores(key, want string, wantRevision uint64) {
	value, revision, err := t.store.Load(t.ctx, t.prefix+key)
	t.require(err == nil && revision == wantRevision && bytes.Equal(value, []byte(want)),
		"%.40q holds %.40q at revision %d (%v), want %.40q at %d", key, value, revision, err, want, wantRevision)
}
