package doctor

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/admission"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/text/duration"
)

func (e *exam) settings(ctx context.Context) (err error) {
	if e.streams, err = jet.Streams(ctx, e.js, e.ns); err != nil {
		return err
	}
	for _, info := range e.streams {
		for _, hazard := range jet.Hazards(info.Config) {
			what, remedy, _ := strings.Cut(hazard, " (")
			e.report(Problem, strings.TrimSuffix(remedy, ")"), "stream %s is unsafe: %s", info.Config.Name, what)
		}
	}
	e.store, err = store.Open(ctx, e.js, e.ns)
	switch {
	case errors.Is(err, jet.ErrNotProvisioned):
		e.report(Problem, "run `coordinator serve` against this server, or check --namespace", "namespace %s has no whole installation", e.ns)
	case jet.IsPermanent(err) && len(e.findings) == 0:
		e.report(Problem, "do as it says, and run the doctor again", "%v", err)
	case !jet.IsPermanent(err):
		return err
	}
	return nil
}

func (e *exam) replicas(context.Context) error {
	if e.store.Layout.Replicas == 1 {
		e.report(Warning, "keep backups, or run three NATS servers and --replicas 3", "there is one copy of everything, so a lost disk loses sagas")
	}
	for _, info := range e.streams {
		if info.Config.Replicas < e.store.Layout.Replicas {
			e.report(Warning, "run `nats stream edit --replicas` on it", "stream %s has fewer replicas than the journal", info.Config.Name)
		}
		if info.Cluster == nil {
			continue
		}
		for _, replica := range info.Cluster.Replicas {
			const farBehind = 10_000
			if replica.Offline || replica.Lag > farBehind {
				e.report(Problem, "bring that server back before another fails", "the replica of %s on %s is offline or far behind", info.Config.Name, replica.Name)
			}
		}
	}
	return nil
}

func (e *exam) space(ctx context.Context) error {
	const tight, remedy = 0.5, "raise its limit with `nats stream edit --max-bytes`, or shorten the retention"
	journal, err := e.store.JournalInfo(ctx)
	if err != nil {
		return err
	}
	fullest := 0.0
	for _, info := range e.streams {
		name, used := info.Config.Name, jet.Fullness(info)
		fullest = max(fullest, used)
		size := humanize.IBytes(uint64(max(info.Config.MaxBytes, 0)))
		switch {
		case used > admission.MaxFullness:
			e.report(Problem, remedy, "stream %s uses %.0f%% of its %s, so new work is refused, or soon will be", name, 100*used, size)
		case used > tight:
			e.report(Warning, remedy, "stream %s uses %.0f%% of its %s", name, 100*used, size)
		}
		if age := info.Config.MaxAge; age > 0 && journal.State.Msgs > 0 && journal.TimeStamp.Sub(journal.State.FirstTime) > age {
			e.report(Problem, "raise its max age above the coordinator's --retention", "bucket %s forgets after %s, before the journal does", name, duration.Format(age))
		}
	}
	if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Check == e.check }) {
		e.report(Fine, "", "the fullest stream uses %.1f%% of its limit", 100*fullest)
	}
	return nil
}

func (e *exam) journal(ctx context.Context) error {
	_, _, err := e.store.Verify(ctx, slog.New(slog.DiscardHandler))
	if errors.Is(err, record.ErrJournalBehind) || errors.Is(err, record.ErrNewer) || errors.Is(err, record.ErrDamaged) {
		e.report(Problem, "no coordinator will start until this is mended", "%v", err)
		return nil
	}
	return err
}
