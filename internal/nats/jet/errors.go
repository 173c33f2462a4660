package jet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// RequestTimeout bounds one request to the server.
const RequestTimeout = 4 * time.Second

// Bounded limits ctx to one request. Under a deadline, however distant, nats.go sets no limit of its own, and a request
// that was lost with a server would wait for all of it.
func Bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, RequestTimeout)
}

var (
	// ErrNotProvisioned says that the namespace has no installation yet.
	ErrNotProvisioned = errors.New("sagajet is not set up")
	// ErrConflict says that a compare-and-set lost. Nothing was written.
	ErrConflict = errors.New("the key has another revision")
	// ErrFull says that a stream or the server's storage is full. Nothing was written.
	ErrFull = errors.New("the store is full")
	// ErrNoAnswer says that a write may or may not have been stored, or may be stored yet.
	ErrNoAnswer = errors.New("the server did not acknowledge the write")
)

// Error codes of the server that nats.go has no name for.
const (
	codeWrongSequence   = 10071
	codeWriteInFlight   = 10164
	codeStoreFailed     = 10077
	codeAccountExceeded = 10002
	codeNoResources     = 10023
	codeStorageExceeded = 10047
)

func translate(e *jetstream.APIError) error {
	switch e.ErrorCode {
	case codeWrongSequence, codeWriteInFlight:
		return ErrConflict
	case codeStoreFailed:
		// The code stands for any fault of the store, and after some of them the write may be there.
		if !strings.HasPrefix(e.Description, "maximum ") && !strings.Contains(e.Description, "no space") {
			return fmt.Errorf("%w: %s", ErrNoAnswer, e.Description)
		}
		fallthrough
	case codeAccountExceeded, codeNoResources, codeStorageExceeded:
		return fmt.Errorf("%w: %s", ErrFull, e.Description)
	}
	return e
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	var api *jetstream.APIError
	return errors.As(err, &api) && api.ErrorCode == code
}

// Permanent marks an error that waiting will not mend, so that Persist returns it.
func Permanent(err error) error { return backoff.Permanent(err) }

// IsPermanent reports whether err is marked by Permanent.
func IsPermanent(err error) bool {
	var permanent *backoff.PermanentError
	return errors.As(err, &permanent)
}

// Backoff returns the schedule of every loop that waits for the server. It ends only with ctx.
func Backoff(ctx context.Context) backoff.BackOff {
	return backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(25*time.Millisecond),
		backoff.WithMaxInterval(time.Second),
		backoff.WithMaxElapsedTime(0),
	), ctx)
}

// Persist calls try until it succeeds, fails for good, or ctx ends. Each call has a bounded time.
// While it waits it logs what, now and then; log may be nil.
func Persist(ctx context.Context, log *slog.Logger, what string, try func(context.Context) error) error {
	var last error
	err := backoff.RetryNotify(func() error {
		once, cancel := context.WithTimeout(ctx, 2*RequestTimeout)
		defer cancel()
		last = try(once)
		if errors.Is(last, nats.ErrConnectionClosed) || errors.Is(last, nats.ErrMaxPayload) {
			return Permanent(last)
		}
		return last
	}, Backoff(ctx), warnNowAndThen(log, what))
	if IsPermanent(last) {
		return last // with what was wrapped around the mark
	}
	if err != nil && ctx.Err() != nil && last != nil && !errors.Is(last, ctx.Err()) {
		return fmt.Errorf("%w: %w", last, ctx.Err())
	}
	return err
}

// warnNowAndThen logs the failures of a loop that retries, at most one in ten seconds. Log may be nil.
func warnNowAndThen(log *slog.Logger, what string) backoff.Notify {
	var logged time.Time
	return func(err error, _ time.Duration) {
		if log != nil && time.Since(logged) > 10*time.Second {
			logged = time.Now()
			log.Warn(what, "cause", err)
		}
	}
}
