// Package stall decides whether sagas are not moving, and why. Readiness, the doctor and a metric all report its answer.
package stall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/store"
)

// Kind is one of a fixed list of causes, fit to be a metric's label.
type Kind string

// The kinds.
const (
	// NATS is away, or does not store what it is sent.
	NATS Kind = "nats"
	// Full is a stream that has reached its limit.
	Full Kind = "full"
	// Inputs wait in the journal, and none is being applied.
	Inputs Kind = "inputs"
	// Emits wait in the journal, and none is being carried out.
	Emits Kind = "emits"
)

// Kinds lists every Kind.
var Kinds = []Kind{NATS, Full, Inputs, Emits}

// Stall is why sagas are not moving.
type Stall struct {
	Kind   Kind   `json:"kind"`
	Reason string `json:"reason"`
}

// New returns a Stall.
func New(kind Kind, format string, args ...any) *Stall {
	return &Stall{kind, fmt.Sprintf(format, args...)}
}

func (s *Stall) Error() string { return "sagas are not moving: " + s.Reason }

// Remedy says what a person can do.
func (s *Stall) Remedy() string {
	switch s.Kind {
	case NATS:
		return "read the NATS servers' logs, and check their disks"
	case Full:
		return "raise its limit with `nats stream edit --max-bytes`"
	default:
		return "see that `coordinator serve` runs, and read its log"
	}
}

const (
	// longWait is how long a message waits before that is looked into. A takeover takes half as long.
	longWait = 10 * time.Second
	// secondLook is how long a queue is then watched. One that moves at all is only busy.
	secondLook = 3 * time.Second
)

// Find returns nil if sagas are moving, or have nothing to do. It only reads, and takes seconds if messages wait.
func Find(ctx context.Context, s *store.Store) (*Stall, error) {
	if found, err := fullStream(ctx, s); found != nil || err != nil {
		return found, err
	}
	for _, q := range []queue{
		{Inputs, s.Namespace.Prefix() + "in.>", s.Applied},
		{Emits, s.Namespace.Command(events.EmitService), func(ctx context.Context) (uint64, error) { return emitted(ctx, s) }},
	} {
		if found, err := q.standstill(ctx, s); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

func fullStream(ctx context.Context, s *store.Store) (*Stall, error) {
	const full = 0.98
	streams, err := jet.Streams(ctx, s.JS, s.Namespace)
	for _, info := range streams {
		// Sagas go on without room for definitions and parked events.
		if used := jet.Fullness(info); used >= full && info.Config.Name != jet.BucketStream(jet.MetaBucket(s.Namespace)) {
			return New(Full, "stream %s is full, at %.0f%% of its max bytes", info.Config.Name, 100*used), nil
		}
	}
	return nil, err
}

// queue is the messages of the journal that one kind of work takes in order.
type queue struct {
	kind    Kind
	subject string
	// done returns the sequence up to which the work has got.
	done func(context.Context) (uint64, error)
}

func (q queue) standstill(ctx context.Context, s *store.Store) (*Stall, error) {
	before, err := q.done(ctx)
	if err != nil {
		return nil, err
	}
	next, err := s.JournalMessage(ctx, before+1, jetstream.WithGetMsgSubject(q.subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil || s.Now().Sub(next.Time) < longWait {
		return nil, err
	}
	select {
	case <-time.After(secondLook):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if after, err := q.done(ctx); err != nil || after != before {
		return nil, err
	}
	return New(q.kind, "%s have waited in the journal for %s, from sequence %d on", q.kind, s.Now().Sub(next.Time).Round(time.Second), next.Sequence), nil
}

// emitted returns the sequence of the last emit that a coordinator took.
func emitted(ctx context.Context, s *store.Store) (uint64, error) {
	ctx, cancel := jet.Bounded(ctx)
	defer cancel()
	consumer, err := s.JournalStream().Consumer(ctx, jet.EmitConsumer(s.Namespace))
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return consumer.CachedInfo().Delivered.Stream, nil
}
