// Package retention keeps an installation's size bounded. It trims the journal, never beyond an input that is not
// applied, and deletes the records of ended sagas once their journal entries are gone.
//
// Everything that it does is safe to repeat, and to do on two coordinators at once.
package retention

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/admission"
	"github.com/sagajet/sagajet/internal/nats/store"
)

const (
	markEvery  = 2 * time.Second
	auditEvery = time.Hour
)

type janitor struct {
	*store.Store
	retention time.Duration
	log       *slog.Logger

	lastMark uint64
	// Every head below cursor has been deleted or found to be kept; keptBehind is at least how many of those remain.
	cursor     uint64
	keptBehind int
}

// Run does the work until ctx ends.
func Run(ctx context.Context, s *store.Store, retention time.Duration, log *slog.Logger) {
	j := &janitor{Store: s, retention: retention, log: log}
	tidyEvery := min(max(retention/10, time.Second), time.Minute)
	var chores routines
	chores.every(ctx, log, markEvery, "marking the journal", j.mark)
	chores.every(ctx, log, time.Second, "announcing progress", j.announce)
	chores.every(ctx, log, time.Second, "trimming the journal", j.trim)
	chores.every(ctx, log, tidyEvery, "deleting old sagas", j.sweep)
	chores.every(ctx, log, min(auditEvery, 10*retention), "looking for leftovers", j.audit)
	chores.Wait()
}

type routines struct{ sync.WaitGroup }

func (g *routines) every(ctx context.Context, log *slog.Logger, interval time.Duration, what string, chore func(context.Context) error) {
	g.Go(func() {
		var logged time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			if err := chore(ctx); err != nil && ctx.Err() == nil && time.Since(logged) > time.Minute {
				logged = time.Now()
				log.Warn(what+" will be tried again", "cause", err)
			}
		}
	})
}

func (j *janitor) announce(ctx context.Context) error {
	applied, err := j.Applied(ctx)
	if err != nil {
		return err
	}
	return admission.Announce(j.Bus, applied)
}

// mark lets the positions of idle partitions move to the journal's end, so that they hold back no trim or listing.
func (j *janitor) mark(ctx context.Context) error {
	info, err := j.JournalInfo(ctx)
	if err != nil || info.State.LastSeq == j.lastMark {
		return err
	}
	body, err := j.Request(events.TypeMark, struct{}{})
	if err == nil {
		j.lastMark, err = j.Journal.Publish(ctx, j.Namespace.Mark(), body)
	}
	return err
}
