package request

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sagajet/sagajet/internal/jet"
	"github.com/sagajet/sagajet/internal/store"
)

const (
	// MaxFullness is the share of a stream past which starts are refused, so that running sagas can finish.
	MaxFullness = 0.7
	// maxBacklog bounds the share of the journal that awaits a coordinator: each start in it will grow manyfold.
	maxBacklog = 0.2
	// A start is reckoned to grow to sagaBytes, and inputCopies of its input.
	sagaBytes, inputCopies = 16 << 10, 8
)

// admission refuses starts before the store is full. It measures once a second, and sooner when room is short.
type admission struct {
	mu       sync.Mutex
	measured time.Time
	room     int64
	refusal  error
}

func (a *admission) admit(ctx context.Context, s *store.Store, inputBytes int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.measured) > time.Second || (a.room < 0 && a.refusal == nil) {
		if err := a.measure(ctx, s); err != nil {
			return err
		}
	}
	a.room -= sagaBytes + inputCopies*int64(inputBytes)
	return a.refusal
}

func (a *admission) measure(ctx context.Context, s *store.Store) error {
	ctx, cancel := context.WithTimeout(ctx, jet.RequestTimeout/2)
	defer cancel()
	journal, err := s.JournalInfo(ctx)
	if err != nil {
		return err
	}
	state, err := jet.StreamInfo(ctx, s.JS, jet.BucketStream(jet.StateBucket(s.Namespace)))
	if err != nil {
		return err
	}
	fullest := journal
	if jet.Fullness(state) > jet.Fullness(journal) {
		fullest = state
	}
	used, backlog := jet.Fullness(fullest), 0.0
	if jet.Fullness(journal) > maxBacklog {
		positions, _, err := s.Positions(ctx)
		if err != nil {
			return err
		}
		waiting := journal.State.LastSeq - min(max(positions.Oldest().Seq, journal.State.FirstSeq), journal.State.LastSeq)
		backlog = jet.Fullness(journal) * float64(waiting) / float64(journal.State.Msgs)
	}
	a.measured, a.refusal = time.Now(), nil
	a.room = int64(min(MaxFullness-used, maxBacklog-backlog) * float64(fullest.Config.MaxBytes))
	switch {
	case used > MaxFullness:
		a.refusal = fmt.Errorf("%w: stream %s is at %.0f%% of its limit, and new sagas are refused past %.0f%% so that running ones "+
			"can finish: raise its max bytes, or shorten the retention", jet.ErrFull, fullest.Config.Name, 100*used, 100*MaxFullness)
	case backlog > maxBacklog:
		a.refusal = fmt.Errorf("%w: %.0f%% of the journal's limit is waiting for a coordinator, and new sagas are refused past %.0f%%: "+
			"start a coordinator, or wait for it to catch up", jet.ErrFull, 100*backlog, 100*maxBacklog)
	}
	return nil
}
