package client

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sagajet/sagajet/events"
)

// BulkRequest carries out one operation on every saga that matches a filter.
type BulkRequest struct {
	// Filter may not be empty. If it names no status, it takes those that the operation is for: stuck sagas for retry,
	// skip and abandon (any, with Owed or Sending), running ones for cancel, unfinished ones for pause, paused ones for resume,
	// completed ones for undo, and unfinished or stuck ones for migrate. A retry with Now takes unfinished ones.
	Filter Filter
	// Operation's ID, Instance and Revision are taken from each saga, as it was listed.
	Operation OperateRequest
	// DryRun says what would happen, and changes nothing.
	DryRun bool
	// Approve, if set, sees the sagas that match before anything is done. Its error ends the request.
	Approve func(matched []Summary) error
	// Progress, if set, is told of each outcome, one at a time.
	Progress func(outcome BulkResult, done, total int)
}

// BulkResult is what an operation did to one saga.
type BulkResult struct {
	ID string `json:"id"`
	// Was is the status before. Status is that after, and is empty if the operation failed or is not confirmed yet.
	Was       events.Status `json:"was"`
	Status    events.Status `json:"status,omitempty"`
	Confirmed bool          `json:"confirmed"`
	// Ignored says why the operation changed nothing, and Next what a migration that is a dry run would lead to.
	Ignored string `json:"ignored,omitempty"`
	Next    string `json:"next,omitempty"`
	// Error is why the operation was refused or could not be stored.
	Error string `json:"error,omitempty"`
}

// OperateAll carries out a bulk operation. One saga's refusal stops no other. Any other failure ends it, and the
// outcomes so far are returned with the error.
func (c *Client) OperateAll(ctx context.Context, bulk BulkRequest) ([]BulkResult, error) {
	const atOnce = 256
	if bulk.Filter.Empty() {
		return nil, invalid(errors.New("an operation needs an id or a filter"))
	}
	if _, err := bulk.Operation.event(); err != nil {
		return nil, err
	}
	page, err := c.List(ctx, ListRequest{Filter: bulk.narrowed()})
	if err == nil && bulk.Approve != nil && len(page.Sagas) > 0 {
		err = bulk.Approve(page.Sagas)
	}
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	outcomes := make([]BulkResult, 0, len(page.Sagas))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, s := range page.Sagas {
		group.Go(func() error {
			if err := running.Err(); err != nil {
				return err
			}
			outcome, err := c.operateOn(ctx, s, bulk)
			mu.Lock()
			defer mu.Unlock()
			if outcomes = append(outcomes, outcome); bulk.Progress != nil {
				bulk.Progress(outcome, len(outcomes), len(page.Sagas))
			}
			return err
		})
	}
	err = group.Wait()
	return outcomes, err
}

func (b BulkRequest) narrowed() Filter {
	f := b.Filter
	switch verb := b.Operation.Verb; {
	case len(f.Status) > 0:
	case verb == events.VerbResume:
		f.Paused = true
	case verb == events.VerbCancel:
		f.Status = []events.Status{events.Running}
	case verb == events.VerbMigrate:
		f.Status = openStatuses()
	case verb == events.VerbUndo:
		f.Status = []events.Status{events.Completed}
	case verb == events.VerbAbandon && f.Sending:
	case verb == events.VerbPause || b.Operation.Now:
		f.Status = []events.Status{events.Running, events.Compensating}
	case verb == events.VerbRetry || !f.Owed:
		f.Status = []events.Status{events.Stuck}
	}
	return f
}

func (c *Client) operateOn(ctx context.Context, s Summary, bulk BulkRequest) (BulkResult, error) {
	op := bulk.Operation
	op.ID, op.Instance, op.Revision = s.ID, s.Instance, s.Revision
	var result Result
	var err error
	if bulk.DryRun {
		result.Saga, err = c.Preview(ctx, op)
	} else {
		result, err = c.Operate(ctx, op)
	}
	outcome := BulkResult{ID: s.ID, Was: s.Status, Confirmed: result.Confirmed, Ignored: result.Ignored}
	if result.Saga != nil {
		outcome.Status, outcome.Next = result.Saga.Status, result.Saga.Next
	}
	if err != nil {
		outcome.Error = err.Error()
	}
	if errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) {
		err = nil
	}
	return outcome, err
}
