package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/define"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/saga"
)

// Version is one stored version of a definition.
type Version struct {
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Stored  time.Time `json:"stored"`
	// Current says that new sagas get it, unless it is Retired.
	Current bool `json:"current"`
	Retired bool `json:"retired,omitempty"`
	// Carriers are the ids of the live processes that have it.
	Carriers []string `json:"carriers"`
	// Sagas counts those that run on it, and are unfinished or stuck.
	Sagas int `json:"sagas"`
}

// Versions returns every stored version, by name and then the newest first.
func (c *Client) Versions(ctx context.Context) ([]Version, error) {
	conn, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	plans, err := conn.Catalog.All(ctx)
	carriers, carriersErr := conn.Carriers(ctx)
	inFlight, countErr := conn.InFlight(ctx)
	if err = cmp.Or(err, carriersErr, countErr); err != nil {
		return nil, err
	}
	list := []Version{}
	for _, p := range plans {
		stored, err := conn.Catalog.Versions(ctx, p.Name)
		if err != nil {
			return nil, err
		}
		for _, v := range stored {
			ids := slices.DeleteFunc(slices.Sorted(maps.Keys(carriers)), func(id string) bool { return carriers[id].Versions[p.Name] != v.Version })
			current := v.Version == p.Version
			list = append(list, Version{
				p.Name, v.Version, v.Stored.UTC(), current, current && p.Retired, append([]string{}, ids...),
				inFlight[store.NamedVersion{Name: p.Name, Version: v.Version}],
			})
		}
	}
	return list, nil
}

// Definition returns a stored version, or the current one if version is empty.
func (c *Client) Definition(ctx context.Context, name, version string) (saga.Definition, error) {
	conn, err := c.openFor(ctx, name)
	if err != nil {
		return saga.Definition{}, err
	}
	p, err := conn.Catalog.ToStart(ctx, name, version)
	if err != nil {
		return saga.Definition{}, err
	}
	return p.Definition, nil
}

// Retire refuses new starts of a name, and stops its schedules and the triggers that start it. Sagas in flight go on,
// and [Client.Define] brings it back. It reports false if the name was retired already.
func (c *Client) Retire(ctx context.Context, name string) (changed bool, err error) {
	conn, err := c.openFor(ctx, name)
	if err == nil {
		err = c.requireUpgrade(ctx, "retire")
	}
	if err != nil {
		return false, err
	}
	return define.Retire(ctx, conn.Store, name)
}

func (c *Client) openFor(ctx context.Context, name string) (*connection, error) {
	if err := events.CheckName("saga name", name); err != nil {
		return nil, invalid(err)
	}
	return c.open(ctx)
}
