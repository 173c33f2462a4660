package integration

import (
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

func awaitKeys(site *sagarun.Site, s *store.Store, filter string, want uint64) {
	site.T.Helper()
	natstest.Eventually(site.T, strconv.FormatUint(want, 10)+" keys match "+filter, func() bool {
		count, err := s.State.Count(site.Ctx, filter)
		return err == nil && count == want
	})
}

func TestRetentionDropsOnlyWhatHasEndedAndOwesNothing(t *testing.T) {
	// With few to drop, heads are deleted one by one; with many, the kept ones are moved and the rest purged.
	for _, ended := range []int{3, 600} {
		t.Run(strconv.Itoa(ended), func(t *testing.T) {
			t.Parallel()
			site := sagarun.New(t)
			config := coordinator.Config{Retention: time.Second, Definitions: sagarun.Parse(t, `
			{name: quick, steps: [{name: nap, sleep: 1ms}]}
			---
			{name: waiting, steps: [{name: go, wait: go}], output: "${size(input)}"}
			---
			{name: owing, steps: [{name: a, do: work.fail}]}
			---
			{name: stuck, steps: [{name: a, do: work.fail, pivot: true}]}`)}
			stop := site.CoordinateWith(config)
			site.Serve("work", do("fail", func(call) (any, error) { return nil, participant.Fail("broken", "") }))
			large := strings.Repeat("x", 5000)
			site.Start("waiting", "waiting", large)
			site.Run("owing", "owing", nil)
			site.Run("stuck", "stuck", nil)
			site.Run("stuck", "abandoned", large)
			if _, err := site.Client.Operate(site.Ctx, client.OperateRequest{ID: "abandoned", Verb: events.VerbAbandon}); err != nil {
				t.Fatal(err)
			}
			site.Run("quick", "large", large)
			inParallel(ended, 64, func(i int) { site.Run("quick", strconv.Itoa(i), nil) })

			s := site.Store()
			awaitKeys(site, s, record.Heads, 3)
			awaitKeys(site, s, record.AllPages, 1)
			awaitKeys(site, s, record.Hints, 3)
			natstest.Eventually(t, "the journal is trimmed", func() bool {
				info, err := s.JournalInfo(site.Ctx)
				return err == nil && info.State.Msgs < 5
			})
			stop()
			site.CoordinateWith(config)
			for id, status := range map[string]events.Status{"waiting": events.Running, "owing": events.Compensated, "stuck": events.Stuck} {
				site.Await(id, "it is still there", is(status))
			}
			if _, err := site.Client.Signal(site.Ctx, client.SignalRequest{ID: "waiting", Signal: "go"}); err != nil {
				t.Fatal(err)
			}
			if again := site.Run("quick", "0", "another input"); again.Err() != nil {
				t.Error(again.Err())
			}
			awaitKeys(site, s, record.Heads, 2)
			awaitKeys(site, s, record.AllPages, 0)
			awaitKeys(site, s, record.Hints, 2)
		})
	}
}

func TestFullStoreRefusesStartsAndAcceptedSagasFinish(t *testing.T) {
	for _, coordinated := range []bool{true, false} {
		t.Run("coordinator up "+strconv.FormatBool(coordinated), func(t *testing.T) {
			t.Parallel()
			site := sagarun.New(t)
			config := coordinator.Config{MaxBytes: 2 << 20, Definitions: sagarun.Parse(t, threeSteps)}
			stop := site.CoordinateWith(config)
			var ran atomic.Int64
			site.ServeWith(t.Context(), participant.Config{Service: "work", BucketBytes: 64 << 20}, noOp("a", &ran), noOp("b", &ran), noOp("c", &ran))
			if !coordinated {
				stop()
			}
			hasty, err := client.New(site.JS, client.Config{ConfirmTimeout: time.Millisecond})
			if err != nil {
				t.Fatal(err)
			}
			defer hasty.Close()
			accepted := 0
			for ; ; accepted++ {
				_, err := hasty.Start(site.Ctx, client.StartRequest{Name: "three", ID: strconv.Itoa(accepted), Input: strings.Repeat("x", 900)})
				if errors.Is(err, client.ErrFull) && strings.Contains(err.Error(), "new sagas are refused") {
					break
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			if !coordinated {
				site.CoordinateWith(config)
			}
			for i := range accepted {
				if s, err := site.Client.Wait(site.Ctx, strconv.Itoa(i)); err != nil || s.Err() != nil {
					t.Fatalf("saga %d of %d: %v, %+v", i, accepted, err, s)
				}
			}
			if accepted < 20 || ran.Load() != 3*int64(accepted) {
				t.Errorf("%d steps ran for %d sagas", ran.Load(), accepted)
			}
		})
	}
}

func TestStartThatMayBeStoredIsNotThenRefusedForLackOfRoom(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.CoordinateWith(coordinator.Config{MaxBytes: 1 << 20, Definitions: sagarun.Parse(t, waitSaga)})
	s := site.Store()
	acknowledge := func(on bool) {
		editStream(site, jet.JournalName(""), func(c *jetstream.StreamConfig) { c.NoAck = !on })
	}
	acknowledge(false)
	started := make(chan error, 1)
	go func() {
		_, err := site.Client.Start(site.Ctx, client.StartRequest{Name: "w", ID: "s"})
		started <- err
	}()
	site.Await("s", "the saga runs, though its start is not acknowledged", is(events.Running))
	_, err := s.State.Put(site.Ctx, "filler", make([]byte, 800<<10))
	must(t, err)
	acknowledge(true)
	must(t, <-started)
}
