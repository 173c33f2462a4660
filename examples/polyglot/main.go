// Command polyglot is the Go bank of the saga in dinner.yaml. Its argument is the NATS server's URL.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/participant"
)

type entry struct {
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

// ledger holds the entries by idempotency key. A real bank would use its database, and sqlguard.
var ledger sync.Map

func book(_ context.Context, call participant.Call[entry]) (entry, error) {
	if call.Input.Account == "closed" {
		return entry{}, participant.Decline("account_closed", "the account is closed")
	}
	if _, repeated := ledger.LoadOrStore(call.Key, call.Input); !repeated {
		fmt.Println(call.Action, call.Input.Account, call.Input.Cents)
	}
	return call.Input, nil
}

func refund(_ context.Context, call participant.UndoCall[entry, entry]) (found bool, err error) {
	if _, found = ledger.LoadAndDelete(call.StepKey); found {
		fmt.Println("refund", call.Input.Account, call.Input.Cents)
	}
	return found, nil
}

func run(ctx context.Context, url string) error {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	bank, err := participant.New(js, participant.Config{Service: "gobank"},
		participant.Action[entry, entry]{Name: "debit", Do: book, UndoName: "refund", Undo: refund},
		participant.Action[entry, entry]{Name: "credit", Do: book})
	if err != nil {
		return err
	}
	return bank.Run(ctx)
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}
