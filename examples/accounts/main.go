// Accounts opens two accounts and is then declined a charge. The accounts are closed in reverse order, and the caller
// gets the decline with its details.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
)

type application struct {
	Accounts []int `json:"accounts"`
	FeeCents int64 `json:"fee_cents"`
}

type overLimit struct {
	LimitCents int64 `json:"limit_cents"`
}

// opened stands in for the bank's own records: the accounts, by the key that opened them.
var opened sync.Map

var open = participant.Action[int, string]{
	Name: "open", UndoName: "close",
	Do: func(_ context.Context, call participant.Call[int]) (string, error) {
		if _, repeated := opened.LoadOrStore(call.Key, call.Input); !repeated {
			fmt.Println("open", call.Input)
		}
		return fmt.Sprint("account-", call.Input), nil
	},
	// Undo goes by the step's key, so it also works when nobody knows whether Do took effect.
	Undo: func(_ context.Context, call participant.UndoCall[int, string]) (bool, error) {
		account, found := opened.LoadAndDelete(call.StepKey)
		if found {
			fmt.Println("close", account)
		}
		return found, nil
	},
}

var charge = participant.Action[int64, struct{}]{
	Name: "charge",
	Do: func(_ context.Context, call participant.Call[int64]) (struct{}, error) {
		const limit = 100_00
		if call.Input > limit {
			return struct{}{}, participant.Decline("limit", "the fee is over the card's limit").WithDetails(overLimit{limit})
		}
		fmt.Println("charge", call.Input)
		return struct{}{}, nil
	},
}

var (
	bank  = &sagajet.Service{Name: "bank"}
	cards = &sagajet.Service{Name: "cards"}
)

var onboard = sagajet.Define("onboard", func(f *sagajet.Flow, in sagajet.Value[application]) sagajet.Value[[]string] {
	numbers := sagajet.Field(in, func(a *application) *[]int { return &a.Accounts })
	accounts := sagajet.ForEach(f, numbers, func(f *sagajet.Flow, number sagajet.Value[int]) sagajet.Value[string] {
		return sagajet.Do(f, bank, open, number)
	})
	sagajet.Do(f, cards, charge, sagajet.Field(in, func(a *application) *int64 { return &a.FeeCents }))
	return accounts
})

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	server, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer server.Close()
	app, err := sagajet.Start(ctx, server.JetStream(), sagajet.Config{}, onboard)
	if err != nil {
		return err
	}
	defer app.Close()

	_, err = onboard.Run(ctx, app.Client, "customer-1", application{Accounts: []int{1, 2}, FeeCents: 250_00})
	var decline *events.Error
	if !errors.As(err, &decline) {
		return errors.Join(errors.New("the charge was not declined"), err)
	}
	var details overLimit
	if err := json.Unmarshal(decline.Details, &details); err != nil {
		return err
	}
	fmt.Printf("%s was declined with reason %s, at %d cents\n", decline.Step, decline.Code, details.LimitCents)
	return nil
}
