package participant_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
)

// inParallel calls f for from to to-1, on the given number of goroutines, and returns how long that took.
func inParallel(workers, from, to int, f func(i int)) time.Duration {
	var next atomic.Int64
	var all sync.WaitGroup
	next.Store(int64(from))
	began := time.Now()
	for range workers {
		all.Go(func() {
			for i := int(next.Add(1)) - 1; i < to; i = int(next.Add(1)) - 1 {
				f(i)
			}
		})
	}
	all.Wait()
	return time.Since(began)
}

// BenchmarkGuardedUpdate compares a one-row update behind the guard with the same transaction alone. The two take
// turns, so that both meet the same noise.
func BenchmarkGuardedUpdate(b *testing.B) {
	const accounts, connections, turn = 10_000, 8, 500
	for _, kind := range []string{dbtest.Postgres, nativePgx} {
		b.Run(kind, func(b *testing.B) {
			address := databaseURL(b, kind)
			db, back := dbtest.Open(b, address), openBackend(b, kind, address)
			dbtest.Exec(b, db, "CREATE TABLE accounts (id integer PRIMARY KEY, balance bigint NOT NULL)")
			dbtest.Exec(b, db, fmt.Sprintf("INSERT INTO accounts SELECT generate_series(0, %d), 0", accounts))
			update := func(_ context.Context, exec execFunc, info participant.Info) error {
				i, _ := strconv.Atoi(info.SagaID)
				return exec("UPDATE accounts SET balance = balance + 1 WHERE id = $1", i%accounts)
			}
			s, err := handlertest.New(participant.Config{Store: back.store}, back.txAction(update, update))
			if err != nil {
				b.Fatal(err)
			}
			var plain, guarded time.Duration
			b.ResetTimer()
			for from := 0; from < b.N; from += turn {
				to := min(from+turn, b.N)
				plain += inParallel(connections, from, to, func(i int) {
					if err := back.plain(b.Context(), update, participant.Info{SagaID: strconv.Itoa(i)}); err != nil {
						b.Error(err)
					}
				})
				guarded += inParallel(connections, from, to, func(i int) {
					step := s.Step("debit", transfer{1})
					step.SagaID = strconv.Itoa(i)
					if got := step.Do(b.Context()); got.Outcome != events.Succeeded {
						b.Error(got.Error)
					}
				})
			}
			b.ReportMetric(float64(b.N)/plain.Seconds(), "plain/s")
			b.ReportMetric(float64(b.N)/guarded.Seconds(), "guarded/s")
			b.ReportMetric(100*plain.Seconds()/guarded.Seconds(), "%kept")
		})
	}
}

// BenchmarkMemory sends commands through NATS to a process of its own, on PostgreSQL, and reports that process's
// resident memory after the first fifth of them and after the last.
func BenchmarkMemory(b *testing.B) {
	r, address := newRig(b), databaseURL(b, nativePgx)
	dbtest.NewLedger(b, dbtest.Open(b, address))
	process := startInstance(b, r.url, nativePgx, address, "", "false")
	b.ResetTimer()
	for _, part := range []struct {
		from, to int
		unit     string
	}{{0, b.N / 5, "MiB-early"}, {b.N / 5, b.N, "MiB-end"}} {
		inParallel(128, part.from, part.to, func(i int) {
			req := r.step(strconv.Itoa(i)).Command()
			if answer, err := r.wire.Settle(b.Context(), req, 5); err != nil || answer.Outcome != events.Succeeded {
				b.Errorf("%s (%v)", answer.Body, err)
			}
			r.wire.Forget(req.Command.Saga)
		})
		statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", process.Process.Pid))
		if err != nil {
			b.Skip("reading a process's memory needs Linux")
		}
		pages, _ := strconv.Atoi(strings.Fields(string(statm))[1])
		b.ReportMetric(float64(pages*os.Getpagesize())/(1<<20), part.unit)
	}
}

// BenchmarkKVGuard is one service's whole path, from the journal back to it.
func BenchmarkKVGuard(b *testing.B) {
	r := newRig(b)
	r.serve(participant.Config{}, debit{Name: "debit", Do: succeed})
	b.ResetTimer()
	took := inParallel(256, 0, b.N, func(i int) {
		req := r.step(strconv.Itoa(i)).Command()
		if answer, err := r.wire.Ask(b.Context(), req); err != nil || answer.Outcome != events.Succeeded {
			b.Errorf("%s (%v)", answer.Body, err)
		}
		r.wire.Forget(req.Command.Saga)
	})
	b.ReportMetric(float64(b.N)/took.Seconds(), "commands/s")
}
