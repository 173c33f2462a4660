package integration

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

// BenchmarkLock runs BenchmarkThreeSteps's saga, unsynced, after a lock. Run it with -benchtime 10000x.
func BenchmarkLock(b *testing.B) {
	for _, c := range []struct{ name, lock string }{{"none", ""}, {"keys_differ", `"${saga.id}"`}, {"one_key", "till"}} {
		b.Run(c.name, func(b *testing.B) {
			site, definitions := benchSite(b, false), sagarun.Parse(b, threeSteps)
			site.Ctx = b.Context()
			if c.lock != "" {
				locking := sagarun.Parse(b, "{name: x, steps: [{name: key, lock: "+c.lock+"}]}")
				definitions[0].Steps = append(locking[0].Steps, definitions[0].Steps...)
			}
			site.CoordinateWith(coordinator.Config{Definitions: definitions})
			var ran atomic.Int64
			site.Serve("work", noOp("a", &ran), noOp("b", &ran), noOp("c", &ran))
			b.ResetTimer()
			inParallel(b.N, 256, func(i int) {
				if s, err := site.Client.Run(b.Context(), client.StartRequest{Name: "three", ID: "s" + strconv.Itoa(i)}); err != nil || s.Err() != nil {
					b.Error(err, s)
				}
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sagas/s")
		})
	}
}

// BenchmarkWaiting measures what sagas cost a coordinator, in a process of its own, while they wait for ten seconds.
// Run it with -benchtime 1x.
func BenchmarkWaiting(b *testing.B) {
	for _, c := range []struct {
		name, steps string
		sagas       int
	}{
		{"completion", "{name: a, do: work.a, await: true}", 100_000},
		{"lock", "{name: key, lock: till}, {name: go, wait: go}", 10_001},
	} {
		b.Run(c.name, func(b *testing.B) {
			site := benchSite(b, false)
			site.Ctx = b.Context()
			process := proctest.Start(b, "coordinator", nil, "coordinator", "serve", "-s", site.URL)
			process.Await("msg=ready")
			_, err := site.Client.Define(site.Ctx, client.DefineRequest{Definitions: sagarun.Parse(b, "{name: w, steps: ["+c.steps+"]}")})
			must(b, err)
			site.Serve("work", noOp("a", new(atomic.Int64)))
			inParallel(c.sagas, 256, func(i int) { site.Start("w", strconv.Itoa(i), i) })
			store := site.Store()
			// written counts the writes to the journal and the state.
			written := func() uint64 {
				journal, err := store.JournalInfo(site.Ctx)
				state, stateErr := store.StateInfo(site.Ctx)
				must(b, err, stateErr)
				return journal.State.LastSeq + state.State.LastSeq
			}
			natstest.Eventually(b, "all wait", func() bool {
				before := written()
				time.Sleep(3 * time.Second) // longer than a coordinator takes to store its position
				return written() == before
			})
			before := written()
			time.Sleep(10 * time.Second)
			b.ReportMetric(float64(written()-before), "writes")
			b.ReportMetric(peakMiB(process.Pid()), "peak-MiB")
			if counts, err := site.Client.Counts(site.Ctx); err != nil || counts.ByStatus[events.Running] != c.sagas {
				b.Errorf("%+v, %v", counts, err)
			}
		})
	}
}
