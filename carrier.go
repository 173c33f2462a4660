package sagajet

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/define"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/store"
)

// carrier is the part that stands up for an app's versions when it has no coordinator to do that.
type carrier struct{ define.Carrier }

func carry(ctx context.Context, js jetstream.JetStream, config coordinator.Config) (*carrier, error) {
	s, err := store.Open(ctx, js, events.Namespace(config.Namespace))
	if err != nil {
		return nil, err
	}
	c := &carrier{define.Carrier{Store: s, ID: cmp.Or(config.ID, nuid.Next()), CreateStreams: config.CreateStreams, Log: cmp.Or(config.Logger, slog.Default())}}
	if err = c.Carry(ctx, config.Definitions); err == nil {
		return c, nil
	}
	s.Close()
	if jet.IsPermanent(err) {
		err = fmt.Errorf("%w: %w", client.ErrInvalid, err)
	}
	return nil, err
}

func (c *carrier) Run(ctx context.Context) error {
	defer c.Store.Close()
	return c.Carrier.Run(ctx)
}

func (*carrier) Ready() <-chan struct{} {
	ready := make(chan struct{})
	close(ready)
	return ready
}
