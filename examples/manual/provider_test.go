package manual

import (
	"context"
	"sync"
)

type Payment struct{ Cents int }

type Receipt struct{ ID string }

// fakeProvider acts once for each key, and gives the same answer each time.
type fakeProvider struct {
	mu      sync.Mutex
	taken   int
	charges map[string]int
	refunds map[string]bool
	// careless is what a refund pays out when there was no charge.
	careless int
}

func newFakeProvider() *fakeProvider {
	return &fakeProvider{charges: map[string]int{}, refunds: map[string]bool{}}
}

func (p *fakeProvider) Charge(_ context.Context, key string, payment Payment) (Receipt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, seen := p.charges[key]; !seen {
		p.charges[key], p.taken = payment.Cents, p.taken+payment.Cents
	}
	return Receipt{key}, nil
}

func (p *fakeProvider) RefundByKey(_ context.Context, chargeKey, key string) (found bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, seen := p.refunds[key]; !seen {
		cents := max(p.charges[chargeKey], p.careless)
		p.refunds[key], p.taken = cents > 0, p.taken-cents
	}
	return p.refunds[key], nil
}

func (p *fakeProvider) Taken() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.taken
}
