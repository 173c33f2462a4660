package guard

import (
	"context"
	"time"
)

type tuningKey struct{}

// WithTuning returns a context under which a participant's Run lets tune change its guard's Config. It is how
// sim-bank and tests plant a fault or shorten a claim, with no switch that users could reach.
func WithTuning(ctx context.Context, tune func(*Config)) context.Context {
	return context.WithValue(ctx, tuningKey{}, tune)
}

// Tune applies the tuning that ctx carries, if any.
func Tune(ctx context.Context, config *Config) {
	if tune, ok := ctx.Value(tuningKey{}).(func(*Config)); ok {
		tune(config)
	}
}

// wrapped remembers the store behind Config.Wrap, which still gives the transactions.
type wrapped struct {
	Store
	inner Store
}

func unwrap(s Store) Store {
	if w, ok := s.(wrapped); ok {
		return w.inner
	}
	return s
}

// DropTombstones returns a store that only pretends to write tombstones, so that a late command takes effect.
func DropTombstones(s Store) Store { return forgetful{s} }

type forgetful struct{ Store }

func (f forgetful) Swap(ctx context.Context, key string, value []byte, revision uint64, now time.Time) (uint64, error) {
	if rec, err := decodeRecord(value); err == nil && rec.Closed != "" && rec.Do.Outcome == "" && rec.neverRan() {
		return revision, nil
	}
	return f.Store.Swap(ctx, key, value, revision, now)
}
