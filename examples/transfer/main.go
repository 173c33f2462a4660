// Transfer is a whole program: a saga, its handlers, and a NATS server inside the process.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/participant"
)

type order struct{ From, To string }

var bank = &sagajet.Service{Name: "bank"}

var debit = participant.Action[order, string]{Name: "debit", UndoName: "refund",
	Do: func(_ context.Context, call participant.Call[order]) (string, error) {
		fmt.Println("debit", call.Input.From) // a real bank gets call.Key too, so that a retry has no second effect
		return call.Input.To, nil
	},
	Undo: func(_ context.Context, call participant.UndoCall[order, string]) (found bool, err error) {
		fmt.Println("refund", call.Input.From) // a real bank looks for call.StepKey, and says if it found the debit
		return true, nil
	}}

var credit = participant.Action[string, string]{Name: "credit",
	Do: func(_ context.Context, call participant.Call[string]) (string, error) {
		if call.Input != "savings" {
			return "", participant.Decline("no_account", call.Input+" does not exist")
		}
		fmt.Println("credit", call.Input)
		return "receipt " + call.Key, nil
	}}

var transfer = sagajet.Define("transfer", func(f *sagajet.Flow, in sagajet.Value[order]) sagajet.Value[string] {
	payee := sagajet.Do(f, bank, debit, in)
	receipt := sagajet.Do(f, bank, credit, payee, sagajet.Pivot())
	f.Emit("bank.notices", "bank.transfer.done", receipt, sagajet.Name("notify"))
	return receipt
})

func main() {
	ctx := context.Background()
	server, err := embedded.Start(embedded.Config{}) // with a Dir, sagas outlive the process
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	app, err := sagajet.Start(ctx, server.JetStream(), sagajet.Config{CreateStreams: true}, transfer)
	if err != nil {
		log.Panic(err)
	}
	defer app.Close()
	fmt.Println(transfer.Run(ctx, app.Client, "t-1", order{From: "checking", To: "savings"}))
	fmt.Println(transfer.Run(ctx, app.Client, "t-2", order{From: "checking", To: "holiday"}))
}
