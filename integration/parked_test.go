package integration

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

func TestRequestThatIsRefusedAfterItsSenderLeftIsParked(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: w, steps: [{name: go, wait: go}]}`)()
	hasty, err := client.New(site.JS, client.Config{ConfirmTimeout: 50 * time.Millisecond})
	must(t, err)
	defer hasty.Close()
	for _, input := range []string{`{"a":1}`, `{"a":1}`, `{"a":2}`} {
		_, err := hasty.Start(site.Ctx, client.StartRequest{Name: "w", ID: "x", Input: raw(input)})
		must(t, err)
	}
	_, err = hasty.Signal(site.Ctx, client.SignalRequest{ID: "nobody", Signal: "go"})
	must(t, err)
	site.CoordinateWith(coordinator.Config{})
	for _, m := range awaitParked(site, 2) {
		if m.Saga != "nobody" && (!strings.Contains(m.Body, `{"a":2}`) || !strings.Contains(m.Reason, "another input")) {
			t.Errorf("%+v", m)
		}
	}
}

func TestResultThatWasParkedForADamagedRecordIsAppliedOnRetry(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	stop := site.Coordinate(`{name: w, steps: [{name: a, do: work.a, timeout: 1h}]}`)
	site.Start("w", "s", nil)
	stop()
	state, key := site.Store().State, record.Key("s")
	whole, err := state.Get(site.Ctx, key)
	must(t, err)
	_, err = state.Put(site.Ctx, key, []byte("damaged"))
	must(t, err)
	site.CoordinateWith(coordinator.Config{})
	site.Serve("work", noOp("a", new(atomic.Int64)))
	var result client.ParkedEvent
	natstest.Eventually(t, "the result is parked", func() bool {
		parked, _ := site.Client.Parked(site.Ctx)
		for _, result = range parked {
			if strings.Contains(result.Subject, ".result.") {
				return true
			}
		}
		return false
	})
	if _, err := site.Client.RetryParked(site.Ctx, result.ID); !errors.Is(err, record.ErrDamaged) {
		t.Errorf("a retry while the record is damaged: %v", err)
	}
	_, err = state.Put(site.Ctx, key, whole.Value)
	must(t, err)
	if retried, err := site.Client.RetryParked(site.Ctx, result.ID); err != nil || !retried.Confirmed || retried.Saga.Status != events.Completed {
		t.Errorf("%+v, %v", retried, err)
	}
}
