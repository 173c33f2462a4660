package request

import (
	"context"
	"time"
)

const (
	// windowSize is how many of a sender's starts may be in the journal with no word from a coordinator.
	windowSize = 512
	// stalled is how long a full window stands still before it is taken to mean that no coordinator is up.
	stalled = time.Second
)

// window holds starts back while the coordinator is behind. The journal is read in order, so a flood of starts would
// otherwise come before the results that let running sagas end.
type window struct {
	places chan struct{}
	// turn keeps those who wait in order, and guards moved.
	turn  chan struct{}
	moved time.Time
}

func newWindow() *window {
	return &window{places: make(chan struct{}, windowSize), turn: make(chan struct{}, 1)}
}

// enter reports whether it took a place. It does without one when no coordinator answers, since a start is stored even then.
func (w *window) enter(ctx context.Context) (bool, error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	select {
	case w.places <- struct{}{}:
	default:
		select {
		case w.places <- struct{}{}:
		case <-time.After(stalled - time.Since(w.moved)):
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	w.moved = time.Now()
	return true, nil
}

func (w *window) leave() { <-w.places }

// crowded says that a start should ask for word of its acceptance, so as not to keep its place until its saga ends.
func (w *window) crowded() bool { return len(w.places) > windowSize/2 }
