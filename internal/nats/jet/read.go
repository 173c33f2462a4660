package jet

import (
	"context"
	"errors"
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
}

// ErrStop is what a visitor returns to end a Scan with no error.
var ErrStop = errors.New("stop scanning")

const (
	pullSize  = 512
	heartbeat = time.Second
	// catchUps bounds how often a scan follows a stream's end as it moves on.
	catchUps = 3
)

// reader is a short-lived consumer that notices gaps. Its user keeps the position, and makes a new one after an error.
type reader struct {
	stream    jetstream.Stream
	info      *jetstream.ConsumerInfo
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
	consumer, err := stream.CreateConsumer(creating, config)
	if err != nil {
		return nil, err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(pullSize), jetstream.PullHeartbeat(heartbeat),
		jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		return nil, err
	}
	return &reader{stream: stream, info: consumer.CachedInfo(), messages: messages,
		unwatch: context.AfterFunc(ctx, messages.Stop)}, nil
}

var errGap = errors.New("a delivery was lost")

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

func (r *reader) close() {
	r.unwatch()
	r.messages.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_ = r.stream.DeleteConsumer(ctx, r.info.Name) // the server drops it by itself, later
}

// Follow visits in order the messages from a sequence on, as they are stored, until ctx ends or visit fails.
// It rides out the server's absence. Before each new consumer it calls check, if set, with the next sequence.
func Follow(ctx context.Context, stream jetstream.Stream, filters []string, from uint64,
	check func(ctx context.Context, next uint64) error, visit func(Message) error,
) error {
	from = max(from, 1)
	pause := Backoff(ctx)
	return backoff.Retry(func() error {
		if check != nil {
			if err := check(ctx, from); err != nil {
				return err
			}
		}
		r, err := openReader(ctx, stream, Range{From: from}, filters)
		if errors.Is(err, nats.ErrConnectionClosed) {
			return Permanent(err)
		}
		if err != nil {
			return err
		}
		defer r.close()
		pause.Reset()
		for {
			m, err := r.next()
			if err != nil {
				return err
			}
			if m.Seq < from {
				continue
			}
			if err := visit(m); err != nil {
				return Permanent(err)
			}
			from = m.Seq + 1
		}
	}, pause)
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
		m, err := r.next(jetstream.NextMaxWait(250 * time.Millisecond))
		switch {
		case errors.Is(err, nats.ErrTimeout) && idle < 12:
			idle++ // the last message may have been deleted meanwhile
		case err != nil:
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
