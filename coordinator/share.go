package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/ops/stall"
)

const (
	pollMembers = 200 * time.Millisecond
)

// term is the time for which this coordinator runs one set of partitions.
type term struct {
	owned  []int
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

func (c *Coordinator) beginTerm(ctx context.Context, owned []int) *term {
	c.config.Logger.Info("running partitions", "coordinator", c.config.ID, "partitions", owned)
	c.observer.owns(len(owned))
	c.leads.Store(slices.Contains(owned, 0))
	ctx, cancel := context.WithCancel(ctx)
	t := &term{owned: owned, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(t.ended)
		t.err = unlessStopped(ctx, c.own(ctx, owned))
	}()
	return t
}

func (t *term) end() {
	if t != nil {
		t.cancel()
		<-t.ended
	}
}

// share keeps this coordinator's lease, and runs the partitions that fall to it.
func (c *Coordinator) share(ctx context.Context) error {
	var current *term
	defer func() {
		current.end()
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = c.store.Leave(leaving, c.config.ID) // the lease runs out by itself
	}()
	warnings := rate.Sometimes{Interval: 10 * time.Second}
	for renewed := time.Now(); ; {
		asking, cancel := context.WithTimeout(ctx, time.Second)
		owned, lapsed, err := c.store.RenewLease(asking, c.config.ID)
		cancel()
		switch {
		case jet.IsPermanent(err) || errors.Is(err, nats.ErrConnectionClosed):
			return err
		case err != nil:
			if time.Since(renewed) > briefOutage {
				c.lostTouch.Store(stall.New(stall.NATS, "the coordinator cannot renew its lease: %v", err))
				warnings.Do(func() { c.config.Logger.Warn("out of touch with NATS", "cause", err) })
			}
		case current == nil || lapsed || !slices.Equal(owned, current.owned):
			current.end()
			current, renewed = c.beginTerm(ctx, owned), time.Now()
		default:
			renewed = time.Now()
		}
		if err == nil {
			c.lostTouch.Store(nil)
		}
		var ended <-chan struct{}
		if current != nil {
			ended = current.ended
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ended:
			return current.err
		case <-time.After(pollMembers):
		}
	}
}
