package worker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

var ack, nak, inProgress = []byte("+ACK"), []byte("-NAK"), []byte("+WPI")

const (
	// resendFor is how long a result is offered to a journal that does not take it. A late success matters even when
	// its command has expired, and a redelivery would not bring that one back.
	resendFor = 2 * time.Minute
	// overflowDelay is the least time that a message stays away when its action's queue is full.
	overflowDelay = 2 * time.Second
	// workerStack is about what the guard and a small handler need.
	workerStack = 16 << 10
)

// delivery is a message that this instance holds.
type delivery struct {
	msg *nats.Msg
	req *guard.Request
	// index is its place among the held, and old says that it has been there since the last round of keep-alives.
	index int
	old   bool
}

// dispatch gives a message, for which room was taken, to a worker. Workers are kept, and so are their grown stacks.
func (s *server) dispatch(msg *nats.Msg) {
	d := &delivery{msg: msg}
	s.held.add(d)
	select {
	case s.idle <- d:
	default:
		go s.work(d)
	}
}

func (s *server) work(d *delivery) {
	// A context for each worker keeps the handlers' own from contending for one parent.
	ctx, cancel := context.WithCancel(s.handlers)
	defer cancel()
	// The collector halves a stack that is under a quarter full, as an idle worker's would be, and each message would grow it again.
	var ballast [workerStack / 4]byte
	defer keep(ballast[:])
	for {
		s.admit(ctx, d)
		s.room.give(1)
		select {
		case d = <-s.idle:
		case <-s.stopping:
			return
		}
	}
}

//go:noinline
func keep([]byte) {}

// admit handles a message, or leaves it at its action's gate, where it takes up no room.
func (s *server) admit(ctx context.Context, d *delivery) {
	var err error
	if d.req, err = guard.Decode(s.Service, d.msg.Data); err != nil {
		// The decoder's own words may quote the payload.
		s.warn("passing over a message that is not a command that this build can read", "bytes", len(d.msg.Data))
		s.held.finish(d, ack)
		return
	}
	g := s.gates[s.Actions.Find(d.req.Command.Action)]
	if g == nil {
		s.handle(ctx, d)
		return
	}
	switch g.enter(d) {
	case turnedAway:
		s.giveBack(d, overflowDelay+rand.N(overflowDelay))
	case closed:
		s.giveBack(d, 0)
	case entered:
		for ; d != nil; d = g.next() {
			s.handle(ctx, d)
		}
	}
}

func (s *server) handle(ctx context.Context, d *delivery) {
	reply := s.contain(ctx, d.req)
	if reply.Result == nil {
		if reply.Again > 0 {
			s.giveBack(d, reply.Again)
		} else {
			s.held.finish(d, ack)
		}
		return
	}
	body, err := guard.Encode(d.req, reply.Result)
	if err != nil {
		s.warn("a result cannot be encoded", "saga_id", d.req.Command.Saga, "step", d.req.Command.Step)
		s.held.finish(d, ack)
		return
	}
	subject := s.Bus.Namespace.Result(d.req.Command.Partition, s.Service)
	s.Bus.Journal.Send(subject, body, func(_ uint64, err error) {
		if err != nil {
			s.room.borrow()
			go s.resend(d, subject, body)
		} else {
			s.held.finish(d, ack)
		}
	})
}

// contain keeps a middleware's or a store's panic to its own message.
func (s *server) contain(ctx context.Context, req *guard.Request) (reply guard.Reply) {
	defer func() {
		if value := recover(); value != nil {
			s.Logger.Error("handling a command panicked", "saga_id", req.Command.Saga, "step", req.Command.Step, "stack", string(debug.Stack()))
			result := req.Command.Answer(req.Phase, events.Retry)
			result.Error = (&events.Error{Code: events.CodeError, Message: fmt.Sprint("panic: ", value)}).Fit()
			reply = guard.Reply{Result: &result}
		}
	}()
	return s.Handle(ctx, req)
}

// resend holds room, so that an instance whose results go nowhere stops taking commands.
func (s *server) resend(d *delivery, subject string, body []byte) {
	defer s.room.give(1)
	ctx, cancel := context.WithTimeout(s.handlers, resendFor)
	defer cancel()
	err := jet.Persist(ctx, nil, "", func(ctx context.Context) error {
		_, err := s.Bus.Journal.Publish(ctx, subject, body)
		if err != nil {
			s.warn("the journal does not take a result", "saga_id", d.req.Command.Saga, "step", d.req.Command.Step, "cause", err)
		}
		return err
	})
	if err != nil {
		s.giveBack(d, time.Second)
	} else {
		s.held.finish(d, ack)
	}
}

func (s *server) giveBack(d *delivery, delay time.Duration) {
	if delay == 0 {
		s.held.finish(d, nak)
	} else {
		s.held.finish(d, fmt.Appendf(nil, `-NAK {"delay":%d}`, delay))
	}
}
