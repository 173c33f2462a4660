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

// Message is a stored message.
type Message struct {
	Subject string
	Header  nats.Header
	Data    []byte
	Seq     uint64
	Time    time.Time
}

// Range selects a stream's messages.
type Range struct {
	// Filter is a subject, with wildcards.
	Filter string
	// From is the first sequence. If it is zero, Since is the first time. If both are, the range starts at the beginning.
	From  uint64
	Since time.Time
	// To is the last sequence. Zero means the stream's end.
	To uint64
	// HeadersOnly leaves the data out.
	HeadersOnly bool

	// pullBytes replaces usualPullBytes once a message has proved larger.
	pullBytes int
}

// ErrStop is what a visitor returns to end a Scan with no error.
var ErrStop = errors.New("stop scanning")

const (
	pullSize  = 512
	heartbeat = time.Second
	// catchUps bounds how often a scan follows a stream's end as it moves on.
	catchUps = 3
	// quietSpell is how long a reader that follows a stream hears nothing before it asks whether it has missed something.
	quietSpell = 5 * heartbeat / 2
	// moment is long enough for a message that is on its way to arrive.
	moment = 250 * time.Millisecond
)

// reader is a short-lived consumer that notices gaps. Its user keeps the position, and makes a new one after an error.
type reader struct {
	stream    jetstream.Stream
	consumer  jetstream.Consumer
	messages  jetstream.MessagesContext
	delivered uint64
	unwatch   func() bool
}

func openReader(ctx context.Context, stream jetstream.Stream, r Range, filters []string) (*reader, error) {
	config := jetstream.ConsumerConfig{
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
		InactiveThreshold: time.Minute, HeadersOnly: r.HeadersOnly,
	}
	if len(filters) == 1 {
		config.FilterSubject = filters[0]
	} else {
		config.FilterSubjects = filters
	}
	if r.From > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, r.From
	} else if !r.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &r.Since
	}
	// A cluster may place the consumer on a server that has just died, and then never answers.
	creating, cancel := context.WithTimeout(ctx, RequestTimeout/2)
	defer cancel()
	consumer, err := createConsumer(creating, stream, config)
	if err != nil {
		return nil, err
	}
	messages, err := consumer.Messages(pullOptions(consumer, pullSize, max(r.pullBytes, usualPullBytes))...)
	if err != nil {
		return nil, err
	}
	return &reader{stream: stream, consumer: consumer, messages: messages,
		unwatch: context.AfterFunc(ctx, messages.Stop)}, nil
}

var (
	errGap         = errors.New("a delivery was lost")
	errUndelivered = errors.New("the server has a message that it does not deliver")
)

func (r *reader) next(opts ...jetstream.NextOpt) (Message, error) {
	msg, err := r.messages.Next(opts...)
	if err != nil {
		return Message{}, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return Message{}, err
	}
	if r.delivered++; meta.Sequence.Consumer != r.delivered {
		return Message{}, errGap
	}
	return Message{msg.Subject(), msg.Headers(), msg.Data(), meta.Sequence.Stream, meta.Timestamp}, nil
}

// await is next for as long as it takes. A gap shows only when a later message comes, so after a quiet spell it asks
// the server whether the last ones were lost.
func (r *reader) await(ctx context.Context) (Message, error) {
	for {
		m, err := r.next(jetstream.NextMaxWait(quietSpell))
		if !errors.Is(err, nats.ErrTimeout) {
			return m, err
		}
		missing := r.missing(ctx)
		if missing == nil {
			continue
		}
		if m, err = r.next(jetstream.NextMaxWait(moment)); errors.Is(err, nats.ErrTimeout) {
			err = missing
		}
		return m, err
	}
}

// missing returns nil if the reader has had all that the server has for it.
func (r *reader) missing(ctx context.Context) error {
	ctx, cancel := Bounded(ctx)
	defer cancel()
	info, err := r.consumer.Info(ctx)
	switch {
	case err != nil:
		return err
	case info.Delivered.Consumer > r.delivered:
		return errGap
	case info.NumPending > 0:
		return errUndelivered
	}
	return nil
}

