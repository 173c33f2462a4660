package main

import (
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/saga"
)

// payouts runs a child for each seller, at each tick of a schedule. It gives the cents that were paid.
func (b *books) payouts(cron string) *sagajet.Saga[sagajet.Tick, int64] {
	paySeller := b.paySeller()
	return sagajet.Define("payouts", func(f *sagajet.Flow, tick sagajet.Value[sagajet.Tick]) sagajet.Value[int64] {
		f.On(saga.Trigger{Cron: cron, Zone: "Europe/Berlin", Start: true})
		sellers := sagajet.Do(f, b.wallets, b.sellers(), tick, sagajet.NoUndo())
		paid := sagajet.ForEach(f, sellers, func(f *sagajet.Flow, seller sagajet.Value[string]) sagajet.Value[int64] {
			// One seller's failure rolls back that child alone.
			return sagajet.Child(f, paySeller, seller, sagajet.OnError(saga.Continue))
		}, sagajet.Concurrency(8))
		return sagajet.Sum(sagajet.Filter(paid, sagajet.Value[int64].Present))
	})
}

// paySeller reads a wallet and then empties it. Without the lock, two runs that overlap would pay the same money twice.
func (b *books) paySeller() *sagajet.Saga[string, int64] {
	return sagajet.Define("pay_seller", func(f *sagajet.Flow, seller sagajet.Value[string]) sagajet.Value[int64] {
		f.Lock(sagajet.Text(sagajet.Const("wallet/"), seller), sagajet.Timeout(time.Hour))
		cents := sagajet.Do(f, b.wallets, b.balance(), seller, sagajet.NoUndo())
		all := sagajet.Make(
			sagajet.Set(func(p *payout) *string { return &p.Seller }, seller),
			sagajet.Set(func(p *payout) *int64 { return &p.Cents }, cents))
		f.Steps(func(f *sagajet.Flow) {
			sagajet.Do(f, b.wallets, b.debit(), all)
			sagajet.Do(f, b.provider, b.transfer(), all)
		}, sagajet.When(cents.Above(0)))
		return cents
	})
}
