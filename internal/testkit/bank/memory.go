package bank

import (
	"context"
	"strings"
	"sync"
	"time"
)

type place struct{ bank, name string }

// memoryLedger has no rollback, since no transaction here fails after it has posted.
type memoryLedger struct {
	mu       sync.Mutex
	balances map[place]int64
	entries  map[place]Entry
}

// NewMemoryLedger returns a ledger that lives as long as the process.
func NewMemoryLedger() Ledger {
	l := &memoryLedger{balances: map[place]int64{}, entries: map[place]Entry{}}
	for i := range accountsPerBank {
		l.balances[place{North, accountName(i)}], l.balances[place{South, accountName(i)}] = openingBalance, openingBalance
	}
	return l
}

func (l *memoryLedger) Transact(_ context.Context, work func(Page) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return work(l)
}

func (l *memoryLedger) Lock(_ context.Context, bank, account string) (int64, bool, error) {
	balance, exists := l.balances[place{bank, account}]
	return balance, exists, nil
}

func (l *memoryLedger) Find(_ context.Context, bank, key string) (*Entry, error) {
	if e, found := l.entries[place{bank, key}]; found {
		return &e, nil
	}
	return nil, nil
}

func (l *memoryLedger) Post(_ context.Context, e Entry) error {
	e.At = time.Now()
	if l.entries[place{e.Bank, e.Key}] = e; e.Amount != 0 {
		l.balances[place{e.Bank, e.Account}] += e.Amount
	}
	return nil
}

func (l *memoryLedger) Money(context.Context) (sum int64, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, balance := range l.balances {
		sum += balance
	}
	return sum, nil
}

func (l *memoryLedger) Entries(_ context.Context, prefix string) (found []Entry, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if strings.HasPrefix(e.Transfer, prefix) {
			found = append(found, e)
		}
	}
	return found, nil
}
