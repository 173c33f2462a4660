package storetest

import (
	"bytes"
	"context"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/participant"
)

// memory is a sound store and ledger. Its transactions are maps of changes.
type memory struct {
	guard.MemoryStore
	writing  sync.Mutex
	balances map[string]int
	// autocommit breaks the transaction: work is not rolled back.
	autocommit bool
}

type changes = map[string]int

func (m *memory) Swap(ctx context.Context, key string, value []byte, revision uint64, now time.Time) (uint64, error) {
	return m.Transact(ctx, key, revision, now, func(changes) ([]byte, error) { return value, nil })
}

func (m *memory) Transact(ctx context.Context, key string, revision uint64, now time.Time, work func(changes) ([]byte, error)) (uint64, error) {
	m.writing.Lock()
	defer m.writing.Unlock()
	if _, current, _ := m.Load(ctx, key); current != revision {
		return 0, participant.ErrConflict
	}
	tx := changes{}
	maps.Copy(tx, m.balances)
	value, err := work(tx)
	if err == nil || m.autocommit {
		m.balances = tx
	}
	if err != nil {
		return 0, err
	}
	return m.MemoryStore.Swap(ctx, key, value, revision, now)
}

func (*memory) Add(_ context.Context, tx changes, account string, amount int) error {
	tx[account] += amount
	return nil
}

func (m *memory) Balance(_ context.Context, account string) (int, error) {
	m.writing.Lock()
	defer m.writing.Unlock()
	return m.balances[account], nil
}

func TestASoundStorePasses(t *testing.T) {
	m := new(memory)
	RunTx(t, m, m)
}

// claimless only pretends to write claims.
type claimless struct{ participant.Store }

func (c claimless) Swap(ctx context.Context, key string, value []byte, revision uint64, now time.Time) (uint64, error) {
	if revision == 0 && bytes.Contains(value, []byte(`"claim"`)) {
		value = []byte(`{"v":1,"i":"1","do":{}}`)
	}
	return c.Store.Swap(ctx, key, value, revision, now)
}

// caseBlind has a database's default collation.
type caseBlind struct{ participant.Store }

func (c caseBlind) Load(ctx context.Context, key string) ([]byte, uint64, error) {
	return c.Store.Load(ctx, strings.ToLower(key))
}

func (c caseBlind) Swap(ctx context.Context, key string, value []byte, revision uint64, now time.Time) (uint64, error) {
	return c.Store.Swap(ctx, strings.ToLower(key), value, revision, now)
}

// lastWriterWins ignores revisions.
type lastWriterWins struct{ participant.Store }

func (l lastWriterWins) Swap(ctx context.Context, key string, value []byte, _ uint64, now time.Time) (uint64, error) {
	_, revision, _ := l.Load(ctx, key)
	return l.Store.Swap(ctx, key, value, revision, now)
}

func TestABrokenStoreFails(t *testing.T) {
	leaky := &memory{autocommit: true}
	for fault, c := range map[string]struct {
		suite        suite
		caughtBy, as string
	}{
		"tombstone":   {claiming(guard.DropTombstones(new(memory))), "a compensation that overtakes", `got "succeeded", want "refused"`},
		"claim":       {claiming(claimless{new(memory)}), "a running call keeps its claim", `got "succeeded", want "deferred"`},
		"transaction": {transactional(leaky, leaky), "a decline rolls the work back", "add up to 5, want 0"},
		"collation":   {claiming(caseBlind{new(memory)}), "awkward ids", "Do ran 5 times"},
		"revision":    {claiming(lastWriterWins{new(memory)}), "a repeated command", "Do ran 3 times"},
	} {
		t.Run(fault, func(t *testing.T) {
			var err error
			for _, test := range c.suite.cases {
				if strings.HasPrefix(test.name, c.caughtBy) {
					err = c.suite.try(t.Context(), test)
				}
			}
			if err == nil || !strings.Contains(err.Error(), c.as) {
				t.Errorf("the suite said %v, want %s", err, c.as)
			}
		})
	}
}
