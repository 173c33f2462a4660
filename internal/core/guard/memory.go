package guard

import (
	"context"
	"sync"
	"time"
)

// MemoryStore keeps records in memory, for tests. Its zero value is empty.
type MemoryStore struct {
	mu      sync.Mutex
	serial  uint64
	entries map[string]memoryEntry
}

type memoryEntry struct {
	value    []byte
	revision uint64
}

// Load implements Store.
func (m *MemoryStore) Load(_ context.Context, key string) ([]byte, uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key].value, m.entries[key].revision, nil
}

// Swap implements Store.
func (m *MemoryStore) Swap(_ context.Context, key string, value []byte, revision uint64, _ time.Time) (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries[key].revision != revision {
		return 0, ErrConflict
	}
	if m.entries == nil {
		m.entries = map[string]memoryEntry{}
	}
	m.serial++
	m.entries[key] = memoryEntry{value, m.serial}
	return m.serial, nil
}
