package main

import (
	"context"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/participant"
)

// challengeAbove is the amount above which a bank asks for 3-D Secure.
const challengeAbove = 30_00

// hold is money that is set aside on a card.
type hold struct {
	Provider string
	Cents    int64
	// Challenged says that the hold counts only once the customer has passed 3-D Secure.
	Challenged bool
}

// provider is a payment provider.
type provider struct {
	service *sagajet.Service
	limit   int64
	holds   books[hold]
	// challenge, if set, sends the customer to their bank.
	challenge func(call participant.Info)
}

func newProvider(name string, limit int64) *provider {
	return &provider{service: &sagajet.Service{Name: name}, limit: limit}
}

func (p *provider) authorize() participant.Action[int64, hold] {
	return participant.Action[int64, hold]{
		Name: "authorize", UndoName: "release",
		Do: func(_ context.Context, call participant.Call[int64]) (hold, error) {
			if call.Input > p.limit {
				return hold{}, participant.Decline("over_limit", "the amount is over the limit of "+p.service.Name)
			}
			if known, repeated := p.holds.all()[call.Key]; repeated {
				return known, nil
			}
			held := hold{Provider: p.service.Name, Cents: call.Input, Challenged: call.Input > challengeAbove}
			p.holds.enter(call.Key, held)
			if held.Challenged && p.challenge != nil {
				p.challenge(call.Info)
			}
			return held, nil
		},
		Undo: func(_ context.Context, call participant.UndoCall[int64, hold]) (bool, error) {
			return p.holds.strike(call.StepKey, call.Key), nil
		},
	}
}

// confirm is what the provider's webhook says when the customer has passed 3-D Secure. It reports false if the hold has
// been released by then.
func (p *provider) confirm(key string) (hold, bool) {
	held, open := p.holds.all()[key]
	held.Challenged = false
	return held, open
}
