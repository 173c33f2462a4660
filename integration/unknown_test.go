package integration

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

func TestStartThatIsRefusedForItsNameIsNotStoredAndNeverRuns(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: other, steps: [{name: go, wait: go}]}`)()
	before := lastSequences(site)
	if _, err := site.Client.Start(site.Ctx, client.StartRequest{Name: "w", ID: "refused"}); !errors.Is(err, client.ErrUnknownSaga) {
		t.Fatal(err)
	}
	if after := lastSequences(site); after != before {
		t.Errorf("%d messages were written", after-before)
	}
	site.Coordinate(waitSaga)
	site.Start("w", "refused", "another input, which would conflict")
}

// unaware is a deposed leader that has not heard of any definition, for a number of reads.
type unaware struct {
	jetstream.JetStream
	reads *atomic.Int32
}

type unawareStream struct {
	jetstream.Stream
	reads *atomic.Int32
}

func (u unaware) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := u.JetStream.Stream(ctx, name)
	return unawareStream{stream, u.reads}, err
}

func (u unawareStream) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	if strings.HasSuffix(subject, ".current.w") && u.reads.Add(-1) >= 0 {
		return nil, jetstream.ErrMsgNotFound
	}
	return u.Stream.GetLastMsgForSubject(ctx, subject)
}

func TestStaleReadOfADefinitionRefusesNoStart(t *testing.T) {
	t.Parallel()
	site, stale := sagarun.New(t), new(atomic.Int32)
	c, err := coordinator.New(unaware{site.JS, stale}, coordinator.Config{Definitions: sagarun.Parse(t, waitSaga), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	natstest.Run(t, c.Run)
	natstest.Eventually(t, "the coordinator is ready", c.Serving)
	stale.Store(5)
	site.Start("w", "s", nil)
	if stale.Load() > 0 {
		t.Error("the saga began before the reads were fresh")
	}
}

func TestAcceptedStartWhoseDefinitionIsDamagedIsParkedThoughJunkFillsTheParking(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.CoordinateWith(coordinator.Config{MaxBytes: 1 << 20, Definitions: sagarun.Parse(t, waitSaga)})()
	hasty, err := client.New(site.JS, client.Config{ConfirmTimeout: time.Millisecond})
	must(t, err)
	defer hasty.Close()
	_, err = hasty.Start(site.Ctx, client.StartRequest{Name: "w", ID: "s"})
	must(t, err)

	s, junk := site.Store(), 0
	for ; ; junk++ {
		err := s.Park(site.Ctx, store.Parked{Trigger: "flooded", Seq: uint64(junk), Body: make([]byte, 20<<10)})
		if errors.Is(err, jet.ErrFull) {
			break
		}
		must(t, err)
	}
	must(t, s.Meta.Purge(site.Ctx, "definition.>", 0))
	site.CoordinateWith(coordinator.Config{Logger: slog.New(slog.DiscardHandler)})
	start := awaitParked(site, junk+1)[junk]

	_, err = site.Client.Define(site.Ctx, client.DefineRequest{Definitions: sagarun.Parse(t, waitSaga)})
	must(t, err)
	_, err = site.Client.RetryParked(site.Ctx, start.ID)
	must(t, err)
	site.Await("s", "it runs once it is defined again", is(events.Running))
}
