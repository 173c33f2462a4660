package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

func noOp(name string, ran *atomic.Int64) participant.Handler {
	return participant.Action[any, any]{
		Name: name, UndoName: "undo_" + name,
		Do:   func(context.Context, participant.Call[any]) (any, error) { ran.Add(1); return nil, nil },
		Undo: func(context.Context, participant.UndoCall[any, any]) (bool, error) { return true, nil },
	}
}

const threeSteps = `
	name: three
	steps:
	  - {name: a, do: work.a, compensate: work.undo_a}
	  - {name: b, do: work.b, compensate: work.undo_b}
	  - {name: c, do: work.c, compensate: work.undo_c}`

func benchSite(b *testing.B, synced bool) *sagarun.Site {
	server, err := embedded.Start(embedded.Config{Dir: b.TempDir(), NoSync: !synced})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(server.Close)
	return sagarun.At(b, server.URL())
}

// inParallel calls do for 0 to n-1, so many at a time.
func inParallel(n, inFlight int, do func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range inFlight {
		workers.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				do(i - 1)
			}
		})
	}
	workers.Wait()
}

// peakMiB returns a process's peak resident memory, or zero where there is no /proc.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024
}

// BenchmarkThreeSteps has the server, the coordinator, the service with its KV guard and the client in one process,
// on loopback connections. Run it with -benchtime 20000x.
func BenchmarkThreeSteps(b *testing.B) {
	for _, mode := range []string{"unsynced", "synced"} {
		b.Run(mode, func(b *testing.B) {
			site := benchSite(b, mode == "synced")
			var ran atomic.Int64
			site.Coordinate(threeSteps)
			site.Serve("work", noOp("a", &ran), noOp("b", &ran), noOp("c", &ran))
			b.ResetTimer()
			inParallel(b.N, 256, func(i int) {
				s, err := site.Client.Run(b.Context(), client.StartRequest{Name: "three", ID: "s" + strconv.Itoa(i), Input: i})
				if err != nil || s.Err() != nil {
					b.Error(err, s)
				}
			})
			b.StopTimer()
			if ran.Load() != 3*int64(b.N) {
				b.Errorf("%d steps ran for %d sagas", ran.Load(), b.N)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sagas/s")
			b.ReportMetric(peakMiB(os.Getpid()), "peak-MiB")
		})
	}
}

// bytesWritten counts what is published to the journal and the buckets, since the state bucket keeps only the last value.
func bytesWritten(site *sagarun.Site) func() float64 {
	var total atomic.Int64
	conn := natstest.Connect(site.T, site.URL).Conn()
	for _, subject := range []string{"$KV.>", "sagajet.*.in.>", "sagajet.*.cmd.>", "sagajet.*.event.>"} {
		if _, err := conn.Subscribe(subject, func(m *nats.Msg) { total.Add(int64(m.Size())) }); err != nil {
			site.T.Fatal(err)
		}
	}
	settle := func() {
		done := make(chan struct{})
		if err := errors.Join(conn.Flush(), conn.Barrier(func() { close(done) })); err != nil {
			site.T.Fatal(err)
		}
		<-done
	}
	settle()
	return func() float64 {
		settle()
		return float64(total.Load())
	}
}

const fanOut = `
	name: fan
	steps:
	  - {name: each, for_each: "${input}", concurrency: 16, do: work.a, compensate: work.undo_a}`

func BenchmarkFanOut(b *testing.B) {
	for _, items := range []int{100, 1000} {
		b.Run(strconv.Itoa(items), func(b *testing.B) {
			site := benchSite(b, false)
			site.Coordinate(fanOut)
			site.Serve("work", noOp("a", new(atomic.Int64)))
			written, n := bytesWritten(site), 0
			for b.Loop() {
				if n++; site.Run("fan", strconv.Itoa(n), make([]int, items)).Err() != nil {
					b.Fatal("the saga did not complete")
				}
			}
			b.ReportMetric(written()/float64(n), "bytes-written/op")
		})
	}
}
