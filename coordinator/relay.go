package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/request"
	"github.com/sagajet/sagajet/internal/nats/store"
)

const (
	// Events for one saga share a lane, and so keep their order.
	lanes = 64
	// longestPause is between two tries of an event.
	longestPause = 5 * time.Second
)

// source is a consumer whose messages become requests.
type source struct {
	consumer jetstream.ConsumerConfig
	origin   store.Parked
	// convert gives nil for a message to pass over.
	convert func(jetstream.Msg) (*request.Request, error)
}

// relay acknowledges a message only once its request is applied or it is parked. Every request is safe to repeat, so a
// lost acknowledgement does no harm.
type relay struct {
	source
	*Coordinator
	sender *request.Sender
}

type delivery struct {
	msg     jetstream.Msg
	request *request.Request
}

func (r *relay) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	var queues [lanes]chan delivery
	// The only error is a closed connection, which stops the coordinator anyway.
	_ = jet.Consume(ctx, r.js, r.consumer, 2*lanes, r.config.Logger, func(msg jetstream.Msg) {
		req, err := r.convert(msg)
		switch {
		case err != nil:
			r.park(ctx, msg, "", err.Error())
		case req == nil:
			_ = msg.Ack()
		default:
			lane := &queues[events.Partition(req.Saga(), lanes)]
			if *lane == nil {
				queue := make(chan delivery, 4)
				*lane = queue
				workers.Go(func() {
					for d := range queue {
						r.deliver(ctx, d)
					}
				})
			}
			*lane <- delivery{msg, req}
		}
	})
	for _, queue := range queues {
		if queue != nil {
			close(queue)
		}
	}
}

func (r *relay) deliver(ctx context.Context, d delivery) {
	verdict, err := r.ask(ctx, d.request)
	switch {
	case ctx.Err() != nil && !verdict.Confirmed():
		_ = d.msg.Nak()
	case err != nil || !verdict.Confirmed():
		_ = d.msg.NakWithDelay(jet.RedeliveryDelay(d.msg, longestPause))
	case verdict.Refusal == nil:
		_ = d.msg.Ack()
	case verdict.Refusal.Code == machine.RefusedNotFound && r.mayWait(d.msg):
		_ = d.msg.NakWithDelay(jet.RedeliveryDelay(d.msg, longestPause))
	default:
		r.park(ctx, d.msg, d.request.Saga(), verdict.Refusal.Message)
	}
}

// ask keeps the tries of an early event out of the journal.
func (r *relay) ask(ctx context.Context, req *request.Request) (request.Verdict, error) {
	if err := ctx.Err(); err != nil {
		return request.Verdict{}, err
	}
	if req.Start == nil {
		entry, err := r.store.State.Get(ctx, record.Key(events.IDToken(req.Saga())))
		if err == nil && entry.Revision == 0 {
			return request.Verdict{Refusal: machine.NotFound(req.Saga())}, nil
		}
	}
	return r.sender.Ask(ctx, req, jet.DurableAckWait/2)
}

// mayWait counts tries as well as age, so that time during which no coordinator was up does not use up the wait.
func (r *relay) mayWait(msg jetstream.Msg) bool {
	meta, err := msg.Metadata()
	if err != nil {
		return true
	}
	var waited time.Duration
	for try := uint64(1); try < meta.NumDelivered && waited < r.config.EarlyWait; try++ {
		waited += jet.DelayAfter(try, longestPause)
	}
	return waited < r.config.EarlyWait || r.store.Now().Sub(meta.Timestamp) < r.config.EarlyWait
}

func (r *relay) park(ctx context.Context, msg jetstream.Msg, sagaID, reason string) {
	m := r.origin
	m.Saga, m.Reason, m.Subject, m.Header, m.Body = sagaID, reason, msg.Subject(), msg.Headers(), msg.Data()
	meta, err := msg.Metadata()
	if err == nil {
		m.Seq, m.Stored = meta.Sequence.Stream, meta.Timestamp
		err = r.store.Park(ctx, m)
	}
	if err != nil {
		r.config.Logger.Warn("an event could not be parked, and stays in its stream", "subject", m.Subject, "seq", m.Seq, "cause", err)
		_ = msg.NakWithDelay(jet.RedeliveryDelay(msg, time.Minute))
		return
	}
	r.config.Logger.Warn("parked an event: see `coordinator parked`", "name", m.Name, "subject", m.Subject, "seq", m.Seq)
	_ = msg.Ack()
}
