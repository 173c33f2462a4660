package jet

import (
	"errors"
	"time"
)

// failures is a writer's present run of writes that were not stored.
type failures struct {
	first, last time.Time
	cause       error
}

// note takes a write's outcome. A conflict says nothing of whether the stream can store.
func (f *failures) note(err error) {
	if err == nil {
		*f = failures{}
		return
	}
	if errors.Is(err, ErrConflict) {
		return
	}
	if !f.recent() {
		f.first = time.Now()
	}
	f.last, f.cause = time.Now(), err
}

func (f *failures) recent() bool { return time.Since(f.last) < 2*RequestTimeout }

// WriteFailure returns the latest error of a stream that has been tried for at least so long, and has stored nothing.
func (b *Bus) WriteFailure(lasting time.Duration) error {
	b.mu.Lock()
	writers := b.writers
	b.mu.Unlock()
	for _, w := range writers {
		w.mu.Lock()
		f := w.failures
		w.mu.Unlock()
		if f.recent() && f.last.Sub(f.first) >= lasting {
			return f.cause
		}
	}
	return nil
}
