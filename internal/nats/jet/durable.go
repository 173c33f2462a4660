package jet

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// DurableAckWait is how long a reader may hold a durable consumer's message before another gets it.
const DurableAckWait = 15 * time.Second

// DurableConfig returns the settings of a consumer whose messages may wait a long time to be tried again.
func DurableConfig(name, subject string, fromAll bool) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable: name, FilterSubject: subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: DurableAckWait,
		MaxAckPending: 100_000, DeliverPolicy: jetstream.DeliverNewPolicy,
	}
	if fromAll {
		config.DeliverPolicy = jetstream.DeliverAllPolicy
	}
	return config
}

// StartingAt returns config for a consumer that, if it has to be made, begins with the messages stored at or after t.
// Unlike a sequence, a time still means the same when the stream has been deleted and made again.
func StartingAt(config jetstream.ConsumerConfig, t time.Time) jetstream.ConsumerConfig {
	config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &t
	if t.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverAllPolicy, nil
	}
	return config
}

// Durable returns a durable consumer of the stream that captures its subject, and makes it if it is missing.
func Durable(ctx context.Context, js jetstream.JetStream, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	stream, err := FindStream(ctx, js, config.FilterSubject)
	if err != nil {
		return nil, err
	}
	ctx, cancel := Bounded(ctx)
	defer cancel()
	consumer, err := stream.Consumer(ctx, config.Durable)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	consumer, err = createConsumer(ctx, stream, config)
	if errors.Is(err, jetstream.ErrConsumerExists) { // another instance was quicker
		return stream.Consumer(ctx, config.Durable)
	}
	return consumer, err
}

// Consume hands a durable consumer's messages to handle until ctx ends, fetching up to prefetch ahead. It rides out
// the server's absence. A consumer that was deleted, alone or with its stream, is made again from the time of the last
// message seen, or else as configured.
func Consume(ctx context.Context, js jetstream.JetStream, config jetstream.ConsumerConfig, prefetch int, log *slog.Logger, handle func(jetstream.Msg)) error {
	var logged time.Time
	pause := Backoff(ctx)
	err := backoff.RetryNotify(func() error {
		consumer, err := Durable(ctx, js, config)
		if errors.Is(err, nats.ErrConnectionClosed) {
			return Permanent(err)
		}
		if err != nil {
			return errors.New(err.Error()) // a stream that is missing may be made again, so nothing else is permanent
		}
		if config.DeliverPolicy == jetstream.DeliverNewPolicy {
			config = StartingAt(config, consumer.CachedInfo().TimeStamp)
		}
		messages, err := consumer.Messages(pullOptions(consumer, prefetch, PullBytes(js.Conn()))...)
		if err != nil {
			return err
		}
		defer messages.Stop()
		defer context.AfterFunc(ctx, messages.Drain)()
		pause.Reset()
		for {
			msg, err := messages.Next()
			if err != nil {
				return err
			}
			if ctx.Err() != nil {
				_ = msg.Nak() // so that another reader gets it at once
				continue
			}
			if meta, err := msg.Metadata(); err == nil && meta.NumDelivered == 1 {
				config = StartingAt(config, meta.Timestamp)
			}
			handle(msg)
		}
	}, pause, func(err error, _ time.Duration) {
		if ctx.Err() == nil && time.Since(logged) > 10*time.Second {
			logged = time.Now()
			log.Warn("waiting to read events", "subject", config.FilterSubject, "cause", err)
		}
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // a stop is no failure
	}
	return err
}

// RedeliveryDelay returns a pause that doubles with each delivery of a message, up to longest.
func RedeliveryDelay(msg jetstream.Msg, longest time.Duration) time.Duration {
	meta, err := msg.Metadata()
	if err != nil {
		return longest
	}
	return DelayAfter(meta.NumDelivered, longest)
}

// DelayAfter is RedeliveryDelay after so many deliveries.
func DelayAfter(deliveries uint64, longest time.Duration) time.Duration {
	return min(50*time.Millisecond<<min(deliveries, 20), longest)
}
