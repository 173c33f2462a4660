//go:build linux && !race

package life

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagajet/sagajet/internal/nats/jet"
)

// overwriter writes the same keys over and over, in bursts, through the writer that coordinators and guards use. Its
// values are large, so that NATS often compacts and removes the files that hold the old ones. Unlike a saga's record, a
// key that is lost here is not made again from the journal, so every acknowledged write is audited.
type overwriter struct {
	*world
	bucket *jet.Bucket
	// acknowledged is each key's last revision that the server acknowledged.
	acknowledged [48]uint64
	// audits counts the bursts before which every key was read, and writes the acknowledged writes.
	audits, writes atomic.Int64
	running        *service
}

func startOverwriting(w *world) *overwriter {
	o, journal := &overwriter{world: w}, w.openBus()
	if !journal.Layout.GroupCommits {
		w.t.Fatal("the coordinator did not find that the server syncs, so writes would not be grouped as they are in production")
	}
	w.persist(func(ctx context.Context) (err error) {
		if err = journal.CreateBucket(ctx, "overwrites", 64<<20, 0); err == nil {
			o.bucket, err = journal.OpenBucket(ctx, "overwrites")
		}
		return err
	})
	o.running = w.serve(func(ctx context.Context) error {
		for pause(ctx, 200*time.Millisecond) {
			if revisions, err := o.read(ctx); err == nil {
				o.audits.Add(1)
				o.burst(revisions)
			}
		}
		return nil
	})
	return o
}

// read returns the keys' revisions. One may be ahead of what was acknowledged, and none behind.
func (o *overwriter) read(ctx context.Context) (revisions []uint64, _ error) {
	for key, acknowledged := range o.acknowledged {
		entry, err := o.bucket.Get(ctx, strconv.Itoa(key))
		if err != nil {
			return nil, err
		}
		if entry.Revision < acknowledged {
			o.book.violation("key %d was acknowledged at revision %d, and is now at %d", key, acknowledged, entry.Revision)
		}
		revisions = append(revisions, entry.Revision)
	}
	return revisions, nil
}

func (o *overwriter) burst(revisions []uint64) {
	var answers sync.WaitGroup
	value := make([]byte, largeBytes)
	for key, revision := range revisions {
		answers.Add(1)
		o.bucket.SendSwap(strconv.Itoa(key), value, revision, func(revision uint64, err error) {
			defer answers.Done()
			if err == nil {
				o.acknowledged[key] = revision
				o.writes.Add(1)
			}
		})
	}
	answers.Wait()
}

// awaitAudit returns once every key has been read since it was called.
func (o *overwriter) awaitAudit() {
	enough := o.audits.Load() + 2
	o.await("the keys have been audited", func() bool { return o.audits.Load() >= enough })
	o.stopAtViolations()
}

func (o *overwriter) stop() {
	o.running.stop()
	o.t.Logf("FIGURES: %d overwrites were acknowledged, and every key was audited %d times", o.writes.Load(), o.audits.Load())
}
