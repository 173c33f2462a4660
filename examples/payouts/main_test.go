package main

import (
	"fmt"
	"testing"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/sagatest"
)

func Example() {
	main()
	// Output:
	// ann was paid 12000 cents
	// bob was paid 3550 cents
	// cy was paid 0 cents
}

func TestEveryCentIsInAWalletOrPaidOutWhateverGoesWrong(t *testing.T) {
	b := newBooks()
	delete(b.earned, "bob")
	payouts := b.payouts("0 2 * * *")
	runs := sagatest.Sweep(t, func() sagatest.Case {
		clear(b.debits)
		clear(b.transfers)
		return sagatest.Case{Saga: payouts, Input: sagajet.Tick{}, Check: func(r *sagatest.Result) error {
			var reported, paidToAll int64
			for seller, earned := range b.earned {
				inWallet, paid := b.of(seller)
				if inWallet+paid != earned {
					return fmt.Errorf("%s has earned %d, has %d and was paid %d", seller, earned, inWallet, paid)
				}
				paidToAll += paid
			}
			if err := r.Decode(&reported); (err != nil && r.Status != events.Compensated) || reported != paidToAll || len(r.Warnings) > 0 {
				return fmt.Errorf("the saga is %s and reports %d, but %d was paid; its warnings are %v", r.Status, reported, paidToAll, r.Warnings)
			}
			return nil
		}}
	})
	t.Log(runs, "runs")
}

func TestTwoPayoutsAtOncePayAWalletOnce(t *testing.T) {
	b := newBooks()
	paySeller := b.paySeller()
	twice := sagajet.Define("twice", func(f *sagajet.Flow, sellers sagajet.Value[[]string]) sagajet.Value[[]int64] {
		return sagajet.ForEach(f, sellers, func(f *sagajet.Flow, seller sagajet.Value[string]) sagajet.Value[int64] {
			return sagajet.Child(f, paySeller, seller)
		}, sagajet.Concurrency(2))
	})
	r := sagatest.Run(t, sagatest.Case{Saga: twice, Input: []string{"ann", "ann"}})
	if inWallet, paid := b.of("ann"); inWallet != 0 || paid != 120_00 {
		t.Errorf("the wallet has %d, and %d was paid:\n%s", inWallet, paid, r.Story())
	}
}
