package integration

import (
	"context"
	"errors"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/core/retention"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/nats/worker"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

// crashable is a site whose server can be replaced by one that starts from what a kill -9 would leave on disk.
type crashable struct {
	*sagarun.Site
	dir string
}

func newCrashable(t *testing.T, dir string) crashable {
	server, err := embedded.Start(embedded.Config{Dir: dir, NoSync: true})
	must(t, err)
	t.Cleanup(server.Close)
	return crashable{sagarun.At(t, server.URL()), dir}
}

func (c crashable) crash(t *testing.T) (after crashable) {
	natstest.Eventually(t, "the files are copied while none is being removed", func() bool {
		after.dir = t.TempDir()
		return os.CopyFS(after.dir, os.DirFS(c.dir)) == nil
	})
	return newCrashable(t, after.dir)
}

// pinBlock writes a key that stays, so that the server keeps the file that holds the old values.
func pinBlock(t *testing.T, bucket *jet.Bucket) {
	_, err := bucket.Put(t.Context(), "pin", nil)
	must(t, err)
}

func TestDroppedSagasStayDroppedWhenACrashBringsTheirHeadsBack(t *testing.T) {
	const sagas = 5
	for name, floor := range map[string]bool{"dropped by this build": true, "deleted with no floor": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := newCrashable(t, t.TempDir())
			config := coordinator.Config{Definitions: sagarun.Parse(t, `
			{name: order, deadline: 4s, steps: [{name: a, do: work.a, compensate: work.undo}, {name: b, do: work.a, compensate: work.undo}]}
			---
			{name: waiting, steps: [{name: go, wait: go}]}`)}
			if floor {
				config.Retention = time.Second
			}
			var refunds atomic.Int64
			work := participant.Action[any, int]{
				Name: "a", UndoName: "undo",
				Do:   func(context.Context, participant.Call[any]) (int, error) { return 1, nil },
				Undo: func(context.Context, participant.UndoCall[any, int]) (bool, error) { return refunds.Add(1) > 0, nil },
			}
			stop, stopWork := site.CoordinateWith(config), site.Serve("work", work)
			s := site.Store()
			pinBlock(t, s.State)
			site.Start("waiting", "waiting", nil)
			for i := range sagas {
				must(t, site.Run("order", strconv.Itoa(i), nil).Err())
			}
			ended := time.Now()
			if !floor {
				awaitKeys(site.Site, s, record.Hints, 1)
				deleteWithNoFloor(site.Site, sagas)
			}
			awaitKeys(site.Site, s, record.Heads, 1)
			natstest.Eventually(t, "the deadlines have passed", func() bool { return time.Since(ended) > 4*time.Second })
			stop()
			stopWork()

			site = site.crash(t)
			if heads, err := site.Store().State.Count(site.Ctx, record.Heads); err != nil || heads == 1 {
				t.Fatalf("the server brought no head back, so this test shows nothing (%v)", err)
			}
			page, err := site.Client.List(site.Ctx, client.ListRequest{})
			if _, getErr := site.Client.Get(site.Ctx, "0"); err != nil || len(page.Sagas) != 1 || !errors.Is(getErr, client.ErrNotFound) {
				t.Errorf("the list has %d sagas (%v), and reading a dropped one gives %v", len(page.Sagas), err, getErr)
			}
			site.CoordinateWith(config)
			site.Serve("work", work)
			for i := range sagas {
				again, err := site.Client.Run(site.Ctx, client.StartRequest{Name: "order", ID: strconv.Itoa(i)})
				if floor && (err != nil || again.Error.Code != events.CodeIDReused) || !floor && !errors.Is(err, client.ErrConflict) {
					t.Errorf("a repeated start gives %+v and %v", again, err)
				}
			}
			_, err = site.Client.Signal(site.Ctx, client.SignalRequest{ID: "waiting", Signal: "go"})
			must(t, err)
			if !floor {
				_, err = site.Client.Operate(site.Ctx, client.OperateRequest{ID: "0", Verb: events.VerbAbandon})
				must(t, err)
				s := site.Store()
				awaitApplied(site.Site, s)
				if msg, err := s.JournalStream().GetLastMsgForSubject(site.Ctx, s.Namespace.Command("work")); err == nil {
					t.Errorf("a command was sent: %s", msg.Data)
				}
			}
			if refunds.Load() > 0 {
				t.Errorf("%d steps of completed sagas were refunded", refunds.Load())
			}
		})
	}
}

