package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/request"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/nats/trigger"
)

// refreshTriggers is how soon a new version's triggers run if its announcement was missed.
const refreshTriggers = 15 * time.Second

// listening is one version of a definition, whose triggers are being read.
type listening struct {
	plan *plan.Plan
	stop func()
}

// runTriggers reads the triggers of every current definition, and early signals. All coordinators share that work.
func (c *Coordinator) runTriggers(ctx context.Context) error {
	sender, err := request.NewSender(c.store)
	if err != nil {
		return err
	}
	defer sender.Close()
	defined := make(chan *nats.Msg, 1024)
	sub, err := c.js.Conn().ChanSubscribe(c.store.Namespace.Defined(), defined)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only if the connection is closed already

	running := map[string]listening{"": {stop: c.listen(ctx, sender, []source{c.earlySignals()})}}
	defer func() {
		for _, l := range running {
			l.stop()
		}
	}()
	for {
		pause := refreshTriggers
		if err := c.followDefinitions(ctx, sender, running); err != nil {
			pause = time.Second
		}
		select {
		case <-ctx.Done():
			return nil
		case <-defined:
		case <-time.After(pause):
		}
	}
}

func (c *Coordinator) followDefinitions(ctx context.Context, sender *request.Sender, running map[string]listening) error {
	names, err := c.store.Catalog.Names(ctx)
	for _, name := range names {
		p, planErr := c.store.Catalog.Current(ctx, name)
		old, known := running[name]
		if err = errors.Join(err, planErr); planErr != nil || (known && old.plan.Version == p.Version) {
			continue
		}
		if known {
			old.stop()
			// Our reader may have made a retired consumer again before it stopped.
			err = errors.Join(err, trigger.Retire(ctx, c.store.Bus, old.plan, p))
		}
		running[name] = listening{p, c.listen(ctx, sender, c.sources(p))}
	}
	return err
}

func (c *Coordinator) sources(p *plan.Plan) []source {
	var sources []source
	for i, consumer := range trigger.ConsumerNames(c.store.Namespace, p) {
		t := p.Triggers[i]
		sources = append(sources, source{
			consumer: jet.DurableConfig(consumer, t.Source.Subject, t.Source.FromAll),
			origin:   store.Parked{Name: p.Name, Trigger: consumer},
			convert: func(msg jetstream.Msg) (*request.Request, error) {
				return trigger.Convert(p.Name, t, msg.Headers(), msg.Data())
			},
		})
	}
	return sources
}

func (c *Coordinator) earlySignals() source {
	ns := c.store.Namespace
	return source{
		consumer: jet.DurableConfig("sagajet_"+ns.String()+"_early", ns.Early(), true),
		convert: func(msg jetstream.Msg) (*request.Request, error) {
			in, err := machine.ReadInput(events.Route{Kind: events.KindSignal}, msg.Data(), 0, time.Time{})
			if err != nil {
				return nil, err
			}
			return request.From(in), nil
		},
	}
}

func (c *Coordinator) listen(ctx context.Context, sender *request.Sender, sources []source) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var readers sync.WaitGroup
	for _, s := range sources {
		readers.Go(func() { (&relay{source: s, Coordinator: c, sender: sender}).run(ctx) })
	}
	return func() {
		cancel()
		readers.Wait()
	}
}
