package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/trigger"
	"github.com/sagajet/sagajet/saga"
)

// DefineRequest stores definitions.
type DefineRequest struct {
	Definitions []saga.Definition
	// CreateStreams makes a stream for each subject of a trigger or an emit step that has none. Otherwise such a
	// definition is refused.
	CreateStreams bool
}

// Defined is a definition that is stored.
type Defined struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Changed is false if this version was the current one already.
	Changed bool `json:"changed"`
}

// Define makes definitions the ones that new sagas get. Sagas in flight keep their own version.
// If any definition is refused, none is stored.
func (c *Client) Define(ctx context.Context, define DefineRequest) ([]Defined, error) {
	plans, err := compile(define.Definitions)
	if err != nil {
		return nil, invalid(err)
	}
	conn, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range plans {
		if err := conn.Require(ctx, p.Format, "something in saga "+p.Name); errors.Is(err, ErrNeedsUpgrade) {
			return nil, invalid(err)
		} else if err != nil {
			return nil, err
		}
		if err := conn.checkTriggers(ctx, p, define.CreateStreams); err != nil {
			if err = fmt.Errorf("saga %s: %w", p.Name, err); jet.IsPermanent(err) {
				err = invalid(err)
			}
			return nil, err
		}
	}
	var stored []Defined
	for _, p := range plans {
		changed, err := conn.define(ctx, p)
		if err != nil {
			return stored, fmt.Errorf("defining %s: %w", p.Name, err)
		}
		stored = append(stored, Defined{p.Name, p.Version, changed})
	}
	return stored, nil
}

func compile(definitions []saga.Definition) ([]*plan.Plan, error) {
	var plans []*plan.Plan
	versions := map[string]string{}
	for _, def := range definitions {
		if err := def.Validate(); err != nil {
			return nil, err
		}
		p, err := plan.Compile(def)
		if err != nil {
			return nil, err
		}
		if version, repeated := versions[p.Name]; repeated && version != p.Version {
			return nil, fmt.Errorf("two different sagas are named %s", p.Name)
		}
		versions[p.Name], plans = p.Version, append(plans, p)
	}
	return plans, nil
}

func (conn *connection) checkTriggers(ctx context.Context, p *plan.Plan, createStreams bool) error {
	old, err := conn.replaced(ctx, p)
	if old != nil {
		err = trigger.CheckOrder(ctx, conn.Bus, old, p)
	}
	if err != nil {
		return err
	}
	return trigger.CheckSubjects(ctx, conn.Bus, p, createStreams)
}

// replaced returns the current version of a plan's saga, or nil if there is none that can be read.
func (conn *connection) replaced(ctx context.Context, p *plan.Plan) (*plan.Plan, error) {
	old, err := conn.Catalog.Current(ctx, p.Name)
	if errors.Is(err, ErrUnknownSaga) || errors.Is(err, record.ErrDamaged) {
		return nil, nil
	}
	return old, err
}

func (conn *connection) define(ctx context.Context, p *plan.Plan) (changed bool, err error) {
	old, err := conn.replaced(ctx, p)
	if err != nil {
		return false, err
	}
	if err := trigger.Provision(ctx, conn.Bus, p); err != nil {
		return false, err
	}
	if changed, err = conn.Catalog.Put(ctx, p); err != nil || old == nil {
		return changed, err
	}
	return changed, trigger.Retire(ctx, conn.Bus, old, p)
}

// Definitions returns the current definition of every saga, by name.
func (c *Client) Definitions(ctx context.Context) ([]saga.Definition, error) {
	conn, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	plans, err := conn.Catalog.All(ctx)
	definitions := make([]saga.Definition, len(plans))
	for i, p := range plans {
		definitions[i] = p.Definition
	}
	return definitions, err
}
