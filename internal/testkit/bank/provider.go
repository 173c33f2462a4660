package bank

import "context"

// provider is bank north's payment provider. Like real ones, it answers a key that it has seen with the answer that it
// gave then. It does not mind refunding one charge twice under two keys, so that the audit would see that happen.
type provider struct{ ledger Ledger }

// once posts the entry that decide returns, unless the key has one already.
func once(ctx context.Context, page Page, e Entry, decide func(balance int64, exists bool) (Kind, int64, error)) (kind Kind, fresh bool, err error) {
	balance, exists, err := page.Lock(ctx, e.Bank, e.Account)
	if err != nil {
		return "", false, err
	}
	cached, err := page.Find(ctx, e.Bank, e.Key)
	if err != nil {
		return "", false, err
	}
	if cached != nil {
		return cached.Kind, false, nil
	}
	if e.Kind, e.Amount, err = decide(balance, exists); err != nil {
		return "", false, err
	}
	return e.Kind, true, page.Post(ctx, e)
}

// undo posts, under e's key, the opposite of the entry under stepKey.
func undo(ctx context.Context, page Page, e Entry, stepKey string, kind Kind) (Kind, bool, error) {
	return once(ctx, page, e, func(int64, bool) (Kind, int64, error) {
		original, err := page.Find(ctx, e.Bank, stepKey)
		if err != nil || original == nil || original.Amount == 0 {
			return NothingFound, 0, err
		}
		return kind, -original.Amount, nil
	})
}

func charge(ctx context.Context, page Page, id, key string, t Transfer) (Kind, bool, error) {
	return once(ctx, page, Entry{Bank: North, Key: key, Transfer: id, Account: t.From}, func(balance int64, _ bool) (Kind, int64, error) {
		if balance < t.Amount {
			return Declined, 0, nil
		}
		return Charge, -t.Amount, nil
	})
}

// charge goes on whatever happens to its caller, as a request that has left does.
func (p provider) charge(ctx context.Context, id, key string, t Transfer) (kind Kind, fresh bool, err error) {
	ctx = context.WithoutCancel(ctx)
	err = p.ledger.Transact(ctx, func(page Page) (err error) {
		kind, fresh, err = charge(ctx, page, id, key, t)
		return err
	})
	return kind, fresh, err
}

// refund lets a ghost, a charge that was under way all along, land right after it has found nothing.
func (p provider) refund(ctx context.Context, id, key, stepKey string, t Transfer, ghost bool) (kind Kind, fresh bool, err error) {
	ctx = context.WithoutCancel(ctx)
	err = p.ledger.Transact(ctx, func(page Page) (err error) {
		kind, fresh, err = undo(ctx, page, Entry{Bank: North, Key: key, Transfer: id, Account: t.From}, stepKey, Refund)
		if err == nil && ghost && fresh && kind == NothingFound {
			_, _, err = charge(ctx, page, id, stepKey, t)
		}
		return err
	})
	return kind, fresh, err
}
