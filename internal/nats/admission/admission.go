// Package admission refuses starts before the store is full, so that running sagas can finish.
package admission

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sagajet/sagajet/internal/nats/jet"
)

const (
	// MaxFullness is the share of a stream past which starts are refused.
	MaxFullness = 0.7
	// maxBacklog bounds the share of the journal that awaits a coordinator: each start in it will grow manyfold.
	maxBacklog = 0.2
	// A start is reckoned to grow to sagaBytes, and inputCopies of its input.
	sagaBytes, inputCopies = 16 << 10, 8
)

// Gate measures once a second, and sooner when room is short. It is safe for concurrent use.
type Gate struct {
	Bus *jet.Bus
	// Applied returns a sequence up to which every partition has applied the journal.
	Applied func(context.Context) (uint64, error)

	mu       sync.Mutex
	measured time.Time
	room     int64
	refusal  error
}

// Admit returns an error that wraps jet.ErrFull if there is no room for a start.
func (g *Gate) Admit(ctx context.Context, inputBytes int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.measured) > time.Second || (g.room < 0 && g.refusal == nil) {
		if err := g.measure(ctx); err != nil {
			return err
		}
	}
	g.room -= sagaBytes + inputCopies*int64(inputBytes)
	return g.refusal
}

func (g *Gate) measure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, jet.RequestTimeout/2)
	defer cancel()
	journal, err := g.Bus.JournalInfo(ctx)
	if err != nil {
		return err
	}
	state, err := jet.StreamInfo(ctx, g.Bus.JS, jet.BucketStream(jet.StateBucket(g.Bus.Namespace)))
	if err != nil {
		return err
	}
	fullest := journal
	if jet.Fullness(state) > jet.Fullness(journal) {
		fullest = state
	}
	used, backlog := jet.Fullness(fullest), 0.0
	if jet.Fullness(journal) > maxBacklog {
		applied, err := g.Applied(ctx)
		if err != nil {
			return err
		}
		waiting := journal.State.LastSeq - min(max(applied, journal.State.FirstSeq), journal.State.LastSeq)
		backlog = jet.Fullness(journal) * float64(waiting) / float64(journal.State.Msgs)
	}
	g.measured, g.refusal = time.Now(), nil
	g.room = int64(min(MaxFullness-used, maxBacklog-backlog) * float64(fullest.Config.MaxBytes))
	switch {
	case used > MaxFullness:
		g.refusal = fmt.Errorf("%w: stream %s is at %.0f%% of its limit, and new sagas are refused past %.0f%% so that running ones "+
			"can finish: raise its max bytes, or shorten the retention", jet.ErrFull, fullest.Config.Name, 100*used, 100*MaxFullness)
	case backlog > maxBacklog:
		g.refusal = fmt.Errorf("%w: %.0f%% of the journal's limit is waiting for a coordinator, and new sagas are refused past %.0f%%: "+
			"start a coordinator, or wait for it to catch up", jet.ErrFull, 100*backlog, 100*maxBacklog)
	}
	return nil
}
