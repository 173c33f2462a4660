package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
)

// AnyAction is the name of an action that serves every name that no other has.
const AnyAction = "*"

// CodeBlind fails a compensation that is an ordinary action, when nobody knows whether there is an effect to undo.
const CodeBlind = "effect_unknown"

// Action is a forward handler with its compensation, untyped.
type Action struct {
	Name, UndoName       string
	Aliases, UndoAliases []string
	Do, Undo             Handler
	// KeyTTL and Linger are the defaults if zero. A negative Linger is none.
	KeyTTL, Linger time.Duration
	Concurrency    int
	Unguarded      bool
	// Bind is set if the handlers work in the store's transaction. It returns nil for a store that cannot give one.
	Bind func(Store) TxStore
}

// Handler is a user's code.
type Handler func(context.Context, *Invocation) Answer

// Invocation is one call of a Handler.
type Invocation struct {
	*Request
	// Undoing tells a compensation from a forward call, which may be made on behalf of a compensation or a void.
	Undoing bool
	// Polling says that the call answered pending before, with State.
	Polling bool
	State   json.RawMessage
	// Output is the step's, for a compensation that is not blind.
	Output json.RawMessage
	Tx     any
}

// Answer is what a Handler returned.
type Answer struct {
	Outcome events.Outcome
	Output  json.RawMessage
	// Found says that a compensation undid an effect.
	Found bool
	Error *events.Error
	Delay time.Duration
	State json.RawMessage
	// NoEffect says that a Retry or Failed attempt is known to have changed nothing.
	NoEffect bool
	// Escaped says that a transaction's handler did something that a rollback does not take back.
	Escaped bool
	// Cause is the handler's own error, in which a store looks for a deadlock.
	Cause error
}

// Actions are a service's actions, by name.
type Actions struct {
	all          []*Action
	byName, undo map[string]*Action
}

// NewActions checks a service's actions.
func NewActions(list ...Action) (*Actions, error) {
	if len(list) == 0 {
		return nil, errors.New("a service needs at least one action")
	}
	s := &Actions{byName: map[string]*Action{}, undo: map[string]*Action{}}
	for _, a := range list {
		if err := cmp.Or(a.check(), s.add(&a)); err != nil {
			return nil, fmt.Errorf("action %.80q: %w", a.Name, err)
		}
	}
	return s, nil
}

func (a *Action) check() error {
	switch {
	case a.Do == nil:
		return errors.New("it has no Do")
	case a.Name != AnyAction && (a.Undo == nil) != (a.UndoName == ""):
		return errors.New("set both Undo and UndoName, or neither")
	case a.Undo == nil && len(a.UndoAliases) > 0:
		return errors.New("it has UndoAliases but no Undo")
	case a.Unguarded && a.Undo != nil:
		return errors.New("an action with an Undo cannot be Unguarded: only the guard knows whether there is an effect to undo")
	case a.KeyTTL < 0 || a.Concurrency < 0:
		return errors.New("KeyTTL and Concurrency must be 0 (the default) or more")
	}
	names := slices.Concat(a.Aliases, a.UndoAliases)
	if a.Name != AnyAction {
		names = append(names, a.Name, cmp.Or(a.UndoName, a.Name))
	}
	for _, name := range names {
		if err := events.CheckName("the name", name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Actions) add(a *Action) error {
	a.KeyTTL = cmp.Or(a.KeyTTL, DefaultKeyTTL)
	if a.Linger == 0 && a.Bind == nil {
		a.Linger = DefaultLinger
	}
	a.Linger = max(a.Linger, 0)
	for _, name := range append([]string{a.Name}, a.Aliases...) {
		if s.byName[name] != nil {
			return fmt.Errorf("the name %q is taken", name)
		}
		s.byName[name] = a
	}
	for _, name := range append([]string{a.UndoName}, a.UndoAliases...) {
		if name != "" && s.undo[name] == nil {
			s.undo[name] = a
		}
	}
	s.all = append(s.all, a)
	return nil
}

// All returns the actions in the order given.
func (s *Actions) All() []*Action { return s.all }

// Names returns every name that is served, sorted: actions, compensations and aliases.
func (s *Actions) Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.byName)), maps.Keys(s.undo))
	slices.Sort(names)
	return slices.Compact(names)
}

// Find returns the action that serves a name, or nil.
func (s *Actions) Find(name string) *Action {
	if a := s.byName[name]; a != nil {
		return a
	}
	if events.CheckName("", name) != nil {
		return nil
	}
	return s.byName[AnyAction]
}

// undoOf returns the handler of the named compensation of a, or nil. Another action's handler serves only if it has
// the same kind of guard.
func (s *Actions) undoOf(a *Action, name string) Handler {
	alike := func(b *Action) bool { return b != nil && (a.Bind == nil) == (b.Bind == nil) }
	switch {
	case a.Unguarded || events.CheckName("", name) != nil:
		return nil
	case a.Name == AnyAction || a.UndoName == name || slices.Contains(a.UndoAliases, name):
		return a.Undo
	case alike(s.undo[name]):
		return s.undo[name].Undo
	case alike(s.byName[name]):
		return asUndo(s.byName[name].Do)
	}
	return nil
}

// asUndo lets an ordinary action compensate. It cannot look for an effect by key, so it never runs blind.
func asUndo(do Handler) Handler {
	return func(ctx context.Context, in *Invocation) Answer {
		req, cmd, undo := *in.Request, *in.Command, in.Command.Undo
		if in.Output == nil {
			return Answer{Outcome: events.Failed, Error: &events.Error{Code: CodeBlind, Message: fmt.Sprintf(
				"nobody knows whether the step took effect, and %q is an ordinary action: only an Undo can look for an effect", undo.Action)}}
		}
		cmd.Action, cmd.Key, cmd.FirstSent = undo.Action, undo.Key, undo.FirstSent
		if undo.With != nil {
			cmd.Input = undo.With
		}
		req.Command = &cmd
		answer := do(ctx, &Invocation{Request: &req, Polling: in.Polling, State: in.State, Tx: in.Tx})
		answer.Found, answer.Output = true, nil
		return answer
	}
}
