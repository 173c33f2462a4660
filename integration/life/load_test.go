//go:build linux && !race

package life

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite"

	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/bank"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant/outbox"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

const (
	transfersPerSecond = 12
	// maxOffered bounds the transfers that are being offered while none is accepted.
	maxOffered = 48
	// maxOpen slows the load down on a machine that cannot keep up.
	maxOpen    = 120
	largeBytes = 24 << 10
)

// order is the input of a transfer.
type order struct {
	bank.Transfer
	Sleeps  bool   `json:"sleeps"`
	Padding string `json:"padding"`
}

func drawOrder(id string, dice *rand.Rand) order {
	o := order{Transfer: bank.Faults{Seed: *seed}.Transfer(id), Sleeps: dice.IntN(5) == 0}
	if dice.IntN(8) == 0 {
		o.To = "nobody" // so the credit is declined, and the debit refunded
	}
	if dice.IntN(12) == 0 {
		o.Padding = strings.Repeat("x", largeBytes)
	}
	return o
}

// pause reports whether ctx is still alive after a while.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// startLoad starts transfers at a steady pace, in each of the ways that there are. Stop returns once all are accepted.
func (w *world) startLoad() (stop func()) {
	ways := []func(context.Context, *transfer) error{w.startDirectly, w.startByEvent, w.startDirectly, w.outbox()}
	stopRepeats, stopNoise := w.serve(w.repeatStarts).stop, w.serve(w.steadyNoise).stop
	stopTransfers := w.serve(func(ctx context.Context) error {
		var offers errgroup.Group
		offers.SetLimit(maxOffered)
		dice := rand.New(rand.NewPCG(*seed, 1))
		for pause(ctx, time.Second/transfersPerSecond) {
			if open, _ := w.book.toRead(); len(open) >= maxOpen {
				continue
			}
			n := w.book.size()
			id := fmt.Sprint("t-", n)
			t := w.book.add(id, drawOrder(id, dice))
			offers.Go(func() error {
				w.offer(t, ways[n%len(ways)])
				return nil
			})
		}
		return offers.Wait()
	}).stop
	return func() {
		stopNoise()
		stopRepeats()
		stopTransfers()
	}
}

// offer repeats a start until it is accepted, as a caller does who got no clear answer.
func (w *world) offer(t *transfer, start func(context.Context, *transfer) error) {
	for ctx := w.t.Context(); ctx.Err() == nil; pause(ctx, 250*time.Millisecond) {
		once, cancel := jet.Bounded(ctx)
		err := start(once, t)
		cancel()
		if err == nil {
			w.book.accept(t)
			return
		}
		if errors.Is(err, client.ErrFull) {
			w.book.refuse(t, err)
		}
	}
}

func (w *world) startDirectly(ctx context.Context, t *transfer) error {
	_, err := w.client.Start(ctx, client.StartRequest{Name: "transfer", ID: t.id, Input: t.order})
	return err
}

func (w *world) startByEvent(ctx context.Context, t *transfer) error {
	event, err := bus.NewEvent("/shop", "order.placed", t.order)
	if err != nil {
		return err
	}
	event.SetID(t.id)
	return bus.Publish(ctx, w.js, "bank.orders", event)
}

// outbox runs a relay, and returns a way to start a transfer in a transaction.
func (w *world) outbox() func(context.Context, *transfer) error {
	db, err := sql.Open("sqlite", ":memory:")
	must(w.t, err)
	w.t.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	table, err := sqlguard.New(db, sqlguard.Config{CreateSchema: true})
	must(w.t, err)
	box, err := outbox.New(table, outbox.Config{Logger: w.log})
	must(w.t, err, table.Prepare(w.t.Context()))
	js := natstest.Connect(w.t, w.url)
	w.serve(func(ctx context.Context) error { return box.Relay(ctx, js) })
	return func(ctx context.Context, t *transfer) error {
		ctx = context.WithoutCancel(ctx) // a cancelled transaction closes the connection, which is the whole database
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		if err := box.Start(ctx, tx, outbox.StartRequest{Name: "transfer", ID: t.id, Input: t.order}); err != nil {
			return errors.Join(err, tx.Rollback())
		}
		return tx.Commit()
	}
}

// repeatStarts starts transfers again that have been dropped. Each is a new saga, which the bank's guard declines.
func (w *world) repeatStarts(ctx context.Context) error {
	for pause(ctx, 500*time.Millisecond) {
		for _, t := range w.book.lastGone(1) {
			if time.Since(t.offered) > guardMemory/2 {
				continue // a guard that has forgotten the first would let the second move money, as it should
			}
			once, cancel := context.WithTimeout(w.t.Context(), 2*jet.RequestTimeout)
			again, err := w.client.Run(once, client.StartRequest{Name: "transfer", ID: t.id, Input: t.order})
			cancel()
			if err == nil {
				w.book.seeRepeat(t, again.Summary)
			}
		}
	}
	return nil
}

// A noise saga sends its input to a participant many times, so it takes much of the journal and little of the state.
const noiseCopies, noiseBytes = 32, 16 << 10

func (w *world) runNoise(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	input := map[string]any{"copies": make([]int, noiseCopies), "padding": strings.Repeat("x", noiseBytes)}
	_, err := w.client.Run(ctx, client.StartRequest{Name: "noise", Input: input})
	return err
}

// steadyNoise sends the store's size through the journal in about twenty seconds.
func (w *world) steadyNoise(ctx context.Context) error {
	for pause(ctx, 1500*time.Millisecond) {
		_ = w.runNoise(ctx, natstest.Patience) // nothing depends on it
	}
	return nil
}

// crowd sends the store's size through the journal as fast as it goes, or as much as is accepted.
func (w *world) crowd() {
	for range storeBytes / (noiseCopies * noiseBytes) {
		if w.runNoise(w.t.Context(), jet.RequestTimeout) != nil {
			return
		}
	}
}
