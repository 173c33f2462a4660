package main

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
)

type (
	order  struct{ Baskets []basket }
	basket struct {
		Seller string
		Items  []item
	}
	item struct {
		Name  string
		Cents int64
	}
	line struct {
		Seller string
		Item   item
	}
	verdict struct {
		Cleared bool
		Reason  string
	}
)

// market is the services that a checkout calls. They keep their books in memory, under the calls' idempotency keys.
type market struct {
	stock, payments, mail *sagajet.Service
	primary, backup       *provider

	reserved  books[line]
	captured  books[int64]
	apologies books[string]
}

func newMarket() *market {
	return &market{
		stock: &sagajet.Service{Name: "stock"}, payments: &sagajet.Service{Name: "payments"}, mail: &sagajet.Service{Name: "mail"},
		primary: newProvider("primary", 500_00), backup: newProvider("backup", 5000_00),
	}
}

// reserve gives the item's price.
func (m *market) reserve() participant.Action[line, int64] {
	return participant.Action[line, int64]{
		Name: "reserve", UndoName: "restock",
		Do: func(_ context.Context, call participant.Call[line]) (int64, error) {
			m.reserved.enter(call.Key, call.Input)
			return call.Input.Item.Cents, nil
		},
		Undo: func(_ context.Context, call participant.UndoCall[line, int64]) (bool, error) {
			return m.reserved.strike(call.StepKey, call.Key), nil
		},
	}
}

// capture takes the money that is held, and gives a receipt.
func (m *market) capture() participant.Action[hold, string] {
	return participant.Action[hold, string]{
		Name: "capture", UndoName: "refund",
		Do: func(_ context.Context, call participant.Call[hold]) (string, error) {
			m.captured.enter(call.Key, call.Input.Cents)
			return fmt.Sprintf("%d cents through %s", call.Input.Cents, call.Input.Provider), nil
		},
		Undo: func(_ context.Context, call participant.UndoCall[hold, string]) (bool, error) {
			return m.captured.strike(call.StepKey, call.Key), nil
		},
	}
}

func (m *market) apologize() participant.Action[events.Error, any] {
	return participant.Action[events.Error, any]{
		Name: "apologize",
		Do: func(_ context.Context, call participant.Call[events.Error]) (any, error) {
			m.apologies.enter(call.SagaID, "Sorry: "+call.Input.Message)
			return nil, nil
		},
	}
}

// books holds entries by key, so that a repeated call makes no second one. Its zero value is empty.
type books[T any] struct {
	mu      sync.Mutex
	entries map[string]T
	// struck holds the keys of the compensations that have found an entry, so that a repeat gets the same answer.
	struck map[string]bool
}

func (b *books[T]) enter(key string, entry T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries == nil {
		b.entries, b.struck = map[string]T{}, map[string]bool{}
	}
	b.entries[key] = entry
}

// strike takes an entry out, and reports whether there was one.
func (b *books[T]) strike(key, undoKey string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, found := b.entries[key]; found {
		delete(b.entries, key)
		b.struck[undoKey] = true
	}
	return b.struck[undoKey]
}

func (b *books[T]) all() map[string]T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.entries)
}
