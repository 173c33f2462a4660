package main

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/participant"
)

type payout struct {
	Seller string
	Cents  int64
}

// books are those of the sellers' wallets, and of the provider that pays into their bank accounts.
type books struct {
	wallets, provider *sagajet.Service

	mu     sync.Mutex
	earned map[string]int64
	// debits and transfers are kept by idempotency key, so that a repeated call makes no second one.
	debits, transfers map[string]payout
}

func newBooks() *books {
	return &books{
		wallets: &sagajet.Service{Name: "wallets"}, provider: &sagajet.Service{Name: "provider"},
		earned: map[string]int64{"ann": 120_00, "bob": 35_50, "cy": 80_00}, debits: map[string]payout{}, transfers: map[string]payout{},
	}
}

// of returns what is in a seller's wallet, and what has been paid out.
func (b *books) of(seller string) (inWallet, paid int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.earned[seller] - total(b.debits, seller), total(b.transfers, seller)
}

func total(entries map[string]payout, seller string) (cents int64) {
	for _, p := range entries {
		if p.Seller == seller {
			cents += p.Cents
		}
	}
	return cents
}

func (b *books) names() []string { return slices.Sorted(maps.Keys(b.earned)) }

func (b *books) sellers() participant.Action[sagajet.Tick, []string] {
	return participant.Action[sagajet.Tick, []string]{
		Name: "sellers",
		Do:   func(context.Context, participant.Call[sagajet.Tick]) ([]string, error) { return b.names(), nil },
	}
}

func (b *books) balance() participant.Action[string, int64] {
	return participant.Action[string, int64]{
		Name: "balance",
		Do: func(_ context.Context, call participant.Call[string]) (int64, error) {
			cents, _ := b.of(call.Input)
			return cents, nil
		},
	}
}

func (b *books) debit() participant.Action[payout, any] {
	return b.entering(b.debits, "debit", "credit")
}

// transfer declines the seller whose bank account is closed.
func (b *books) transfer() participant.Action[payout, any] {
	action := b.entering(b.transfers, "transfer", "recall")
	enter := action.Do
	action.Do = func(ctx context.Context, call participant.Call[payout]) (any, error) {
		if call.Input.Seller == "cy" {
			return nil, participant.Decline("account_closed", "the bank account is closed")
		}
		return enter(ctx, call)
	}
	return action
}

// entering returns an action that makes an entry, and whose undo takes it out.
func (b *books) entering(entries map[string]payout, name, undoName string) participant.Action[payout, any] {
	return participant.Action[payout, any]{
		Name: name, UndoName: undoName,
		Do: func(_ context.Context, call participant.Call[payout]) (any, error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			entries[call.Key] = call.Input
			return nil, nil
		},
		Undo: func(_ context.Context, call participant.UndoCall[payout, any]) (bool, error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			_, found := entries[call.StepKey]
			if found {
				entries[call.StepKey] = payout{} // the key stays, so that a repeat gets the same answer
			}
			return found, nil
		},
	}
}
