package integration

import (
	"encoding/json"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

// snapshot is what `nats stream backup` writes, taken through the same API.
type snapshot struct {
	Config json.RawMessage `json:"config"`
	State  json.RawMessage `json:"state"`

	stream string
	chunks [][]byte
}

func api(site *sagarun.Site, subject string, request []byte, answer any) {
	site.T.Helper()
	msg, err := site.JS.Conn().RequestWithContext(site.Ctx, subject, request)
	if must(site.T, err); strings.Contains(string(msg.Data), `"error":`) {
		site.T.Fatalf("%s: %s", subject, msg.Data)
	}
	if answer != nil {
		must(site.T, json.Unmarshal(msg.Data, answer))
	}
}

func backUp(site *sagarun.Site, stream string) snapshot {
	inbox, s := site.JS.Conn().NewInbox(), snapshot{stream: stream}
	chunks, err := site.JS.Conn().SubscribeSync(inbox)
	must(site.T, err)
	api(site, "$JS.API.STREAM.SNAPSHOT."+stream, []byte(`{"deliver_subject":"`+inbox+`"}`), &s)
	for {
		chunk, err := chunks.NextMsgWithContext(site.Ctx)
		if must(site.T, err); len(chunk.Data) == 0 {
			return s
		}
		if s.chunks = append(s.chunks, chunk.Data); chunk.Reply != "" {
			must(site.T, chunk.Respond(nil))
		}
	}
}

func restore(site *sagarun.Site, snapshots ...snapshot) {
	for _, s := range snapshots {
		var ready struct {
			Subject string `json:"deliver_subject"`
		}
		request, _ := json.Marshal(s)
		api(site, "$JS.API.STREAM.RESTORE."+s.stream, request, &ready)
		for _, chunk := range append(s.chunks, nil) {
			api(site, ready.Subject, chunk, nil)
		}
	}
}

func TestBackupTakenInTheDocumentedOrderRestoresAndFinishesItsSagas(t *testing.T) {
	t.Parallel()
	const sagas = 30
	const definition = `{name: w, steps: [{name: one, wait: one}, {name: a, do: work.a}, {name: two, wait: two}, {name: b, do: work.a}]}`
	site := sagarun.New(t)
	stop := site.Coordinate(definition)
	var ran atomic.Int64
	stopService := site.Serve("work", noOp("a", &ran))
	inParallel(sagas, 8, func(i int) { site.Start("w", strconv.Itoa(i), strings.Repeat("x", 2000)) })

	earlyJournal := backUp(site, jet.JournalName(""))
	state := backUp(site, jet.BucketStream(jet.StateBucket("")))
	inParallel(sagas, 8, func(i int) { // the installation goes on while it is backed up
		signal(site, strconv.Itoa(i), "one")
		_, err := site.Client.WaitUntil(site.Ctx, strconv.Itoa(i), "a")
		must(t, err)
	})
	journal, meta := backUp(site, jet.JournalName("")), backUp(site, jet.BucketStream(jet.MetaBucket("")))
	guards, lateState := backUp(site, jet.BucketStream(jet.GuardBucket("", "work"))), backUp(site, jet.BucketStream(jet.StateBucket("")))
	stop()
	stopService()

	restored := sagarun.New(t)
	restore(restored, state, journal, meta, guards)
	restored.CoordinateWith(coordinator.Config{})
	restored.Serve("work", noOp("a", &ran))
	inParallel(sagas, 8, func(i int) {
		signal(restored, strconv.Itoa(i), "two")
		restored.Await(strconv.Itoa(i), "the saga is complete", is(events.Completed))
	})
	if ran.Load() != 2*sagas {
		t.Errorf("%d steps ran for %d sagas of two", ran.Load(), sagas)
	}

	misordered := sagarun.New(t)
	restore(misordered, earlyJournal, lateState, meta)
	c, err := coordinator.New(misordered.JS, coordinator.Config{})
	must(t, err)
	if err := c.Run(misordered.Ctx); err == nil || !strings.Contains(err.Error(), "behind the state") {
		t.Errorf("a journal from before the state gave %v", err)
	}
}
