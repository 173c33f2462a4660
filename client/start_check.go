package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/request"
)

// definitionLife is how long starts are checked against a definition that was read. Coordinators check them again.
const definitionLife = time.Second

// knownDefinition is a name's current definition. Its plan is nil if this build cannot read it.
type knownDefinition struct {
	plan *plan.Plan
	read time.Time
}

func (d knownDefinition) refusal(start *events.Start) *machine.Refusal {
	if d.plan == nil {
		return nil
	}
	return machine.CheckInput(d.plan, start.Input)
}

// checkStart refuses an unknown name and a bad input before they are stored, even with no coordinator up.
func (c *Client) checkStart(ctx context.Context, conn *connection, start *events.Start) error {
	if cached, ok := c.defined.Load(start.Name); ok {
		known := cached.(knownDefinition)
		// One caller reads it again, and the others go on meanwhile.
		due := time.Since(known.read) > definitionLife && c.defined.CompareAndSwap(start.Name, known, knownDefinition{known.plan, time.Now()})
		if !due && known.refusal(start) == nil {
			return nil
		}
	}
	known, err := conn.readDefinition(ctx, start.Name)
	if err != nil {
		return err
	}
	c.defined.Store(start.Name, known)
	refusal := known.refusal(start)
	if refusal == nil {
		return nil
	}
	// A repeat stays harmless after the schema has become stricter.
	if entry, err := conn.Head(ctx, start.Saga); err != nil || entry.Revision != 0 {
		return err
	}
	return refusalError(refusal)
}

func (conn *connection) readDefinition(ctx context.Context, name string) (knownDefinition, error) {
	known := knownDefinition{read: time.Now()}
	var unknown error
	err := request.Retry(ctx, func() error {
		version, err := conn.Catalog.CurrentVersion(ctx, name)
		if errors.Is(err, ErrUnknownSaga) {
			unknown = err
			return nil
		}
		if err != nil {
			return err
		}
		known.plan, err = conn.Catalog.Plan(ctx, name, version)
		if errors.Is(err, record.ErrNewer) || errors.Is(err, record.ErrDamaged) {
			return nil // that is for a coordinator to judge
		}
		return err
	})
	if unknown != nil {
		const mostNamed = 12
		names, _ := conn.Catalog.Names(ctx) // only for the message
		slices.Sort(names)
		return known, fmt.Errorf("%w; defined: %s", unknown, cmp.Or(strings.Join(names[:min(len(names), mostNamed)], ", "), "none"))
	}
	return known, err
}
