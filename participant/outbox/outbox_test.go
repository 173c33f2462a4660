package outbox_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/outbox"
	"github.com/sagajet/sagajet/participant/pgxguard"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

var quiet = outbox.Config{Logger: slog.New(slog.DiscardHandler)}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shop has an outbox, a journal of 1 MiB, and a stream for its own events.
type shop struct {
	*testing.T
	db     *sql.DB
	box    *outbox.Outbox[*sql.Tx]
	bus    *jet.Bus
	events jetstream.Stream
}

func newShop(t *testing.T, url string) *shop {
	ctx, js := t.Context(), natstest.Server(t).JetStream()
	must(t, jet.Provision(ctx, js, "", jet.Settings{MaxBytes: 1 << 20}))
	s := &shop{T: t, db: dbtest.Open(t, url), bus: natstest.Bus(t, js)}
	store, err := sqlguard.New(s.db, sqlguard.Config{CreateSchema: true})
	must(t, err)
	must(t, store.Prepare(ctx))
	s.box, err = outbox.New(store, quiet)
	must(t, err)
	s.events, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "SHOP", Subjects: []string{"shop.>"}})
	must(t, err)
	return s
}

func (s *shop) relay() {
	natstest.Run(s, func(ctx context.Context) error { return s.box.Relay(ctx, s.bus.JS) })
}

// order starts a saga and emits an event for each id, in one transaction.
func (s *shop) order(end func(*sql.Tx) error, subject string, ids ...string) {
	tx, err := s.db.Begin()
	must(s.T, err)
	for _, id := range ids {
		must(s.T, s.box.Start(s.Context(), tx, outbox.StartRequest{Name: "checkout", ID: id, Input: json.RawMessage(`[9007199254740993,19.90]`)}))
		must(s.T, s.box.Emit(s.Context(), tx, outbox.Event{Subject: subject, Type: "shop.placed", Data: id}))
	}
	must(s.T, end(tx))
}

func (s *shop) awaitRows(want int) {
	natstest.Eventually(s, fmt.Sprint("the outbox has ", want, " rows"), func() bool {
		var rows int
		return s.db.QueryRow("SELECT COUNT(*) FROM sagajet_outbox").Scan(&rows) == nil && rows == want
	})
}

// started returns the inputs of the journal's starts, by saga.
func (s *shop) started() map[string]string {
	inputs := map[string]string{}
	must(s.T, jet.Scan(s.Context(), s.bus.JournalStream(), jet.Range{Filter: "sagajet.default.in.*.start"}, func(m jet.Message) error {
		e, err := events.Decode[events.Start](m.Data)
		if err != nil {
			return err
		}
		if want := s.bus.Namespace.Input(events.Partition(e.Data.Saga, s.bus.Layout.Partitions), events.KindStart); m.Subject != want {
			return fmt.Errorf("a start is on %s, want %s", m.Subject, want)
		}
		inputs[e.Data.Saga] = string(e.Data.Input)
		return nil
	}))
	return inputs
}

func (s *shop) emitted() (data []string) {
	must(s.T, jet.Scan(s.Context(), s.events, jet.Range{Filter: "shop.>"}, func(m jet.Message) error {
		var e cloudevent.Event
		err := errors.Join(json.Unmarshal(m.Data, &e), e.Validate())
		data = append(data, string(e.Data()))
		return err
	}))
	return data
}

func TestWhatCommitsIsPublishedAndWhatRollsBackIsNot(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, kind string) {
		s := newShop(t, dbtest.URL(t, kind))
		ids := []string{"Ünï/çode *"}
		for i := range 199 {
			ids = append(ids, fmt.Sprint("order-", i))
		}
		s.order((*sql.Tx).Rollback, "shop.orders", "rolled-back")
		s.order((*sql.Tx).Commit, "shop.orders", ids...)
		s.relay()
		s.relay()
		s.awaitRows(0)
		started := s.started()
		if len(started) != len(ids) || started[ids[0]] != `[9007199254740993,19.90]` || len(s.emitted()) != len(ids) {
			t.Errorf("%d starts and %d events, want %d of each; the first input is %s", len(started), len(s.emitted()), len(ids), started[ids[0]])
		}
	})
}

