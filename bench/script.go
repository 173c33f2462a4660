package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

const namespace = events.Namespace("")

// kind says where a write goes, and so who makes it and whom it is delivered to.
type kind string

const (
	input   kind = "input"   // journal, from the client or a worker to the engine
	command kind = "command" // journal, from the engine to a worker
	event   kind = "event"   // journal, from the engine to nobody
	state   kind = "state"   // the engine's bucket
	guard   kind = "guard"   // a worker's bucket
	notice  kind = "notice"  // not stored; from the engine to the client
)

// write is one message of a sampled saga.
type write struct {
	Kind kind
	// Before and After are the subject or key around the saga's id. One without the id is all in Before.
	Before, After string
	HasID         bool
	Size          int
	// Slot numbers the keys, for their revisions.
	Slot int
}

func (w write) target(number uint64) string {
	if w.HasID {
		return w.Before + order{Number: number}.id() + w.After
	}
	return w.Before
}

func (w write) byWorker() bool { return w.Kind == guard || w.Kind == input }

// script is what sagajet wrote for one saga, in order.
type script struct {
	Workload workload
	Service  string
	Writes   []write
}

func scriptFor(scripts []script, w workload) int {
	return slices.IndexFunc(scripts, func(s script) bool { return s.Workload == w })
}

func (s script) stored() (writes, size int) {
	for _, w := range s.Writes {
		if w.Kind != notice {
			writes, size = writes+1, size+w.Size
		}
	}
	return writes, size
}

// sampleScripts runs the real engine for a moment, and listens to what a saga of each workload writes.
func (r *rig) sampleScripts(ctx context.Context) (scripts []script, _ error) {
	defer r.stopFrom(len(r.stops))
	js, run, err := r.runSagajet(ctx, server{Dir: filepath.Join(r.Dir, "sample"), Coordinates: true})
	if err != nil {
		return nil, err
	}
	for i, w := range r.workloads() {
		o := order{uint64(time.Now().UnixMicro()) - 1e6 + uint64(i), w}
		heard, err := overhear(ctx, js.Conn(), run, o)
		if err != nil {
			return nil, fmt.Errorf("sampling sagajet: %w", err)
		}
		s := script{Workload: w, Service: serviceFor(r.Setup.Variant, w)}
		if err := s.read(heard, o.id()); err != nil {
			return nil, fmt.Errorf("sampling sagajet: %w", err)
		}
		if _, err := r.take(ctx, w); err != nil {
			return nil, err
		}
		scripts = append(scripts, s)
	}
	return scripts, nil
}

// overhear returns all traffic until the saga has ended and its last event is out.
func overhear(ctx context.Context, conn *nats.Conn, run runner, o order) (heard []*nats.Msg, _ error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	sub, err := conn.SubscribeSync(">")
	if err != nil {
		return nil, err
	}
	if err := run(ctx, o); err != nil {
		return nil, err
	}
	for noticed, announced := false, false; !noticed || !announced; {
		msg, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		heard = append(heard, msg)
		noticed = noticed || strings.HasPrefix(msg.Subject, namespace.Prefix()+"notice.") && strings.HasSuffix(msg.Subject, o.id())
		announced = announced || bytes.Contains(msg.Data, []byte(o.id())) && msg.Reply != "" &&
			(strings.HasSuffix(msg.Subject, "."+string(events.Completed)) || strings.HasSuffix(msg.Subject, "."+string(events.Compensated)))
	}
	return heard, sub.Unsubscribe()
}

// read keeps the saga's own writes that the server took. Leases, positions and hints are the engine's overhead.
func (s *script) read(heard []*nats.Msg, id string) error {
	refused := map[string]bool{}
	for _, msg := range heard {
		refused[msg.Subject] = bytes.Contains(msg.Data, []byte(`"error":{"code":4`))
	}
	var keys []string
	for _, msg := range heard {
		kind, target := classify(msg.Subject, s.Service)
		w := write{Kind: kind, Size: len(msg.Data)}
		w.Before, w.After, w.HasID = strings.Cut(target, id)
		keyed, delivery := kind == state || kind == guard, strings.HasPrefix(msg.Reply, "$JS.ACK.")
		if kind == "" || delivery || refused[msg.Reply] || (!w.HasID && (keyed || !bytes.Contains(msg.Data, []byte(id)))) {
			continue
		}
		if keyed {
			if !slices.Contains(keys, target) {
				keys = append(keys, target)
			}
			w.Slot = slices.Index(keys, target)
		} else if kind != notice && w.Size < batonSize {
			return fmt.Errorf("a message of %d bytes is too small for the floor to mark", w.Size)
		}
		s.Writes = append(s.Writes, w)
	}
	if len(s.Writes) == 0 || s.Writes[0].Kind != input || len(keys) > maxKeys {
		return errors.New("its writes have a shape that the floor does not know")
	}
	return nil
}

func classify(subject, service string) (_ kind, target string) {
	if key, ok := strings.CutPrefix(subject, "$KV."+jet.StateBucket(namespace)+"."); ok && !strings.HasPrefix(key, "h.") {
		return state, key
	}
	if key, ok := strings.CutPrefix(subject, "$KV."+jet.GuardBucket(namespace, service)+"."); ok {
		return guard, key
	}
	rest, _ := strings.CutPrefix(subject, namespace.Prefix())
	class, _, _ := strings.Cut(rest, ".")
	return map[string]kind{"in": input, "cmd": command, "event": event, "notice": notice}[class], subject
}
