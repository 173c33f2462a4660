package request

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullWindowHoldsStartsBackOnlyWhileItMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWindow()
		enter := func(wantPlace bool, wantWait time.Duration) {
			t.Helper()
			began := time.Now()
			if took, err := w.enter(t.Context()); took != wantPlace || err != nil || time.Since(began) != wantWait {
				t.Fatalf("took a place: %t, after %s, with %v", took, time.Since(began), err)
			}
		}
		for range windowSize {
			enter(true, 0)
		}
		for range 4 {
			time.AfterFunc(stalled/2, w.leave)
			enter(true, stalled/2)
		}
		hasty, cancel := context.WithTimeout(t.Context(), stalled/2)
		defer cancel()
		if _, err := w.enter(hasty); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a caller that gave up got %v", err)
		}
		enter(false, stalled/2)
		enter(false, 0)
	})
}
