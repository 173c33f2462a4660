package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/internal/nats/jet"
	services "github.com/sagajet/sagajet/internal/nats/worker"
)

const (
	maxKeys   = 8
	batonSize = 8 * (4 + maxKeys)
	floorPull = 2048
)

// baton heads each of the floor's messages, so that nobody keeps or decodes a saga.
type baton struct {
	number, script uint64
	// next is the place in the script after this message, and commands how many of those were sent.
	next, commands uint64
	revisions      [maxKeys]uint64
}

func (b *baton) message(size int) []byte {
	data := make([]byte, 0, max(size, batonSize))
	for _, n := range [...]uint64{b.number, b.script, b.next, b.commands} {
		data = binary.LittleEndian.AppendUint64(data, n)
	}
	for _, n := range b.revisions {
		data = binary.LittleEndian.AppendUint64(data, n)
	}
	return data[:cap(data)]
}

func readBaton(data []byte) *baton {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }
	b := &baton{number: word(0), script: word(1), next: word(2), commands: word(3)}
	for i := range b.revisions {
		b.revisions[i] = word(4 + i)
	}
	return b
}

// player makes one party's writes: the engine's, or a worker's.
type player struct {
	scripts []script
	worker  bool
	bus     *jet.Bus
	bucket  *jet.Bucket
	fail    func(error)
}

// play goes on until the next write is the other party's. As in sagajet, what follows a write to a bucket waits for
// it, and nothing waits for the journal but the acknowledgement of a command, which stored calls.
func (p *player) play(b *baton, stored func()) {
	writes := p.scripts[b.script].Writes
	for int(b.next) < len(writes) && writes[b.next].byWorker() == p.worker {
		w := writes[b.next]
		target := w.target(b.number)
		b.next++
		switch w.Kind {
		case state, guard:
			p.bucket.SendSwap(target, make([]byte, w.Size), b.revisions[w.Slot], func(revision uint64, err error) {
				if b.revisions[w.Slot] = revision; p.ok(err) {
					p.play(b, stored)
				}
			})
			return
		case notice:
			p.ok(p.bus.JS.Conn().Publish(target, b.message(w.Size)))
		default:
			p.send(b, w, target, stored)
		}
	}
}

func (p *player) send(b *baton, w write, subject string, stored func()) {
	if w.Kind == command {
		b.commands++
	}
	p.bus.Journal.Send(subject, b.message(w.Size), func(_ uint64, err error) {
		if p.ok(err) && stored != nil {
			stored()
		}
	})
}

// skipOthers passes over what the sender wrote after the message that was delivered.
func (p *player) skipOthers(b *baton) *baton {
	for writes := p.scripts[b.script].Writes; int(b.next) < len(writes) && writes[b.next].byWorker() != p.worker; {
		b.next++
	}
	return b
}

func (p *player) ok(err error) bool {
	if err != nil {
		p.fail(fmt.Errorf("a write of the floor: %w", err))
	}
	return err == nil
}

// relayInputs is the floor's stand-in for the coordinator.
func relayInputs(parent context.Context, js jetstream.JetStream, scripts []script) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	if err := jet.Provision(ctx, js, namespace, jet.Settings{}); err != nil {
		return err
	}
	bus, err := jet.Open(ctx, js, namespace)
	if err != nil {
		return err
	}
	p := &player{scripts: scripts, bus: bus, fail: fail}
	if p.bucket, err = bus.OpenBucket(ctx, jet.StateBucket(namespace)); err != nil {
		return err
	}
	err = jet.Follow(ctx, bus.JournalStream(), []string{namespace.Prefix() + "in.>"}, 1, nil, nil, func(m jet.Message) error {
		p.play(p.skipOthers(readBaton(m.Data)), nil)
		return nil
	})
	if parent.Err() != nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

func startFloor(ctx context.Context, r *rig) (_ runner, err error) {
	if r.scripts, err = r.sampleScripts(ctx); err != nil {
		return nil, err
	}
	js, engine, err := r.startServer(ctx, server{
		Dir: filepath.Join(r.Dir, "floor"), Synced: r.Setup.Synced, Scripts: r.scripts, Profile: r.profilePath("engine"),
	})
	if err != nil {
		return nil, err
	}
	// The client and each service have a writer of their own, as sagajet's do.
	var bus *jet.Bus
	if err := engine.await(ctx, func() (err error) { bus, err = jet.Open(ctx, js, namespace); return err }); err != nil {
		return nil, err
	}
	broken, fail := context.WithCancelCause(ctx)
	go func() { <-engine.exited; fail(fmt.Errorf("the floor's server ended: %s", engine.lastWords())) }()
	served := map[string]bool{}
	for _, s := range r.scripts {
		if !served[s.Service] {
			served[s.Service] = true
			if err := r.answerCommands(ctx, js, s.Service, fail); err != nil {
				return nil, err
			}
		}
	}
	return floorClient(broken, &player{scripts: r.scripts, worker: true, bus: bus, fail: fail})
}

func floorClient(broken context.Context, p *player) (runner, error) {
	var waiting sync.Map
	_, err := p.bus.JS.Conn().Subscribe(namespace.Notice("*", "*"), func(msg *nats.Msg) {
		if ended, ok := waiting.LoadAndDelete(binary.LittleEndian.Uint64(msg.Data)); ok {
			close(ended.(chan struct{}))
		}
	})
	return func(ctx context.Context, o order) error {
		ended := make(chan struct{})
		waiting.Store(o.Number, ended)
		p.play(&baton{number: o.Number, script: uint64(scriptFor(p.scripts, o.Workload))}, nil)
		select {
		case <-ended:
			return nil
		case <-broken.Done():
			return context.Cause(broken)
		case <-ctx.Done():
			return ctx.Err()
		}
	}, err
}

// answerCommands is the floor's stand-in for a participant.
func (r *rig) answerCommands(ctx context.Context, js jetstream.JetStream, service string, fail func(error)) error {
	bus, err := jet.Open(ctx, js, namespace)
	if err != nil {
		return err
	}
	if err := services.Provision(ctx, bus, service, services.BucketSettings{}); err != nil {
		return err
	}
	p := &player{scripts: r.scripts, worker: true, bus: bus, fail: fail}
	if p.bucket, err = bus.OpenBucket(ctx, jet.GuardBucket(namespace, service)); err != nil {
		return err
	}
	consumer, err := js.Consumer(ctx, jet.JournalName(namespace), jet.ServiceConsumer(service))
	if err != nil {
		return err
	}
	consuming, err := consumer.Consume(func(msg jetstream.Msg) {
		if r.scripts[readBaton(msg.Data()).script].Workload == postgres {
			go r.answer(ctx, p, msg)
		} else {
			r.answer(ctx, p, msg)
		}
	}, jetstream.PullMaxMessages(floorPull))
	if err == nil {
		r.onStop(consuming.Stop)
	}
	return err
}

func (h *handlers) answer(ctx context.Context, p *player, msg jetstream.Msg) {
	b := p.skipOthers(readBaton(msg.Data()))
	if step := int(b.commands) - 1; step > lastStep {
		h.undo(2*lastStep - step)
	} else if _, err := h.do(ctx, order{b.number, p.scripts[b.script].Workload}, step); !p.ok(err) {
		return
	}
	p.play(b, func() { p.ok(msg.Ack()) })
}
