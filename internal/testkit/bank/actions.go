package bank

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

// Receipt is the output of a debit or a credit.
type Receipt struct {
	Receipt string `json:"receipt"`
}

type (
	call     = participant.Call[Transfer]
	undoCall = participant.UndoCall[Transfer, Receipt]
)

var errLost = errors.New("the connection to the provider was lost")

// debit is at a provider, outside any transaction of the guard's, so it passes its keys on.
func (b *Banks) debit() participant.Handler {
	provider := provider{b.Ledger}
	return participant.Action[Transfer, Receipt]{
		Name: "debit", UndoName: "refund",
		Do: func(ctx context.Context, c call) (Receipt, error) {
			fault := b.Faults.of(c.SagaID)
			switch {
			case c.Input.Amount <= 0:
				return Receipt{}, participant.Decline("bad_amount", "the amount must be above zero")
			case fault == ghostCharge:
				return Receipt{}, errLost
			case fault == slowCharge:
				b.overtaken.wait(ctx, c.SagaID+c.Step)
			}
			kind, fresh, err := provider.charge(ctx, c.SagaID, c.Key, c.Input)
			switch {
			case err != nil:
				return Receipt{}, err
			case kind == Declined:
				return Receipt{}, participant.Decline("insufficient_funds", "the account does not cover the amount")
			case fault == lostResponses || (fault == lostResponse && fresh):
				return Receipt{}, errLost
			}
			return Receipt{c.Key}, nil
		},
		Undo: func(ctx context.Context, c undoCall) (bool, error) {
			fault := b.Faults.of(c.SagaID)
			kind, fresh, err := provider.refund(ctx, c.SagaID, c.Key, c.StepKey, c.Input, fault == ghostCharge && c.Run == 1)
			if err == nil && fault == lostRefund && fresh {
				err = errLost
			}
			return kind == Refund, err
		},
	}
}

var errClosed = participant.Decline("account_closed", "the account is closed, or never existed")

// credit is in the guard's own transaction if there is a database, and otherwise goes by keys too.
func (b *Banks) credit() participant.Handler {
	if db, ok := b.Ledger.(*SQLLedger); ok {
		return creditInTransaction(db)
	}
	return participant.Action[Transfer, Receipt]{
		Name: "credit", UndoName: "reverse",
		Do: func(ctx context.Context, c call) (Receipt, error) {
			return Receipt{c.Key}, b.Ledger.Transact(ctx, func(page Page) error { return credit(ctx, page, c, c.Key) })
		},
		Undo: func(ctx context.Context, c undoCall) (found bool, err error) {
			err = b.Ledger.Transact(ctx, func(page Page) error {
				kind, _, err := undo(ctx, page, Entry{Bank: South, Key: c.Key, Transfer: c.SagaID, Account: c.Input.To}, c.StepKey, Reversal)
				found = kind == Reversal
				return err
			})
			return found, err
		},
	}
}

// creditInTransaction checks no key and looks for no credit: the guard alone keeps it from happening twice.
func creditInTransaction(db *SQLLedger) participant.Handler {
	return sqlguard.TxAction[Transfer, Receipt]{
		Name: "credit", UndoName: "reverse",
		Do: func(ctx context.Context, tx *sql.Tx, c call) (Receipt, error) {
			line := rand.Text()
			return Receipt{line}, credit(ctx, sqlPage{db, tx}, c, line)
		},
		Undo: func(ctx context.Context, tx *sql.Tx, c undoCall) (bool, error) {
			return true, sqlPage{db, tx}.Post(ctx, Entry{
				Bank: South, Key: rand.Text(), Transfer: c.SagaID, Account: c.Input.To, Kind: Reversal, Amount: -c.Input.Amount,
			})
		},
	}
}

func credit(ctx context.Context, page Page, c call, key string) error {
	_, _, err := once(ctx, page, Entry{Bank: South, Key: key, Transfer: c.SagaID, Account: c.Input.To}, func(_ int64, exists bool) (Kind, int64, error) {
		if !exists {
			return "", 0, errClosed
		}
		return Credit, c.Input.Amount, nil
	})
	return err
}

func notify() participant.Handler {
	return participant.Action[Transfer, string]{
		Name: "notify", Unguarded: true,
		Do: func(_ context.Context, c call) (string, error) { return "sent to the holder of " + c.Input.From, nil },
	}
}
