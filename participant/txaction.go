package participant

import (
	"context"
	"errors"
	"net/http/httptrace"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
)

// CodeOutsideCall fails a [TxAction] whose handler began an HTTP request.
const CodeOutsideCall = "outside_call"

// TxAction is a step whose whole effect is made through tx, the transaction that also holds the guard's record.
// The service's [Config] needs a [TxStore] of that type of transaction. The packages sqlguard and pgxguard have
// shorter names for this type.
//
// A success or [Pending] commits. Anything else rolls back, and the guard then takes it that nothing happened. So a
// handler that changes anything elsewhere must be an [Action]. One that makes an HTTP request with its context fails
// with [CodeOutsideCall], unless it marks the request with [ReadOnly].
//
// A handler must not end the transaction, and is run again after a deadlock or a serialization failure.
type TxAction[Tx, In, Out any] struct {
	// Name and UndoName are what definitions write after the service's name, in do and in compensate.
	Name, UndoName string
	// Aliases and UndoAliases are former names, which sagas in flight still use.
	Aliases, UndoAliases []string

	Do func(ctx context.Context, tx Tx, call Call[In]) (Out, error)
	// Undo reports whether it found an effect and undid it. Its call.Output is nil only if Do answered [Pending] and
	// never succeeded, or failed with [CodeOutsideCall].
	Undo func(ctx context.Context, tx Tx, call UndoCall[In, Out]) (found bool, err error)

	// Linger is how long after the step's timeout the transaction is rolled back. The default is none.
	Linger time.Duration
	// Concurrency limits the calls of Do and Undo together, in one instance. Zero leaves only the service's limit.
	Concurrency int
}

// Describe implements [Handler].
func (a TxAction[Tx, In, Out]) Describe() Description {
	return Description{a.Name, a.UndoName, reflect.TypeFor[In](), reflect.TypeFor[Out]()}
}

func (a TxAction[Tx, In, Out]) untyped() guard.Action {
	u := guard.Action{
		Name: a.Name, UndoName: a.UndoName, Aliases: a.Aliases, UndoAliases: a.UndoAliases,
		Linger: a.Linger, Concurrency: a.Concurrency, Bind: bind[Tx],
	}
	if a.Do != nil {
		u.Do = fenced(func(ctx context.Context, in *guard.Invocation) guard.Answer {
			tx, _ := in.Tx.(Tx)
			return do(ctx, in, func(ctx context.Context, call Call[In]) (Out, error) { return a.Do(ctx, tx, call) })
		})
	}
	if a.Undo != nil {
		u.Undo = fenced(func(ctx context.Context, in *guard.Invocation) guard.Answer {
			tx, _ := in.Tx.(Tx)
			return undo(ctx, in, func(ctx context.Context, call UndoCall[In, Out]) (bool, error) { return a.Undo(ctx, tx, call) })
		})
	}
	return u
}

func bind[Tx any](store guard.Store) guard.TxStore {
	if typed, ok := store.(TxStore[Tx]); ok {
		return untypedTx[Tx]{typed}
	}
	untyped, _ := store.(guard.TxStore)
	return untyped
}

type untypedTx[Tx any] struct{ store TxStore[Tx] }

func (u untypedTx[Tx]) Transact(ctx context.Context, key string, revision uint64, now time.Time, work func(any) ([]byte, error)) (uint64, error) {
	return u.store.Transact(ctx, key, revision, now, func(tx Tx) ([]byte, error) { return work(tx) })
}

var errOutsideCall = errors.New("the handler of a TxAction made an HTTP request, which a rollback cannot take back: " +
	"make it a participant.Action, or use participant.ReadOnly if the request changes nothing")

// fenced fails a handler that makes an HTTP request. The request may have left, so the step's effect is unknown.
func fenced(handler guard.Handler) guard.Handler {
	return func(ctx context.Context, in *guard.Invocation) guard.Answer {
		var escaped atomic.Bool
		answer := handler(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { escaped.Store(true) }}), in)
		if escaped.Load() {
			return guard.Answer{Outcome: events.Failed, Escaped: true, Error: &events.Error{Code: CodeOutsideCall, Message: errOutsideCall.Error()}}
		}
		return answer
	}
}

// ReadOnly returns a context with which the handler of a [TxAction] may make HTTP requests that change nothing.
func ReadOnly(ctx context.Context) context.Context { return unfenced{ctx} }

type unfenced struct{ context.Context }

func (u unfenced) Value(key any) any {
	value := u.Context.Value(key)
	if _, fence := value.(*httptrace.ClientTrace); fence {
		return nil
	}
	return value
}
