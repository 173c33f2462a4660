//go:build unix

package integration

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

// serveEmbedded runs `coordinator serve` with its own server, on an address that a restart keeps.
func serveEmbedded(t testing.TB, yaml string, flags ...string) (*proctest.Process, *sagarun.Site) {
	dir, address := t.TempDir(), proctest.Address(t)
	definition := writeFile(t, "sagas.yaml", yaml)
	p := proctest.Start(t, "coordinator", nil,
		append([]string{"coordinator", "serve", "--sagas", definition, "--data", dir, "--listen", address}, flags...)...)
	p.Await("msg=ready")
	return p, sagarun.At(t, "nats://"+address)
}

func TestKilledServeFinishesAThousandSagasWithEachEffectOnce(t *testing.T) {
	t.Parallel()
	const sagas = 1000
	serve, site := serveEmbedded(t, `
	name: three
	defaults: {timeout: 5s, retry: {delay: 100ms}, compensate: {timeout: 5s, retry: {delay: 100ms}}}
	steps:
	  - {name: a, do: work.step, compensate: work.undo}
	  - {name: b, do: work.step, compensate: work.undo}
	  - {name: c, do: work.step, compensate: work.undo}
	  - {name: odd, when: "${input % 2 == 1}", fail: {code: odd, message: half of them roll back}}`)
	// The handlers are not idempotent, so that only the guard keeps an effect from happening twice.
	var effects sync.Map
	var calls atomic.Int64
	count := func(key string) {
		n, _ := effects.LoadOrStore(key, new(atomic.Int64))
		n.(*atomic.Int64).Add(1)
		calls.Add(1)
	}
	allStarted := newGate(t)
	site.ServeWith(t.Context(), participant.Config{Service: "work", Store: new(guard.MemoryStore)}, participant.Action[int, any]{
		Name: "step", UndoName: "undo",
		Do: func(_ context.Context, c participant.Call[int]) (any, error) {
			<-allStarted.opened
			count(c.Key)
			return nil, nil
		},
		Undo: func(_ context.Context, c participant.UndoCall[int, any]) (bool, error) {
			count(c.Key)
			return true, nil
		},
	})
	inParallel(sagas, 100, func(i int) { site.Start("three", strconv.Itoa(i), i) })
	allStarted.open()
	for _, done := range []int64{sagas / 2, 2 * sagas} {
		natstest.Eventually(t, "the sagas are in full flight", func() bool { return calls.Load() >= done })
		serve.Kill()
		serve.Restart()
	}
	for i := range sagas {
		s, err := site.Client.Wait(t.Context(), strconv.Itoa(i))
		must(t, err)
		if want := []events.Status{events.Completed, events.Compensated}[i%2]; s.Status != want {
			t.Fatalf("saga %d is %s: %v", i, s.Status, s.Err())
		}
	}
	for key, n := range effects.Range {
		if n.(*atomic.Int64).Load() != 1 {
			t.Errorf("%s happened %d times", key, n.(*atomic.Int64).Load())
		}
	}
	if want := int64(3*sagas + 3*sagas/2); calls.Load() != want {
		t.Errorf("%d effects, want %d", calls.Load(), want)
	}
	verifyAll(site)
}
