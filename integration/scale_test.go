//go:build unix

package integration

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

// BenchmarkTakeOver times a coordinator process from its start until it knows every timer, after kill -9. Run it with
// -benchtime 1x. The server does not sync, which only makes the filling quicker: a takeover reads.
func BenchmarkTakeOver(b *testing.B) {
	const sleeping, ended, tries = 100_000, 200_000, 5
	url := proctest.StartNATS(b, "", "")
	serve := proctest.Start(b, "coordinator", nil, "coordinator", "serve", "-s", url, "--id", "only", "--sagas", writeFile(b, "sagas.yaml", `
	{name: sleeping, steps: [{name: nap, sleep: 24h}]}
	---
	{name: ended, steps: [{name: nap, when: "${input < 0}", sleep: 1s}]}`))
	serve.Await("msg=ready")
	site := sagarun.At(b, url)
	site.Ctx = b.Context()
	s, peak := site.Store(), 0.0
	takeOver := func(name string, sagas int) float64 {
		inParallel(sagas, 256, func(i int) { site.Start(name, name+strconv.Itoa(i), i) })
		natstest.Eventually(b, "the position has caught up", func() bool {
			messages, _, err := s.Lag(site.Ctx)
			return err == nil && messages == 0
		})
		var took []float64
		for range tries {
			peak = max(peak, peakMiB(serve.Pid()))
			serve.Kill()
			began := time.Now()
			serve.Restart()
			serve.Await("msg=ready")
			took = append(took, time.Since(began).Seconds())
		}
		slices.Sort(took)
		return took[tries/2]
	}
	b.ReportMetric(takeOver("sleeping", sleeping), "s/takeover")
	b.ReportMetric(takeOver("ended", ended), "s/takeover-with-ended")
	b.ReportMetric(max(peak, peakMiB(serve.Pid())), "peak-MiB")
	if counts, err := s.Attention(site.Ctx); err != nil || counts.Running != sleeping {
		b.Errorf("%+v, %v", counts, err)
	}
}

// BenchmarkSteadyState runs 500 sagas a second against `serve` with a retention of five seconds, and logs the data
// directory's size and the process's peak memory as it goes. Run it with -benchtime 1x -v.
func BenchmarkSteadyState(b *testing.B) {
	const rate, period, periods = 500, 15 * time.Second, 6
	dir := b.TempDir()
	serve, site := serveEmbedded(b, threeSteps, "--retention", "5s", "--data", dir)
	site.Ctx = b.Context()
	var ran atomic.Int64
	site.ServeWith(b.Context(), participant.Config{Service: "work", Retention: 10 * time.Second}, noOp("a", &ran), noOp("b", &ran), noOp("c", &ran))
	began, perPeriod := time.Now(), rate*int(period.Seconds())
	for p := range periods {
		inParallel(perPeriod, 256, func(i int) {
			i += p * perPeriod
			time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / rate))) // the load's pace
			if s, err := site.Client.Run(site.Ctx, client.StartRequest{Name: "three", Input: i}); err != nil || s.Err() != nil {
				b.Error(err, s)
			}
		})
		var size int64
		_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil {
				if info, err := entry.Info(); err == nil { // files come and go
					size += info.Size()
				}
			}
			return nil
		})
		b.Logf("%3.0fs: %d sagas, %d MiB on disk, %.0f MiB of memory at most", time.Since(began).Seconds(), ran.Load()/3, size>>20, peakMiB(serve.Pid()))
	}
}
