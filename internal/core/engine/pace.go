package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
)

// A command is held back while the journal has no room for it, or while its saga has no room for the results that are
// on their way. It does not keep its input unfinished meanwhile, so the saga can still be cancelled, and the journal
// trimmed. Held commands are only in memory: after a crash they count as lost, and their timeouts send them again.
const (
	// releaseEvery is how often held commands are tried.
	releaseEvery = 20 * time.Millisecond
	// maxHeldBytes bounds the held commands. More are left to their timeouts.
	maxHeldBytes = 256 << 20
	// A saga may always have fewestUnanswered commands out. If none is answered within firstResultWait, its steps are
	// slow ones, and all are sent so that they do not time out unsent.
	fewestUnanswered = 8
	firstResultWait  = time.Second
)

var errNoRoom = errors.New("the journal has no room for more commands")

// pace is one saga's held commands, and what decides when they go.
type pace struct {
	held      []heldCommand
	heldSince events.Millis
	// isHolding says that the slot is among the engine's holding ones.
	isHolding bool
	// unanswered counts the commands that were sent since the last timer, less the results.
	unanswered, largestResult int
	// sagaBytes is the record's size in the store. cancelSent says that it was found to be over the limit.
	sagaBytes  int
	cancelSent bool
}

type heldCommand struct {
	machine.Message
	expires events.Millis
	forward bool
	// followers go when it does.
	followers []machine.Message
}

// noteApplied notes an input that the saga has applied.
func (p *pace) noteApplied(entry *Entry) {
	switch {
	case entry.input.Result != nil:
		p.unanswered, p.largestResult = max(p.unanswered-1, 0), max(p.largestResult, len(entry.Body))
	case entry.input.Timer != nil:
		p.unanswered = 0
	}
}

// paced returns the messages of a stored record that are to be sent now, and holds the others.
func (e *Engine) paced(s *slot, applied []*Entry, messages []machine.Message) []machine.Message {
	for _, entry := range applied {
		s.noteApplied(entry)
	}
	s.sagaBytes = s.record.StoredSize()
	if status := s.record.Saga.Status; status != events.Running {
		e.dropHeld(s, func(c heldCommand) bool { return c.forward || status == events.Abandoned })
	}
	var last *heldCommand // the message before, if it has been held
	messages = slices.DeleteFunc(messages, func(m machine.Message) (held bool) {
		if m.Follows && last != nil {
			last.followers, last = append(last.followers, m), nil
			return true
		}
		before := len(s.held)
		held, last = strings.HasPrefix(m.Subject, e.commandPrefix) && !e.takeRoom(s, m) && e.hold(s, m), nil
		if len(s.held) > before {
			last = &s.held[before]
		}
		return held
	})
	if e.MaxSagaBytes > 0 && s.sagaBytes > e.MaxSagaBytes && s.record.Saga.Status == events.Running && !s.cancelSent {
		s.cancelSent = true
		messages = append(messages, e.cancelForSize(s))
	}
	return messages
}

// takeRoom reports whether a command may go now, and if so counts it as sent.
func (e *Engine) takeRoom(s *slot, m machine.Message) bool {
	fitting := (e.MaxSagaBytes - s.sagaBytes) / cmp.Or(s.largestResult, events.MaxPayloadBytes)
	slow := s.largestResult == 0 && len(s.held) > 0 && e.now() > s.heldSince.Add(firstResultWait)
	if (e.MaxSagaBytes > 0 && s.unanswered >= max(fitting, fewestUnanswered) && !slow) || !e.Journal.Reserve(len(m.Body)) {
		return false
	}
	s.unanswered++
	return true
}

// hold reports false for a command that never expires: nothing would send it again if it were lost.
func (e *Engine) hold(s *slot, m machine.Message) bool {
	event, err := events.Decode[events.Command](m.Body)
	if err != nil || event.Data.Expires == 0 {
		return false
	}
	if e.heldBytes > maxHeldBytes {
		e.warn("a command is left to its timeout", errors.New("the journal has no room, and too many commands wait for it"))
		return true
	}
	if len(s.held) == 0 {
		s.heldSince = e.now()
	}
	if len(e.holding) == 0 {
		e.Clock.After(releaseEvery, e.releaseHeld)
	}
	if !s.isHolding {
		s.isHolding, e.holding = true, append(e.holding, s)
	}
	forward := event.Type == events.TypeCommand && !strings.Contains(event.Data.Step, "/undo")
	s.held, e.heldBytes = append(s.held, heldCommand{m, event.Data.Expires, forward, nil}), e.heldBytes+len(m.Body)
	return true
}

func (e *Engine) dropHeld(s *slot, drop func(heldCommand) bool) {
	s.held = slices.DeleteFunc(s.held, func(c heldCommand) bool {
		dropped := drop(c)
		if dropped {
			e.heldBytes -= len(c.Body)
		}
		return dropped
	})
}

// releaseHeld sends the held commands that now have room, and forgets those that have expired.
func (e *Engine) releaseHeld() {
	var ready []machine.Message
	now, holding := e.now(), e.holding
	e.holding = nil
	for _, s := range holding {
		e.dropHeld(s, func(c heldCommand) bool {
			if c.expires < now {
				e.warn("a command has expired unsent", errors.New("the journal, or its saga, had no room: raise the max bytes"))
				return true
			}
			goes := e.takeRoom(s, c.Message)
			if goes {
				ready = append(append(ready, c.Message), c.followers...)
			}
			return goes
		})
		s.isHolding = len(s.held) > 0
		if s.isHolding {
			e.holding = append(e.holding, s)
		} else {
			e.release(s)
		}
	}
	if len(e.holding) > 0 {
		e.Clock.After(releaseEvery, e.releaseHeld)
	}
	e.persistAll("sending a saga's messages", e.sends(ready), func() {})
}

// cancelForSize returns a cancel like a person's. It goes through the journal, so that replay sees it.
func (e *Engine) cancelForSize(s *slot) machine.Message {
	saga := s.record.Saga
	reason := fmt.Sprintf("the saga has grown past %d KiB, the limit for one saga in this store: carry less data, or raise the state's max bytes",
		e.MaxSagaBytes>>10)
	e.Logger.Warn("a saga is cancelled for its size", "saga_id", saga.ID, "name", saga.Name, "limit_bytes", e.MaxSagaBytes)
	event := events.Event[events.Operation]{
		ID: saga.Instance + ":too-large", Source: "/sagajet/" + e.Namespace.String() + "/" + saga.Name, Type: events.TypeOperation,
		Data: events.Operation{Saga: saga.ID, Instance: saga.Instance, Verb: events.VerbCancel, By: "sagajet", Reason: reason},
	}
	body, _ := event.Encode() // only strings
	return machine.Message{Subject: e.Namespace.Input(s.hint.Partition, events.KindOperation), ID: event.ID, Body: body}
}
