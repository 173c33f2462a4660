package replay_test

import (
	"flag"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/ops/report"
	"github.com/sagajet/sagajet/internal/testkit/incident"
	"github.com/sagajet/sagajet/replay"
)

var sagas = flag.Int("sagas", 2000, "how many sagas BenchmarkVerifyAll stores")

// BenchmarkReplay runs a history that is in memory, and makes its timeline.
func BenchmarkReplay(b *testing.B) {
	h := must(replay.LoadFile(lateCharge))
	for b.Loop() {
		must(h.Replay())
	}
	b.ReportMetric(float64(b.N*h.Len())/b.Elapsed().Seconds(), "events/s")
}

// BenchmarkVerifyAll is `replay --all --verify`. It counts only inputs, but reads and compares as many messages again.
func BenchmarkVerifyAll(b *testing.B) {
	s := incident.New(b)
	s.RunAll(incident.IDs("t", *sagas), incident.Transfer{Amount: "5"}, events.Completed)
	s.Settle()
	journal, entries := must(replay.Open(b.Context(), s.JS, replay.Config{})), 0
	for b.Loop() {
		entries += must(report.CheckAll(b.Context(), journal, (*replay.History).Verify, func(d *replay.Difference) { b.Fatal(d) })).Entries
	}
	b.ReportMetric(float64(entries)/b.Elapsed().Seconds(), "inputs/s")
}
