//go:build linux && !race

package life

import (
	"syscall"
	"time"

	"github.com/sagajet/sagajet/internal/testkit/disk"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
)

// fault is something that goes wrong until it is mended.
type fault struct {
	name  string
	cause func(*world) (mend func())
}

// suffer lets a fault last a while, and then waits until the installation has got over it by itself.
func (w *world) suffer(f fault) {
	w.t.Helper()
	began := time.Now()
	mend := f.cause(w)
	time.Sleep(time.Duration(w.dice.Int64N(int64(1500 * time.Millisecond)))) // the fault's length
	mend()
	mended := time.Now()
	w.faults++
	w.t.Logf("%6.1fs  %s, for %.1fs", began.Sub(w.began).Seconds(), f.name, mended.Sub(began).Seconds())
	w.await("every server has caught up", w.whole)
	w.awaitProgress()
	w.lookForRevived()
}

func pick[T any](w *world, among []T) T { return among[w.dice.IntN(len(among))] }

func kill(p *proctest.Process) (mend func()) {
	p.Kill()
	return p.Restart
}

var (
	killServer      = fault{"kill -9 of a server", func(w *world) func() { return kill(pick(w, w.servers).Process) }}
	killCoordinator = fault{"kill -9 of a coordinator", func(w *world) func() { return kill(pick(w, w.coordinators).Process) }}
	takeBankAway    = fault{"a participant is away", func(w *world) func() { return pick(w, w.banks).away() }}
)

var crowdWithSubscriberAway = fault{"the journal is crowded while the subscriber is away", func(w *world) func() {
	back := w.subscriber.away()
	w.awaitProgress() // so that there are events which it has not heard
	w.crowd()
	return back
}}

var fillDisk = fault{"a disk is full", func(w *world) func() {
	s := pick(w, w.servers)
	free := s.disk.Fill()
	time.Sleep(500 * time.Millisecond) // at least
	return func() {
		free()
		if s.monitor != "" {
			kill(s.Process)() // only the embedded server recovers by itself
		}
	}
}}

func cutPower(moment disk.Moment) fault {
	names := map[disk.Moment]string{disk.Now: "at any moment", disk.BeforeASync: "before a sync", disk.AfterARemoval: "after a removal"}
	return fault{"a power cut " + names[moment], func(w *world) func() {
		s := pick(w, w.servers)
		pid := s.Pid()
		if !s.disk.Cut(moment, 3*time.Second, func() { _ = syscall.Kill(pid, syscall.SIGKILL) }) { // Kill waits for it
			w.t.Log("that moment did not come, so the power is cut now")
		}
		s.Kill()
		s.disk.PowerOn(w.dice)
		return s.Restart
	}}
}