// widen lets the next reader pull more bytes, in case that a message was too large for this one.
func (r *Range) widen() {
	const largestMessage = 64 << 20
	r.pullBytes = min(4*max(r.pullBytes, usualPullBytes), 2*largestMessage)
}

func (r *reader) close() {
	r.unwatch()
	r.messages.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_ = r.stream.DeleteConsumer(ctx, r.consumer.CachedInfo().Name) // the server drops it by itself, later
}

// Follow visits in order the messages from a sequence on, as they are stored, until ctx ends or visit fails.
// It rides out the server's absence, and tells log, which may be nil.
// Before each new consumer it calls check, if set, with the next sequence.
func Follow(ctx context.Context, stream jetstream.Stream, filters []string, from uint64, log *slog.Logger,
	check func(ctx context.Context, next uint64) error, visit func(Message) error,
) error {
	rest := Range{From: max(from, 1)}
	pause := Backoff(ctx)
	return backoff.RetryNotify(func() error {
		if check != nil {
			if err := check(ctx, rest.From); err != nil {
				return err
			}
		}
		r, err := openReader(ctx, stream, rest, filters)
		if errors.Is(err, nats.ErrConnectionClosed) {
			return Permanent(err)
		}
		if err != nil {
			return err
		}
		defer r.close()
		pause.Reset()
		for {
			m, err := r.await(ctx)
			if errors.Is(err, errUndelivered) {
				rest.widen()
			}
			if err != nil {
				return err
			}
			if m.Seq < rest.From {
				continue
			}
			if err := visit(m); err != nil {
				return Permanent(err)
			}
			rest.From = m.Seq + 1
		}
	}, pause, warnNowAndThen(log, "waiting to read the journal"))
}

// Scan visits in order the messages of a range that are stored now. It ends with an error if it cannot be sure to
// have seen them all: the end comes from the stream's leader, since the consumer may sit on a replica that lags.
func Scan(ctx context.Context, stream jetstream.Stream, r Range, visit func(Message) error) error {
	s := scan{stream: stream, Range: r, visit: visit}
	err := backoff.Retry(func() error { return s.run(ctx) }, backoff.WithMaxRetries(Backoff(ctx), 4))
	if errors.Is(err, ErrStop) {
		return nil
	}
	return err
}

type scan struct {
	Range
	stream jetstream.Stream
	visit  func(Message) error
	end    uint64
}

// more finds the range's end, and reports whether messages remain before it.
func (s *scan) more(ctx context.Context) (bool, error) {
	ctx, cancel := Bounded(ctx)
	defer cancel()
	last, err := s.stream.GetLastMsgForSubject(ctx, s.Filter)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if s.end = last.Sequence; s.To > 0 {
		s.end = min(s.end, s.To)
	}
	return s.end >= s.From && !last.Time.Before(s.Since), nil
}

func (s *scan) run(ctx context.Context) error {
	if more, err := s.more(ctx); !more {
		return err
	}
	r, err := openReader(ctx, s.stream, s.Range, []string{s.Filter})
	if err != nil {
		return err
	}
	defer r.close()
	for rounds, idle := 0, 0; ; {
		m, err := r.next(jetstream.NextMaxWait(moment))
		switch {
		case errors.Is(err, nats.ErrTimeout) && idle < 12:
			idle++ // the last message may have been deleted meanwhile
		case err != nil:
			if errors.Is(err, nats.ErrTimeout) && errors.Is(r.missing(ctx), errUndelivered) {
				s.widen()
			}
			return err
		case s.To > 0 && m.Seq > s.To:
			return nil
		default:
			if err := s.visit(m); err != nil {
				return Permanent(err)
			}
			if idle, s.From = 0, m.Seq+1; m.Seq < s.end {
				continue
			}
			if rounds++; rounds > catchUps {
				return nil
			}
		}
		if more, err := s.more(ctx); !more {
			return err
		}
	}
}