// awaitApplied returns the journal's last sequence, once the position has passed it.
func awaitApplied(site *sagarun.Site, s *store.Store) uint64 {
	info, err := s.JournalInfo(site.Ctx)
	must(site.T, err)
	natstest.Eventually(site.T, "the journal is applied", func() bool {
		applied, _ := s.Applied(site.Ctx)
		return applied >= info.State.LastSeq
	})
	return info.State.LastSeq
}

// deleteWithNoFloor drops sagas as the first release did.
func deleteWithNoFloor(site *sagarun.Site, sagas int) {
	s := site.Store()
	must(site.T, s.JournalStream().Purge(site.Ctx, jetstream.WithPurgeSequence(awaitApplied(site, s))))
	for i := range sagas {
		entry, err := s.State.Get(site.Ctx, record.Key(strconv.Itoa(i)))
		must(site.T, err, s.State.Delete(site.Ctx, entry.Revision))
	}
}

func TestDroppedParkedEventStaysDroppedAfterACrash(t *testing.T) {
	t.Parallel()
	site := newCrashable(t, t.TempDir())
	s := natstest.Bus(t, site.JS)
	for _, seq := range []uint64{1, 2, 2} { // the second is parked twice, so it has an older value
		must(t, site.Store().Park(site.Ctx, store.Parked{Subject: s.Namespace.Early(), Seq: seq}))
	}
	parked, err := site.Client.Parked(site.Ctx)
	must(t, err)
	must(t, site.Client.DropParked(site.Ctx, parked[1].ID))

	site = site.crash(t)
	awaitMeta := func(filter string, want uint64) {
		natstest.Eventually(t, filter+" is as wanted", func() bool {
			count, err := site.Store().Meta.Count(site.Ctx, filter)
			return err == nil && count == want
		})
	}
	awaitMeta("parked.*", 2)
	left, err := site.Client.Parked(site.Ctx)
	if _, retryErr := site.Client.RetryParked(site.Ctx, parked[1].ID); err != nil || len(left) != 1 || !errors.Is(retryErr, client.ErrNotFound) {
		t.Errorf("%d events are parked (%v), and retrying the dropped one gives %v", len(left), err, retryErr)
	}
	must(t, site.Client.DropParked(site.Ctx, parked[0].ID))
	site.Coordinate(waitSaga)
	awaitMeta("parked.*", 0)
	awaitMeta("settled.*", 0)
}

func TestExpiredGuardRecordDoesNotComeBackAfterACrash(t *testing.T) {
	t.Parallel()
	site := newCrashable(t, t.TempDir())
	open := func() *worker.KV {
		kv, err := worker.OpenKV(site.Ctx, natstest.Bus(t, site.JS), "work", worker.BucketSettings{Retention: time.Second})
		must(t, err)
		return kv
	}
	kv := open()
	claimed, err := kv.Swap(site.Ctx, "step", []byte("claimed"), 0, time.Time{})
	must(t, err)
	_, err = kv.Swap(site.Ctx, "step", []byte("succeeded"), claimed, time.Time{})
	must(t, err)
	pins := 0
	natstest.Eventually(t, "the record expires", func() bool {
		pins++
		_, pinErr := kv.Swap(site.Ctx, strconv.Itoa(pins), nil, 0, time.Time{})
		_, revision, err := kv.Load(site.Ctx, "step")
		return pinErr == nil && err == nil && revision == 0
	})
	site = site.crash(t)
	if value, revision, err := open().Load(site.Ctx, "step"); err != nil || revision != 0 {
		t.Errorf("the record is %q (%v)", value, err)
	}
}

// Copying a bucket key by key numbers its revisions anew, so they all fall below the floor that was copied with them.
func TestFloorThatWasCopiedFromAnotherBucketDropsNothing(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(waitSaga)
	site.Start("w", "s", nil)
	_, err := site.Store().State.Put(site.Ctx, retention.FloorKey, []byte(`{"format":1,"revision":1000000}`))
	must(t, err)
	if page, err := site.Client.List(site.Ctx, client.ListRequest{}); err != nil || len(page.Sagas) != 1 {
		t.Errorf("the listing is %+v, with %v", page, err)
	}
}
