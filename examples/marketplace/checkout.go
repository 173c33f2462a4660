package main

import (
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
)

const (
	approved = sagajet.Signal[verdict]("approved")
	rejected = sagajet.Signal[verdict]("rejected")
)

// confirmed comes by webhook, once the customer has passed 3-D Secure.
var confirmed sagajet.Completion[hold]

func (m *market) checkout() *sagajet.Saga[order, []string] {
	return sagajet.Define("checkout", func(f *sagajet.Flow, in sagajet.Value[order]) sagajet.Value[[]string] {
		baskets := sagajet.Field(in, func(o *order) *[]basket { return &o.Baskets })
		holds := sagajet.ForEach(f, baskets, m.prepare, sagajet.Concurrency(4))

		review := sagajet.Race(f,
			func(f *sagajet.Flow) sagajet.Value[verdict] { return sagajet.Wait(f, approved) },
			func(f *sagajet.Flow) sagajet.Value[verdict] { return sagajet.Wait(f, rejected) },
			func(f *sagajet.Flow) sagajet.Value[verdict] {
				f.Sleep(24 * time.Hour)
				return sagajet.Const(verdict{Reason: "nobody reviewed it in time"})
			})
		cleared := sagajet.Field(review, func(v *verdict) *bool { return &v.Cleared })
		f.Fail("not_cleared", "the order did not pass its review", sagajet.When(sagajet.Not(cleared)), sagajet.Details(review))

		f.OnFailure(func(f *sagajet.Flow, cause sagajet.Value[events.Error]) {
			sagajet.Do(f, m.mail, m.apologize(), cause)
		})
		return sagajet.ForEach(f, holds, func(f *sagajet.Flow, held sagajet.Value[hold]) sagajet.Value[string] {
			return sagajet.Do(f, m.payments, m.capture(), held)
		})
	})
}

// prepare reserves one seller's items, and has their price held on the customer's card.
func (m *market) prepare(f *sagajet.Flow, in sagajet.Value[basket]) sagajet.Value[hold] {
	seller := sagajet.Field(in, func(b *basket) *string { return &b.Seller })
	items := sagajet.Field(in, func(b *basket) *[]item { return &b.Items })
	prices := sagajet.ForEach(f, items, func(f *sagajet.Flow, it sagajet.Value[item]) sagajet.Value[int64] {
		return sagajet.Do(f, m.stock, m.reserve(), sagajet.Make(
			sagajet.Set(func(l *line) *string { return &l.Seller }, seller),
			sagajet.Set(func(l *line) *item { return &l.Item }, it)))
	})
	share := sagajet.Sum(prices)
	return sagajet.Try(f,
		func(f *sagajet.Flow) sagajet.Value[hold] { return authorize(f, m.primary, share) },
		func(f *sagajet.Flow, _ sagajet.Value[events.Error]) sagajet.Value[hold] {
			return authorize(f, m.backup, share)
		})
}

func authorize(f *sagajet.Flow, p *provider, cents sagajet.Value[int64]) sagajet.Value[hold] {
	answer := sagajet.Do(f, p.service, p.authorize(), cents, sagajet.Name(p.service.Name))
	challenged := sagajet.Field(answer, func(h *hold) *bool { return &h.Challenged })
	return sagajet.Await(f, confirmed, sagajet.When(challenged), sagajet.Timeout(time.Hour))
}
