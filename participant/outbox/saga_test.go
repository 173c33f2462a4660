package outbox_test

import (
	"context"
	"database/sql"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/outbox"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

func TestAHandlersTransactionStartsASagaAndAStartThatCannotRunIsParked(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate("name: order\nsteps: [{name: place, do: shop.place}]\n---\nname: ship\nsteps: [{name: nap, sleep: 1ms}]")
	store, err := sqlguard.New(dbtest.Open(t, dbtest.URL(t, dbtest.SQLite)), sqlguard.Config{CreateSchema: true})
	must(t, err)
	box, err := outbox.New(store, quiet)
	must(t, err)
	natstest.Run(t, func(ctx context.Context) error { return box.Relay(ctx, site.JS) })
	site.ServeWith(t.Context(), participant.Config{Service: "shop", Store: store}, sqlguard.TxAction[string, any]{
		Name: "place", Do: func(ctx context.Context, tx *sql.Tx, call participant.Call[string]) (any, error) {
			err := box.Start(ctx, tx, outbox.StartRequest{Name: call.Input, ID: call.SagaID + "-next"})
			if call.SagaID == "declined" {
				return nil, participant.Decline("sold_out", "")
			}
			return nil, err
		},
	})
	site.Run("order", "declined", "ship")
	site.Run("order", "misspelt", "shpi")
	site.Run("order", "placed", "ship")
	site.Await("placed-next", "it completes", func(s *client.Saga) bool { return s.Status == events.Completed })
	natstest.Eventually(t, "the unknown saga's start is parked", func() bool {
		parked, err := site.Client.Parked(site.Ctx)
		return err == nil && len(parked) == 1
	})
	if s, err := site.Client.Get(site.Ctx, "declined-next"); err == nil {
		t.Errorf("a start that was rolled back ran: %+v", s)
	}
}

func TestATransactionSignalsAndCompletesOnlyIfItCommits(t *testing.T) {
	t.Parallel()
	site, db := sagarun.New(t), dbtest.Open(t, dbtest.URL(t, dbtest.SQLite))
	site.CoordinateWith(coordinator.Config{CreateStreams: true, Definitions: sagarun.Parse(t, `
		name: order
		steps: [{name: go, wait: go}, {name: pay, emit: {subject: shop.pay, type: pay}, await: true}]
		output: "${[steps.go, steps.pay]}"`)})
	store, err := sqlguard.New(db, sqlguard.Config{CreateSchema: true})
	must(t, err)
	must(t, store.Prepare(site.Ctx))
	box, err := outbox.New(store, quiet)
	must(t, err)
	for _, fate := range []string{"rolled back", "committed"} {
		tx, err := db.BeginTx(site.Ctx, nil)
		must(t, err)
		must(t, box.Complete(site.Ctx, tx, outbox.CompleteRequest{ID: "o", Step: "pay", Output: fate}))
		must(t, box.Signal(site.Ctx, tx, outbox.SignalRequest{ID: "o", Signal: "go", Data: fate}))
		must(t, box.Start(site.Ctx, tx, outbox.StartRequest{Name: "order", ID: "o"}))
		if err := box.Complete(site.Ctx, tx, outbox.CompleteRequest{ID: "o"}); err == nil {
			t.Error("a completion with no step was taken")
		}
		must(t, map[string]func() error{"rolled back": tx.Rollback, "committed": tx.Commit}[fate]())
	}
	natstest.Run(t, func(ctx context.Context) error { return box.Relay(ctx, site.JS) })
	ended := site.Await("o", "it completes", func(s *client.Saga) bool { return s.Status == events.Completed })
	if string(ended.Output) != `["committed","committed"]` {
		t.Errorf("the output is %s", ended.Output)
	}
}

// relayStarts commits starts of a saga, and relays them. Held is closed when the relay first holds some back.
func relayStarts(site *sagarun.Site, name string, n int) (held <-chan struct{}) {
	t, db := site.T, dbtest.Open(site.T, dbtest.URL(site.T, dbtest.SQLite))
	store, err := sqlguard.New(db, sqlguard.Config{CreateSchema: true})
	must(t, err)
	warnings := warned{make(chan struct{}), new(sync.Once)}
	box, err := outbox.New(store, outbox.Config{Logger: slog.New(slog.NewTextHandler(warnings, nil))})
	must(t, err)
	must(t, store.Prepare(site.Ctx))
	tx, err := db.BeginTx(site.Ctx, nil)
	must(t, err)
	for i := range n {
		must(t, box.Start(site.Ctx, tx, outbox.StartRequest{Name: name, ID: strconv.Itoa(i), Input: strings.Repeat("x", 8000)}))
	}
	must(t, tx.Commit())
	natstest.Run(t, func(ctx context.Context) error { return box.Relay(ctx, site.JS) })
	return warnings.held
}

type warned struct {
	held chan struct{}
	once *sync.Once
}

func (w warned) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "wait in the outbox") {
		w.once.Do(func() { close(w.held) })
	}
	return len(line), nil
}

func awaitHeld(site *sagarun.Site, held <-chan struct{}) {
	select {
	case <-held:
	case <-site.Ctx.Done():
		site.T.Fatal("the relay held no start back")
	}
}

func TestStartsRelayedWhileNoCoordinatorIsUpLeaveRoomForTheirSagas(t *testing.T) {
	t.Parallel()
	const sagas = 200
	site := sagarun.New(t)
	config := coordinator.Config{MaxBytes: 2 << 20, Retention: time.Second, Definitions: sagarun.Parse(t, `{name: ship, steps: [{name: a, do: shop.a}]}`)}
	site.CoordinateWith(config)()
	var ran atomic.Int32
	site.Serve("shop", participant.Action[string, any]{Name: "a", Do: func(context.Context, participant.Call[string]) (any, error) {
		return ran.Add(1), nil
	}})
	awaitHeld(site, relayStarts(site, "ship", sagas))
	site.CoordinateWith(config)
	s := site.Store()
	natstest.Eventually(t, "every saga has run and been applied", func() bool {
		_, age, err := s.Lag(site.Ctx)
		return err == nil && age == 0 && ran.Load() == sagas
	})
}

func TestStartsWaitWhileTheStateIsNearlyFull(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.CoordinateWith(coordinator.Config{MaxBytes: 1 << 20, Definitions: sagarun.Parse(t, `{name: ship, steps: [{name: go, wait: go}]}`)})
	state := site.Store().State
	filler, err := state.Put(site.Ctx, "filler", make([]byte, 800<<10))
	must(t, err)
	awaitHeld(site, relayStarts(site, "ship", 1))
	must(t, state.Delete(site.Ctx, filler))
	site.Await("0", "it starts once there is room", func(s *client.Saga) bool { return s.Status == events.Running })
}
