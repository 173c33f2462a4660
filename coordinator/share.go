package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/internal/nats/jet"
)

const (
	pollMembers = 200 * time.Millisecond
	// A lease that cannot be renewed for outOfTouch makes the coordinator report that it is not serving.
	outOfTouch = 5 * time.Second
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
	for renewed := time.Now(); ; {
		asking, cancel := context.WithTimeout(ctx, time.Second)
		owned, lapsed, err := c.store.RenewLease(asking, c.config.ID)
		cancel()
		switch {
		case jet.IsPermanent(err) || errors.Is(err, nats.ErrConnectionClosed):
			return err
		case err != nil:
			if time.Since(renewed) > outOfTouch && c.serving.Swap(false) {
				c.config.Logger.Warn("out of touch with NATS", "cause", err)
			}
		case current == nil || lapsed || !slices.Equal(owned, current.owned):
			current.end()
			current, renewed = c.beginTerm(ctx, owned), time.Now()
		default:
			renewed = time.Now()
			select {
			case <-c.ready:
				c.serving.Store(true)
			default:
			}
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
