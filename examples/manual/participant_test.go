package manual

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	_ "modernc.org/sqlite"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
	"github.com/sagajet/sagajet/participant/outbox"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

type Item struct {
	SKU   string
	Units int
}

type Hold struct{ Left int }

func openDatabase(t *testing.T) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "db")+"?_pragma=journal_mode(wal)&_pragma=busy_timeout(60000)")
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func TestAnEffectInYourDatabase(t *testing.T) {
	site, db := sagarun.New(t), openDatabase(t)
	js := site.JS
	site.Coordinate(`{name: order, steps: [{name: each, for_each: "${input}", do: stock.reserve, compensate: stock.release}]}`)
	_, err := db.Exec("CREATE TABLE stock AS SELECT 'tea' AS sku, 10 AS units")
	must(t, err)

	store, err := sqlguard.New(db, sqlguard.Config{CreateSchema: true}) // PostgreSQL, MySQL, MariaDB or SQLite
	must(t, err)

	reserve := sqlguard.TxAction[Item, Hold]{
		Name: "reserve", UndoName: "release",
		Do: func(ctx context.Context, tx *sql.Tx, call participant.Call[Item]) (hold Hold, err error) {
			err = tx.QueryRowContext(ctx, "UPDATE stock SET units = units - $1 WHERE sku = $2 RETURNING units",
				call.Input.Units, call.Input.SKU).Scan(&hold.Left)
			if err == nil && hold.Left < 0 {
				return hold, participant.Decline("sold_out", "not enough in stock") // rolls the update back
			}
			return hold, err
		},
		Undo: func(ctx context.Context, tx *sql.Tx, call participant.UndoCall[Item, Hold]) (found bool, err error) {
			_, err = tx.ExecContext(ctx, "UPDATE stock SET units = units + $1 WHERE sku = $2", call.Input.Units, call.Input.SKU)
			return true, err
		},
	}

	service, err := participant.New(js, participant.Config{Service: "stock", Store: store}, reserve)
	must(t, err)
	natstest.Run(t, func(ctx context.Context) error {
		return service.Run(ctx) // until ctx ends
	})

	s := site.Run("order", "o", []Item{{"tea", 3}, {"tea", 8}})
	var units int
	must(t, db.QueryRow("SELECT units FROM stock").Scan(&units))
	if s.Status != events.Compensated || s.Error.Code != "sold_out" || units != 10 {
		t.Errorf("the saga is %s after %v, with %d in stock", s.Status, s.Error, units)
	}
}

func Example_anEffectElsewhere() {
	ctx, provider := context.Background(), newFakeProvider()
	charge := participant.Action[Payment, Receipt]{
		Name: "charge", UndoName: "refund",
		Do: func(ctx context.Context, call participant.Call[Payment]) (Receipt, error) {
			return provider.Charge(ctx, call.Key, call.Input)
		},
		Undo: func(ctx context.Context, call participant.UndoCall[Payment, Receipt]) (found bool, err error) {
			return provider.RefundByKey(ctx, call.StepKey, call.Key)
		},
	}
	payments, err := handlertest.New(participant.Config{}, charge)
	if err != nil {
		panic(err)
	}
	step := payments.Step("charge", Payment{Cents: 1990})
	step.DoAndLoseAnswer(ctx)
	fmt.Println(step.Undo(ctx)) // "succeeded undone", if Undo finds the charge blind
	fmt.Println(provider.Taken())
	// Output:
	// succeeded undone
	// 0
}

func TestStartASagaInYourOwnTransaction(t *testing.T) {
	site, db := sagarun.New(t), openDatabase(t)
	js, failed, order, payment := site.JS, make(chan error), Payment{1990}, Receipt{"r-1"}
	ctx, stop := context.WithCancel(site.Ctx)
	defer stop()
	orders, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"shop.orders", "shop.payments"}})
	must(t, err)
	site.Coordinate(`[{name: checkout, steps: [{name: nap, sleep: 1ms}]}, {name: review, steps: [{name: verdict, wait: approved}]},
		{name: payment, steps: [{name: authorize, emit: {subject: shop.payments, type: shop.payment.due}, await: true}]}]`)
	for id, name := range map[string]string{"order-6": "review", "order-5": "payment"} {
		_, err := site.Client.Start(ctx, client.StartRequest{Name: name, ID: id})
		must(t, err)
	}
	store, err := sqlguard.New(db, sqlguard.Config{CreateSchema: true})
	must(t, err)
	must(t, store.Prepare(ctx))

	box, err := outbox.New(store, outbox.Config{})
	must(t, err)
	go func() { failed <- box.Relay(ctx, js) }() // in any number of instances

	tx, err := db.BeginTx(ctx, nil)
	must(t, err)
	// Beside the order's INSERT, in any transaction on the same database:
	err = box.Start(ctx, tx, outbox.StartRequest{Name: "checkout", ID: "order-7", Input: order})
	must(t, err)
	err = box.Emit(ctx, tx, outbox.Event{Subject: "shop.orders", Type: "shop.order.placed", Data: order})
	must(t, err)
	err = box.Signal(ctx, tx, outbox.SignalRequest{ID: "order-6", Signal: "approved"})
	must(t, err)
	err = box.Complete(ctx, tx, outbox.CompleteRequest{ID: "order-5", Step: "authorize", Output: payment})
	must(t, err)
	must(t, tx.Commit())

	for _, id := range []string{"order-5", "order-6", "order-7"} {
		natstest.Eventually(t, id+" has completed and the event is published", func() bool {
			s, err := site.Client.Get(ctx, id)
			_, missing := orders.GetLastMsgForSubject(ctx, "shop.orders")
			return err == nil && missing == nil && s.Status == events.Completed
		})
	}
	stop()
	if err := <-failed; err != nil && !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
