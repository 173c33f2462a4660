//go:build linux && !race

package life

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

var redefine = fault{"another version is defined", func(w *world) func() {
	release := w.nextRelease()
	w.persist(func(ctx context.Context) error {
		_, err := w.client.Define(ctx, client.DefineRequest{Definitions: sagarun.Parse(w.t, definitionsOf(release)), CreateStreams: true})
		return err
	})
	w.awaitCurrent(release)
	return func() {}
}}

// deploy is a rolling update, during which an old and a new replica each crash once.
var deploy = fault{"a new version is rolled out", func(w *world) func() {
	release := w.nextRelease()
	extra := w.startExtra(release)
	w.awaitCurrent(release)
	for _, r := range []*replica{pick(w, w.coordinators), extra} {
		kill(r.Process)()
		r.Await("msg=ready")
		w.checkStillCurrent(release, r.Name+" crashed and started again")
	}
	w.replaceAll(extra, release, func(r *replica) { w.checkStillCurrent(release, r.Name+" was replaced") })
	return func() {}
}}

// rollBack takes effect a minute after it is complete. Only a long run waits for that.
var rollBack = fault{"the deploy is rolled back", func(w *world) func() {
	newer, older := w.deployed, w.previous
	extra := w.startExtra(older)
	w.checkStillCurrent(newer, "a rollback began")
	w.replaceAll(extra, older, func(*replica) {})
	if *lifeFor > 0 {
		w.awaitCurrent(older)
	}
	return func() {}
}}

// startExtra starts the replica that a rolling update adds, so that none is missing while the others are replaced.
func (w *world) startExtra(release int) *replica {
	name := fmt.Sprint("extra", w.faults)
	return w.startReplica(name, release, w.joining(name, len(w.servers))...)
}

// replaceAll gives the coordinators a release, one at a time, and then stops the extra replica.
func (w *world) replaceAll(extra *replica, release int, replaced func(*replica)) {
	for _, r := range w.coordinators {
		w.terminate(r)
		w.give(r, release)
		r.Restart()
		r.Await("msg=ready")
		replaced(r)
	}
	w.terminate(extra)
	w.previous, w.deployed = w.deployed, release
}

func (w *world) terminate(r *replica) {
	r.Signal(syscall.SIGTERM)
	if code := r.Wait(); code != 0 {
		w.book.violation("%s exited with %d on SIGTERM", r.Name, code)
	}
}

func (w *world) currentRelease() (release int) {
	w.persist(func(ctx context.Context) error {
		current, err := w.client.Definition(ctx, "transfer", "")
		if err == nil {
			release = int((current.Steps[1].Sleep - nap) / time.Millisecond)
		}
		return err
	})
	return release
}

func (w *world) awaitCurrent(release int) {
	w.t.Helper()
	w.await(fmt.Sprint("release ", release, " is current"), func() bool { return w.currentRelease() == release })
}

// checkStillCurrent is lenient with an embedded server, whose coordinator starts alone, before the others can reconnect.
func (w *world) checkStillCurrent(release int, after string) {
	w.t.Helper()
	if len(w.servers) == 1 {
		w.awaitCurrent(release)
	} else if current := w.currentRelease(); current != release {
		w.book.violation("the current release went from %d to %d when %s", release, current, after)
	}
}
