package client

import (
	"context"
	"errors"

	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/nats/request"
	"github.com/sagajet/sagajet/internal/nats/store"
)

// ErrNeedsUpgrade says that a definition or a request needs [Client.Upgrade] first. Nothing was stored.
var ErrNeedsUpgrade = edition.ErrNeedsUpgrade

// UpgradeRequest lets an installation use everything that this build has.
type UpgradeRequest struct {
	// Approve, if set, is called just before the change, which cannot be taken back. Its error stops the upgrade.
	Approve func() error
}

// Upgrade ends the time in which coordinators of an older build can run: from now on they refuse to start. It fails
// with [ErrRefused] while one holds a lease. It cannot see one that is frozen, so call it once all have exited.
// It reports false if the installation was upgraded already.
func (c *Client) Upgrade(ctx context.Context, upgrade UpgradeRequest) (changed bool, err error) {
	conn, err := c.open(ctx)
	if err != nil {
		return false, err
	}
	before, err := conn.Edition(ctx)
	if err != nil {
		return false, err
	}
	changed = before < edition.Newest
	if changed {
		err = conn.CheckUpgrade(ctx)
	}
	if changed && err == nil && upgrade.Approve != nil {
		err = upgrade.Approve()
	}
	if err == nil {
		err = conn.Upgrade(ctx)
	}
	if older := (*store.OlderCoordinatorsError)(nil); errors.As(err, &older) {
		err = kindError{ErrRefused, err}
	}
	return changed && err == nil, err
}

func (c *Client) requireUpgrade(ctx context.Context, what string) error {
	conn, err := c.open(ctx)
	if err != nil {
		return err
	}
	return request.Retry(ctx, func() error { return conn.Require(ctx, edition.Second, what) })
}
