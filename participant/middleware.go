package participant

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
)

// Request is a command, a compensation or a void, as middleware sees it.
type Request struct {
	Service string
	// ID is the CloudEvent's id.
	ID                      string
	Phase                   events.Phase
	Command                 *events.Command
	TraceParent, TraceState string
}

// Action returns the name of the action or compensation that is asked for.
func (r *Request) Action() string {
	if r.Phase == events.PhaseUndo {
		return r.Command.Undo.Action
	}
	return r.Command.Action
}

// Reply is what becomes of a [Request]. The zero value drops it unanswered, as the guard does with an expired one.
type Reply struct {
	Result *events.Result
	// Again asks for a request that has no Result to be delivered again after this time.
	Again time.Duration
}

// Outcome returns the result's outcome, or else "deferred" or "dropped".
func (r Reply) Outcome() string {
	switch {
	case r.Result != nil:
		return string(r.Result.Outcome)
	case r.Again > 0:
		return "deferred"
	}
	return "dropped"
}

// HandleFunc is the guard with its handlers, or a middleware in front of them.
type HandleFunc func(ctx context.Context, req *Request) Reply

// Middleware stands in front of the guard, so it also sees the duplicates and late commands that reach no handler.
// The context that it passes on becomes the handler's.
type Middleware func(next HandleFunc) HandleFunc

func chain(g *guard.Guard, middleware []Middleware) func(context.Context, *guard.Request) guard.Reply {
	if len(middleware) == 0 {
		return g.Handle
	}
	handle := HandleFunc(func(ctx context.Context, req *Request) Reply { return Reply(g.Handle(ctx, (*guard.Request)(req))) })
	for _, wrap := range slices.Backward(middleware) {
		handle = wrap(handle)
	}
	return func(ctx context.Context, req *guard.Request) guard.Reply {
		return guard.Reply(handle(ctx, (*Request)(req)))
	}
}

// Log returns middleware that logs one line for each request: a warning for a retry or a failure, and information for
// the rest. It leaves out data and error messages, which may hold secrets.
func Log(log *slog.Logger) Middleware {
	return func(next HandleFunc) HandleFunc {
		return func(ctx context.Context, req *Request) Reply {
			began := time.Now()
			reply := next(ctx, req)
			level, attrs := slog.LevelInfo, []slog.Attr{
				slog.String("saga_id", req.Command.Saga), slog.String("step", req.Command.Step),
				slog.String("action", req.Action()), slog.String("phase", string(req.Phase)), slog.Int("attempt", req.Command.Attempt),
				slog.String("outcome", reply.Outcome()), slog.Duration("took", time.Since(began)),
			}
			if r := reply.Result; r != nil {
				if r.Outcome == events.Retry || r.Outcome == events.Failed {
					level = slog.LevelWarn
				}
				if r.Error != nil {
					attrs = append(attrs, slog.String("code", r.Error.Code))
				}
				if r.Finding != "" {
					attrs = append(attrs, slog.String("finding", string(r.Finding)))
				}
			}
			log.LogAttrs(ctx, level, "handled", attrs...)
			return reply
		}
	}
}
