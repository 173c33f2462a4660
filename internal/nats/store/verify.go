package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// Verify returns the positions and the journal's last sequence, having made sure that the journal still holds what
// the state has applied.
func (s *Store) Verify(ctx context.Context, log *slog.Logger) (record.Positions, uint64, error) {
	before, err := s.JournalInfo(ctx)
	if err != nil {
		return nil, 0, err
	}
	positions, _, err := s.Positions(ctx)
	if errors.Is(err, record.ErrNewer) || errors.Is(err, record.ErrDamaged) {
		return nil, 0, jet.Permanent(err)
	}
	if err != nil {
		return nil, 0, err
	}
	if oldest := positions.Oldest().Seq; before.State.FirstSeq > oldest+1 {
		log.Error("the journal has lost messages that no coordinator applied: was it purged, or the state restored from an older backup?",
			"from", oldest+1, "to", before.State.FirstSeq-1)
	}
	applied := slices.Compact(slices.Clone(positions))
	newest, err := s.State.Get(ctx, record.Heads)
	if err != nil {
		return nil, 0, err
	}
	if head, err := record.ReadHead(newest.Value); errors.Is(err, record.ErrNewer) {
		return nil, 0, jet.Permanent(err)
	} else if err == nil {
		applied = append(applied, record.Position{Seq: head.LastSeq, Time: head.LastTime})
	}
	end, err := s.Confirm(ctx, applied...)
	return positions, end, err
}

// Confirm checks that the journal has each position, or has trimmed it, and returns its last sequence.
func (s *Store) Confirm(ctx context.Context, positions ...record.Position) (end uint64, err error) {
	// A cluster's new leader may answer before it has caught up.
	const patience = 3 * time.Second
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		end, err = s.confirmOnce(ctx, positions)
		if !errors.Is(err, record.ErrJournalBehind) {
			return end, err
		}
		if s.Layout.Replicas == 1 || time.Since(began) > patience {
			return end, jet.Permanent(err)
		}
	}
}

func (s *Store) confirmOnce(ctx context.Context, positions []record.Position) (uint64, error) {
	info, err := s.JournalInfo(ctx)
	if err != nil {
		return 0, err
	}
	for _, p := range positions {
		if p.Seq > info.State.LastSeq {
			return 0, fmt.Errorf("sequence %d is applied, but the journal ends at %d: %w", p.Seq, info.State.LastSeq, record.ErrJournalBehind)
		}
		if p.Seq < max(info.State.FirstSeq, 1) {
			continue
		}
		msg, err := s.JournalMessage(ctx, p.Seq)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		if err != nil {
			return 0, err
		}
		if events.At(msg.Time) != p.Time {
			return 0, fmt.Errorf("sequence %d is applied, but another message has that place now: %w", p.Seq, record.ErrJournalBehind)
		}
	}
	return info.State.LastSeq, nil
}
