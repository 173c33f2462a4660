package sagatest

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/participant"
)

// service is a participant with no connection.
type service struct {
	guard   *guard.Guard
	actions *guard.Actions
	handle  participant.HandleFunc
}

func (r *run) openServices() error {
	own, err := r.catalog.services()
	if err != nil {
		return err
	}
	r.services = map[string]*service{}
	for _, s := range slices.Concat(r.Services, own) {
		if s == nil || r.services[s.Name] != nil {
			continue
		}
		if r.services[s.Name], err = r.open(s); err != nil {
			return fmt.Errorf("service %s: %w", s.Name, err)
		}
	}
	return nil
}

func (r *run) open(s *sagajet.Service) (*service, error) {
	actions, err := participant.Guarded(s.Actions...)
	if err != nil {
		return nil, err
	}
	// The prefix lets the runs of a sweep, which share a saga id, share a database too.
	config := guard.Config{Store: s.Config.Store, Clock: r, Token: mathrand.Uint64, Prefix: "sagatest." + rand.Text() + ".", Logger: s.Config.Logger}
	if config.Store == nil {
		config.Store = new(guard.MemoryStore)
	}
	if preparer, ok := s.Config.Store.(participant.Preparer); ok {
		if err := preparer.Prepare(context.Background()); err != nil {
			return nil, err
		}
	}
	for _, a := range actions.All() {
		if a.Bind != nil && a.Bind(config.Store) == nil {
			return nil, fmt.Errorf("action %q works in a transaction: set the service's Config.Store to a store that gives one", a.Name)
		}
		if a.Do = r.intercept(a, a.Do); a.Undo != nil {
			a.Undo = r.intercept(a, a.Undo)
		}
	}
	g := guard.New(config, actions)
	handle := participant.HandleFunc(func(ctx context.Context, req *participant.Request) participant.Reply {
		return participant.Reply(g.Handle(ctx, (*guard.Request)(req)))
	})
	for _, wrap := range slices.Backward(s.Config.Middleware) {
		handle = wrap(handle)
	}
	return &service{g, actions, handle}, nil
}

// AfterFunc makes a run a guard's clock.
func (r *run) AfterFunc(d time.Duration, f func()) guard.Timer { return r.GoAfter(d, f) }

// undoSuffix follows the step's name in a compensation that travels as a forward command, such as a wait's or an emit's.
const undoSuffix = "/undo"

// stepOf returns the path of a command's step, and reports whether the command is such a compensation.
func (r *run) stepOf(c *events.Command) (path string, plainUndo bool) {
	step, _, plainUndo := strings.Cut(c.Step, undoSuffix)
	return r.byID[c.Saga].pathOf(step), plainUndo
}

func isForward(req *guard.Request) bool {
	return req.Phase == events.PhaseDo && !strings.Contains(req.Command.Step, undoSuffix)
}

func (r *run) send(req *guard.Request) {
	step, _ := r.stepOf(req.Command)
	deliver := func() { r.deliver(req) }
	if isForward(req) && r.lasts(TimedOut(step)) {
		r.held[step] = deliver
		return
	}
	r.GoAfter(hop, deliver)
	if isForward(req) && r.strikes(Duplicated(step)) {
		r.GoAfter(hop, deliver)
	}
}

func (r *run) deliver(req *guard.Request) {
	c, s := req.Command, r.services[req.Service]
	step, _ := r.stepOf(c)
	var reply participant.Reply
	switch {
	case req.Service == events.EmitService:
		reply.Result = r.emit(c)
	case s == nil:
		r.fail("step %s calls the service %q: add it, or a stand-in for it, to the Case's Services", step, req.Service)
	default:
		reply = s.handle(context.Background(), (*participant.Request)(req))
	}
	result, travel := reply.Result, hop
	if result != nil && result.Outcome == events.Succeeded && isForward(req) {
		r.accepted(c, result.Output)
	}
	switch {
	case reply.Again > 0:
		r.GoAfter(reply.Again, func() { r.deliver(req) })
		return
	case result == nil:
		return
	case result.Error != nil && result.Error.Code == events.CodeUnknownAction:
		r.fail("step %s calls %s, and %s", step, req.Service, result.Error.Message)
	case !isForward(req):
	case r.strikes(ReplyLost(step)):
		return
	case r.strikes(AnsweredLate(step)):
		// It has not struck in the handler: a transaction that waited there would hold real locks.
		travel = pastTimeout(c)
	}
	r.After(travel, func() { r.apply(machine.Input{Saga: c.Saga, Service: req.Service, Result: result}) })
}

func pastTimeout(c *events.Command) time.Duration {
	return time.Duration(c.TimeoutMillis)*time.Millisecond + 5*time.Second
}

func (r *run) emit(c *events.Command) *events.Result {
	if c.Expires != 0 && c.Expires < events.At(r.Now()) {
		return nil
	}
	if !r.emitted[c.Key] {
		var event machine.EmitInput
		_ = jsonx.Unmarshal(c.Input, &event) // the machine wrote it
		r.emitted[c.Key] = true
		r.result.Events = append(r.result.Events, Event{event.Subject, event.Type, event.Data, event.Source, event.Attributes})
		r.tell("event", event.Type, "on", event.Subject)
		if step, plainUndo := r.stepOf(c); plainUndo {
			r.undone(step)
		}
	}
	result := c.Answer(events.PhaseDo, events.Succeeded)
	return &result
}
