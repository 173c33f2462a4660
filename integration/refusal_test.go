package integration

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

const waitSaga = `{name: w, steps: [{name: go, wait: go}]}`

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func editStream(site *sagarun.Site, name string, edit func(*jetstream.StreamConfig)) {
	info, err := jet.StreamInfo(site.Ctx, site.JS, name)
	must(site.T, err)
	edit(&info.Config)
	_, err = site.JS.UpdateStream(site.Ctx, info.Config)
	must(site.T, err)
}

func editRecord(site *sagarun.Site, s *store.Store, id, old, replacement string) {
	entry, err := s.State.Get(site.Ctx, record.Key(id))
	must(site.T, err)
	_, err = s.State.Put(site.Ctx, entry.Key, bytes.Replace(entry.Value, []byte(old), []byte(replacement), 1))
	must(site.T, err)
}

func emptyJournal(site *sagarun.Site, s *store.Store) {
	config := s.JournalStream().CachedInfo().Config
	must(site.T, site.JS.DeleteStream(site.Ctx, config.Name))
	_, err := site.JS.CreateStream(site.Ctx, config)
	must(site.T, err)
}

func lastSequences(site *sagarun.Site) (sum uint64) {
	for info := range site.JS.ListStreams(site.Ctx).Info() {
		sum += info.State.LastSeq
	}
	return sum
}

func TestUnsafeInstallationIsRefusedWithTheRemedyAndLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(*sagarun.Site, *store.Store, *coordinator.Config)
		remedy string
	}{
		"eviction": {func(site *sagarun.Site, _ *store.Store, _ *coordinator.Config) {
			editStream(site, jet.JournalName(""), func(c *jetstream.StreamConfig) { c.Discard = jetstream.DiscardOld })
		}, "set discard to new"},
		"stale reads": {func(site *sagarun.Site, _ *store.Store, _ *coordinator.Config) {
			editStream(site, jet.BucketStream(jet.StateBucket("")), func(c *jetstream.StreamConfig) { c.AllowDirect = true })
		}, "unset allow direct"},
		"partitions": {func(_ *sagarun.Site, _ *store.Store, c *coordinator.Config) { c.Partitions = 3 }, "ask for 8"},
		"newer layout": {func(site *sagarun.Site, _ *store.Store, _ *coordinator.Config) {
			editStream(site, jet.JournalName(""), func(c *jetstream.StreamConfig) { c.Metadata["sagajet.layout"] = "2" })
		}, "upgrade"},
		"newer record": {func(site *sagarun.Site, s *store.Store, _ *coordinator.Config) {
			editRecord(site, s, "s", `"format":1`, `"format":2`)
		}, "upgrade"},
		"shorter journal": {func(site *sagarun.Site, s *store.Store, _ *coordinator.Config) { emptyJournal(site, s) }, "from one backup"},
		"rewritten journal": {func(site *sagarun.Site, s *store.Store, _ *coordinator.Config) {
			emptyJournal(site, s)
			for range 200 {
				publish(site, s, s.Namespace.Mark(), []byte("{}"))
			}
		}, "from one backup"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := sagarun.New(t)
			stop := site.Coordinate(waitSaga)
			site.Start("w", "s", nil)
			stop()
			config := coordinator.Config{Definitions: sagarun.Parse(t, `{name: other, steps: [{name: go, wait: go}]}`), Logger: site.Log}
			c.spoil(site, site.Store(), &config)
			before := lastSequences(site)
			refusing, err := coordinator.New(site.JS, config)
			must(t, err)
			if err := refusing.Run(site.Ctx); err == nil || !strings.Contains(err.Error(), c.remedy) {
				t.Errorf("Run gave %v, want %q", err, c.remedy)
			}
			if after := lastSequences(site); after != before {
				t.Errorf("%d messages were written", after-before)
			}
		})
	}
}

func TestDamagedRecordStopsOnlyItsOwnSagaAndLosesNoRequest(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	config := coordinator.Config{Partitions: 1, Definitions: sagarun.Parse(t, waitSaga), Logger: slog.New(slog.DiscardHandler)}
	stop := site.CoordinateWith(config)
	site.Start("w", "damaged", nil)
	stop()
	s := site.Store()
	editRecord(site, s, "damaged", `"steps":[`, `"steps":[7,`)
	site.CoordinateWith(config)
	signal := func(ctx context.Context, id string) error {
		_, err := site.Client.Signal(ctx, client.SignalRequest{ID: id, Signal: "go"})
		return err
	}
	if err := signal(site.Ctx, "damaged"); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("the signal gave %v", err)
	}
	site.Start("w", "sound", nil)
	must(t, signal(site.Ctx, "sound"))
	site.Await("sound", "the other saga is complete", is(events.Completed))

	parked := awaitParked(site, 1)
	editRecord(site, s, "damaged", `"steps":[7,`, `"steps":[`)
	_, err := site.Client.RetryParked(site.Ctx, parked[0].ID)
	must(t, err)
	site.Await("damaged", "the mended saga is complete", is(events.Completed))
}

func TestServerThatCannotCarryTheLargestMessageIsRefused(t *testing.T) {
	t.Parallel()
	site := sagarun.At(t, proctest.StartNATS(t, "", "max_payload: 256KB"))
	refusing, err := coordinator.New(site.JS, coordinator.Config{Logger: site.Log})
	must(t, err)
	if err := refusing.Run(site.Ctx); err == nil || !strings.Contains(err.Error(), "max_payload") || lastSequences(site) != 0 {
		t.Errorf("Run gave %v, after %d writes", err, lastSequences(site))
	}
}
