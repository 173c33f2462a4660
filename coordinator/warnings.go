package coordinator

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

// warnings is a log handler that remembers the last warning with a cause, and passes everything on. Each loop that
// retries logs such a warning, so it is the best guess at why sagas are not moving.
type warnings struct {
	slog.Handler
	last *atomic.Pointer[warning]
}

type warning struct {
	text string
	at   time.Time
}

func newWarnings(next slog.Handler) warnings { return warnings{next, new(atomic.Pointer[warning])} }

// latest returns words to add to a reason, or none if no loop is retrying.
func (w warnings) latest() string {
	const recent = 15 * time.Second // loops repeat a warning every ten seconds
	if last := w.last.Load(); last != nil && time.Since(last.at) < recent {
		return " (" + last.text + ")"
	}
	return ""
}

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || w.Handler.Enabled(ctx, level)
}

func (w warnings) Handle(ctx context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "cause" && r.Level >= slog.LevelWarn {
			w.last.Store(&warning{r.Message + ": " + a.Value.String(), time.Now()})
		}
		return true
	})
	if !w.Handler.Enabled(ctx, r.Level) {
		return nil
	}
	return w.Handler.Handle(ctx, r)
}

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.Handler.WithAttrs(attrs), w.last}
}

func (w warnings) WithGroup(name string) slog.Handler {
	return warnings{w.Handler.WithGroup(name), w.last}
}
