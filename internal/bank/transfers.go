package bank

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/sagajet/sagajet/client"
)

// Load is a run of transfers.
type Load struct {
	Client *client.Client
	Faults Faults
	// Prefix comes before each transfer's number in its id.
	Prefix    string
	Transfers int
	InFlight  int
	// Rate limits the starts in a second. Zero means no limit.
	Rate float64
	// Ended is called, from any goroutine, when a transfer has first ended.
	Ended func()
}

const pause = 200 * time.Millisecond

// Run makes the transfers, and returns when all have ended. It rides out outages, since a start may be repeated.
func (l Load) Run(ctx context.Context) error {
	limit := rate.NewLimiter(rate.Inf, 1)
	if l.Rate > 0 {
		limit = rate.NewLimiter(rate.Limit(l.Rate), 1+int(l.Rate/10))
	}
	return l.each(ctx, l.InFlight, func(ctx context.Context, _ int, id string) error {
		if err := limit.Wait(ctx); err != nil {
			return err
		}
		defer l.Ended()
		return until(ctx, func() (bool, error) {
			_, err := l.Client.Run(ctx, client.StartRequest{Name: "transfer", ID: id, Input: l.Faults.Transfer(id)})
			return true, err
		})
	})
}

// Settle returns the outcomes, once no transfer has a recheck or anything else still to come.
func (l Load) Settle(ctx context.Context) ([]Outcome, error) {
	const readers = 32
	outcomes := make([]Outcome, l.Transfers)
	return outcomes, l.each(ctx, readers, func(ctx context.Context, i int, id string) error {
		return until(ctx, func() (bool, error) {
			s, err := l.Client.Get(ctx, id)
			if err != nil {
				return false, err
			}
			outcomes[i] = OutcomeOf(s, l.Faults.Transfer(id))
			return s.Status.Ended() && s.Due.IsZero(), nil
		})
	})
}

func (l Load) each(ctx context.Context, atOnce int, do func(ctx context.Context, i int, id string) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < l.Transfers && failed.Err() == nil; i++ {
		group.Go(func() error { return do(failed, i, l.Prefix+strconv.Itoa(i+1)) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// until tries until it is done, or fails in a way that is no outage.
func until(ctx context.Context, try func() (done bool, err error)) error {
	for {
		done, err := try()
		for _, lasting := range []error{client.ErrConflict, client.ErrUnknownSaga, client.ErrNotFound, client.ErrInvalid, client.ErrFull} {
			if errors.Is(err, lasting) {
				return err
			}
		}
		if done && err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
