package trigger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// ConsumerNames returns the name of each trigger's consumer. It stays the same across versions for as long as the
// trigger has the same subject, type and verb, and the same place among those that share them.
func ConsumerNames(ns events.Namespace, p *plan.Plan) []string {
	names := make([]string, len(p.Triggers))
	seen := map[string]int{}
	for i, t := range p.Triggers {
		seen[identity(t)]++
		sum := sha256.Sum256(fmt.Append(nil, identity(t), seen[identity(t)]))
		names[i] = fmt.Sprintf("sagajet_%s_on_%s_%x", ns, p.Name, sum[:5])
	}
	return names
}

func identity(t *plan.Trigger) string {
	return fmt.Sprintf("%q %q %t %t", t.Source.Subject, t.Source.Type, t.Source.Start, t.Source.Cancel)
}

// Reserved reports whether a subject is one that no definition may publish to.
func Reserved(subject string) bool {
	return strings.HasPrefix(subject, "sagajet.") || strings.HasPrefix(subject, "$") || strings.HasPrefix(subject, "_INBOX")
}

// Provision makes the consumers of a definition's triggers, so that they read from now on even with no coordinator up.
func Provision(ctx context.Context, bus *jet.Bus, p *plan.Plan) error {
	for i, name := range ConsumerNames(bus.Namespace, p) {
		source := p.Triggers[i].Source
		f, err := openFeed(ctx, bus.JS, source.Subject)
		if err == nil && source.FromAll {
			_, err = f.ensure(ctx, name, time.Time{})
		} else if err == nil {
			_, err = f.ensure(ctx, name, f.end)
		}
		if err != nil {
			return fmt.Errorf("reading %q: %w", source.Subject, err)
		}
	}
	return nil
}

// feed is one subject's events in their stream.
type feed struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	subject string
	// end is just after the last event when the feed was opened, or zero if there was none.
	end time.Time
}

func openFeed(ctx context.Context, js jetstream.JetStream, subject string) (*feed, error) {
	stream, err := jet.FindStream(ctx, js, subject)
	if err != nil {
		return nil, err
	}
	stream.CachedInfo().Config.AllowDirect = false // makes nats.go ask the leader, and not a replica that may lag
	ctx, cancel := jet.Bounded(ctx)
	defer cancel()
	f := &feed{js: js, stream: stream, subject: subject}
	last, err := stream.GetLastMsgForSubject(ctx, subject)
	if err == nil {
		f.end = last.Time.Add(time.Nanosecond)
	} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, err
	}
	return f, nil
}

// ensure makes a consumer that begins at a time, unless it exists, and returns where it began.
func (f *feed) ensure(ctx context.Context, name string, from time.Time) (position, error) {
	consumer, err := jet.Durable(ctx, f.js, jet.StartingAt(jet.DurableConfig(name, f.subject, true), from))
	if err != nil {
		return position{}, err
	}
	return beginning(consumer.CachedInfo()), nil
}

// position is how far a consumer has come.
type position struct {
	// It began between these two times, which differ only if it was made to read "new" events.
	beganAfter, beganBy time.Time
	// settled is the time before which it has acknowledged every event. idle says that it has none left.
	settled time.Time
	idle    bool
}

func beginning(info *jetstream.ConsumerInfo) position {
	switch config := info.Config; {
	case config.DeliverPolicy == jetstream.DeliverAllPolicy:
		return position{}
	case config.OptStartTime != nil:
		return position{beganAfter: *config.OptStartTime, beganBy: *config.OptStartTime}
	}
	return position{beganAfter: info.Created, beganBy: info.Created.Add(time.Second)}
}

// position fails with jetstream.ErrConsumerNotFound if the consumer is gone.
func (f *feed) position(ctx context.Context, name string) (position, error) {
	ctx, cancel := jet.Bounded(ctx)
	defer cancel()
	consumer, err := f.stream.Consumer(ctx, name)
	if err != nil {
		return position{}, err
	}
	info := consumer.CachedInfo()
	at, floor := beginning(info), info.AckFloor.Stream
	if info.NumAckPending == 0 {
		floor = info.Delivered.Stream
	}
	next, err := f.stream.GetMsg(ctx, floor+1, jetstream.WithGetMsgSubject(f.subject))
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		at.settled, at.idle = later(f.end, at.beganAfter), true
	case err != nil:
		return position{}, err
	default:
		at.settled = later(next.Time, at.beganAfter)
	}
	return at, nil
}

func deleteConsumer(ctx context.Context, js jetstream.JetStream, subject, name string) error {
	ctx, cancel := jet.Bounded(ctx)
	defer cancel()
	stream, err := jet.FindStream(ctx, js, subject)
	if err == nil {
		err = stream.DeleteConsumer(ctx, name)
	}
	if noStream(err) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	}
	return err
}

// noStream reports whether an error of openFeed says that the subject has no stream that could be read.
func noStream(err error) bool {
	return jet.IsPermanent(err) || errors.Is(err, jetstream.ErrStreamNotFound)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