func TestAPgxTransactionStartsASaga(t *testing.T) {
	t.Parallel()
	url, ctx := dbtest.URL(t, dbtest.Postgres), t.Context()
	s := newShop(t, url)
	pool, err := pgxpool.New(ctx, url)
	must(t, err)
	t.Cleanup(pool.Close)
	store, err := pgxguard.New(pool, pgxguard.Config{})
	must(t, err)
	box, err := outbox.New(store, quiet)
	must(t, err)
	for id, fault := range map[string]error{"kept": nil, "dropped": errors.New("roll back")} {
		_ = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			return errors.Join(box.Start(ctx, tx, outbox.StartRequest{Name: "checkout", ID: id}), fault)
		})
	}
	natstest.Run(t, func(ctx context.Context) error { return box.Relay(ctx, s.bus.JS) })
	s.awaitRows(0)
	if got := fmt.Sprint(s.started()); got != "map[kept:null]" {
		t.Errorf("started %s", got)
	}
}

func TestAnEventThatNoStreamTakesIsKeptAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.URL(t, dbtest.SQLite))
	s.order((*sql.Tx).Commit, "depot.orders", "a")
	s.order((*sql.Tx).Commit, "shop.orders", "b")
	s.relay()
	s.awaitRows(1)
	_, err := s.bus.JS.UpdateStream(t.Context(), jetstream.StreamConfig{Name: "SHOP", Subjects: []string{"shop.>", "depot.>"}})
	must(t, err)
	s.awaitRows(0)
	if msg, err := s.events.GetLastMsgForSubject(t.Context(), "depot.orders"); err != nil || !strings.Contains(string(msg.Data), `"data":"a"`) {
		t.Errorf("the kept event is %v (%v)", msg, err)
	}
}

func TestStartsWaitWhileTheJournalIsNearlyFullAndEventsDoNot(t *testing.T) {
	t.Parallel()
	s := newShop(t, dbtest.URL(t, dbtest.SQLite))
	_, err := s.bus.Journal.Publish(t.Context(), s.bus.Namespace.Command("filler"), make([]byte, 800<<10))
	must(t, err)
	s.relay()
	for i, id := range []string{"a", "b"} {
		s.order((*sql.Tx).Commit, "shop.orders", id)
		s.awaitRows(i + 1)
	}
	if len(s.started()) != 0 || len(s.emitted()) != 2 {
		t.Fatalf("started %v and emitted %v", s.started(), s.emitted())
	}
	must(t, s.bus.JournalStream().Purge(t.Context()))
	s.awaitRows(0)
	if len(s.started()) != 2 {
		t.Errorf("started %v", s.started())
	}
}

func TestBadMessagesAreRefusedBeforeTheyAreWritten(t *testing.T) {
	t.Parallel()
	store, err := sqlguard.New(dbtest.Open(t, dbtest.URL(t, dbtest.SQLite)), sqlguard.Config{})
	must(t, err)
	box, err := outbox.New(store, quiet)
	must(t, err)
	start := func(s outbox.StartRequest) error { return box.Start(t.Context(), nil, s) }
	emit := func(subject, kind string) error {
		return box.Emit(t.Context(), nil, outbox.Event{Subject: subject, Type: kind})
	}
	for want, err := range map[string]error{
		"the saga id is empty":      start(outbox.StartRequest{Name: "a"}),
		"the saga's name":           start(outbox.StartRequest{Name: "a b", ID: "1"}),
		"may have 256 KiB":          start(outbox.StartRequest{Name: "a", ID: "1", Input: strings.Repeat("x", events.MaxPayloadBytes)}),
		"cannot be written as JSON": start(outbox.StartRequest{Name: "a", ID: "1", Input: json.RawMessage("{")}),
		"the event's type":          emit("a", ""),
		"with no space":             emit("a b", "t"),
		"a wildcard":                emit("a.*", "t"),
		"an empty token":            emit("a.", "t"),
		"$, which is reserved":      emit("$KV.a.b", "t"),
		"sagajet., which":           emit("sagajet.default.cmd.bank", "t"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := box.Relay(t.Context(), natstest.Server(t).JetStream()); !errors.Is(err, participant.ErrSchema) {
		t.Errorf("a relay with no table ended with %v", err)
	}
}

func TestRowsThatOnlyASilentSubscriberHearsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	s := newShop(t, "sqlite:"+t.TempDir()+"/shop.db")
	_, err := s.bus.JS.Conn().Subscribe("silent.>", func(*nats.Msg) {})
	must(t, err)
	const silent = 300
	tx, err := s.db.Begin()
	must(t, err)
	for i := range silent {
		must(t, s.box.Emit(t.Context(), tx, outbox.Event{Subject: fmt.Sprint("silent.", i), Type: "lost"}))
	}
	must(t, tx.Commit())
	s.order((*sql.Tx).Commit, "shop.orders", "a", "b")
	s.relay()
	s.awaitRows(silent)
	if started, emitted := s.started(), s.emitted(); len(started) != 2 || len(emitted) != 2 {
		t.Errorf("started %v, and emitted %v", started, emitted)
	}
}
