package store

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/internal/core/capacity"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/admission"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// reportKey holds, in the state bucket, the coordinator's last admission.Report.
const reportKey = "room"

// Gate returns what admits starts to this installation.
func (s *Store) Gate() *admission.Gate {
	return &admission.Gate{Bus: s.Bus, Applied: s.Applied, Report: s.lastReport}
}

// lastReport ignores a report that the position has left behind, as it does under a coordinator that makes none.
func (s *Store) lastReport(ctx context.Context) (admission.Report, error) {
	const outdated = 10 * time.Second
	entry, err := s.State.Get(ctx, reportKey)
	report := admission.ReadReport(entry.Value)
	if err != nil || report.Applied == 0 {
		return admission.Report{}, err
	}
	positions, _, err := s.Positions(ctx)
	if err != nil || positions.Oldest().Time.Time().Sub(entry.Time) > outdated {
		return admission.Report{}, err
	}
	return report, nil
}

// reportRoom measures what those who start sagas have no permission to, and tells them.
func (s *Store) reportRoom(ctx context.Context) error {
	applied, err := s.Applied(ctx)
	if err != nil {
		return err
	}
	report, measuring := s.measureRoom(ctx)
	if report.Unfinished > 0 || len(report.Refused) > 0 {
		report.Applied = max(applied, 1)
	}
	// Progress is announced even if the rest could not be measured, or outboxes would stop.
	if err := cmp.Or(admission.Announce(s.Bus, applied, report), measuring); err != nil {
		return err
	}
	stored, err := s.State.Get(ctx, reportKey)
	if value := report.Encode(); err == nil && !bytes.Equal(value, admission.ReadReport(stored.Value).Encode()) {
		_, err = s.State.Put(ctx, reportKey, value)
	}
	return err
}

func (s *Store) measureRoom(ctx context.Context) (report admission.Report, _ error) {
	// In a state that is emptier than this, the unfinished sagas cannot decide anything.
	const worthCounting = 0.1
	streams, err := jet.Streams(ctx, s.JS, s.Namespace)
	if err != nil {
		return report, err
	}
	for _, info := range streams {
		usage := admission.UsageOf(info)
		service, isGuard := strings.CutPrefix(usage.Stream, jet.BucketStream(jet.GuardBucket(s.Namespace, "")))
		switch {
		case isGuard && usage.Share() > capacity.MaxFullness:
			err = s.refuseUsersOf(ctx, service, usage.Refusal("raise its max bytes"), &report)
		case usage.Stream == jet.BucketStream(jet.StateBucket(s.Namespace)) && usage.Share() > worthCounting:
			var hints uint64
			hints, err = s.State.Count(ctx, record.Hints)
			report.Unfinished = int64(hints)
		}
		if err != nil {
			return report, err
		}
	}
	return report, nil
}

func (s *Store) refuseUsersOf(ctx context.Context, service, why string, report *admission.Report) error {
	names, err := s.Catalog.Names(ctx)
	for _, name := range names {
		// A definition that cannot be read starts nothing.
		if p, err := s.Catalog.Current(ctx, name); err == nil && slices.ContainsFunc(p.Nodes, func(n *plan.Node) bool {
			return n.Service == service || (n.Undo != nil && n.Undo.Service == service)
		}) {
			report.Refuse(name, why)
		}
	}
	return err
}
