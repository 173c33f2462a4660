package storetest_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/storetest"
)

// mapStore is the least that a store can be.
type mapStore struct {
	mu      sync.Mutex
	records map[string]record
}

type record struct {
	value    []byte
	revision uint64
}

func (s *mapStore) Load(_ context.Context, key string) ([]byte, uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records[key].value, s.records[key].revision, nil
}

func (s *mapStore) Swap(_ context.Context, key string, value []byte, revision uint64, _ time.Time) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records[key].revision != revision {
		return 0, participant.ErrConflict
	}
	s.records[key] = record{value, revision + 1}
	return revision + 1, nil
}

func TestMapStore(t *testing.T) {
	storetest.Run(t, &mapStore{records: map[string]record{}})
}

// Run needs a test, such as TestMapStore. This shows one thing that it asks: of two writers, one wins.
func Example() {
	store := &mapStore{records: map[string]record{}}
	for _, value := range []string{"command", "tombstone"} {
		_, err := store.Swap(context.Background(), "order-7.pay", []byte(value), 0, time.Now())
		fmt.Println(value, "lost:", errors.Is(err, participant.ErrConflict))
	}
	// Output:
	// command lost: false
	// tombstone lost: true
}
