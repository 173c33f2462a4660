package sim

import (
	"bytes"
	"strconv"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
)

// journal keeps the inputs. Commands and lifecycle events take a sequence too, and go straight to their readers.
type journal struct {
	// start is the first sequence that has not been trimmed.
	start, last uint64
	inputs      []*message
}

type message struct {
	subject string
	route   events.Route
	body    []byte
	seq     uint64
	stored  time.Time
}

// publish stores a message about a saga, or about none.
func (w *world) publish(t *trial, subject string, body []byte) {
	w.journal.last++
	route, _ := namespace.Route(subject)
	if t != nil && t.expired && (route.Kind == events.KindLifecycle || route.Kind == events.KindCommand) {
		t.noteAfterExpiry(body)
		return
	}
	switch route.Kind {
	case events.KindLifecycle:
		t.noteLifecycle(body)
	case events.KindCommand:
		req, err := guard.Decode(route.Service, body)
		if err != nil {
			w.violate("wire", "a command cannot be read: %v", err)
			return
		}
		t.noteCommand(req)
		w.carry(t.dice, func() { w.services[route.Service].take(t, req) })
		t.repeatEarlierRun(req)
	default:
		m := &message{subject, route, body, w.journal.last, w.Now()}
		if w.journal.inputs = append(w.journal.inputs, m); t != nil {
			t.inputs = append(t.inputs, m)
		}
		for _, c := range w.coordinators {
			c.follow()
		}
	}
}

// repeatEarlierRun aims a duplicate at the short time that a further run takes, which chance alone seldom hits.
func (t *trial) repeatEarlierRun(req *guard.Request) {
	c := req.Command
	if req.Phase != events.PhaseUndo || c.Undo.Run < 2 {
		return
	}
	if answer := t.account(c.Step).nothingFound; answer != nil && t.dice.strikes(answerOutlivesItsRun) {
		t.w.After(0, func() { t.w.publish(t, namespace.Result(c.Partition, req.Service), answer) })
	}
}

func encode[T any](eventType string, data T) []byte {
	body, err := (&events.Event[T]{ID: "1", Source: "sim", Type: eventType, Data: data}).Encode()
	if err != nil {
		panic(err)
	}
	return body
}

// field returns what follows the first prefix in some JSON, up to the next quote or comma. It spares a decoding.
func field(value []byte, prefix string) []byte {
	_, rest, _ := bytes.Cut(value, []byte(prefix))
	return rest[:max(bytes.IndexAny(rest, `",`), 0)]
}

func lastSeqOf(head []byte) uint64 {
	seq, _ := strconv.ParseUint(string(field(head, `"last_seq":`)), 10, 64)
	return seq
}
