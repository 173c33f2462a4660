package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

const (
	currentPrefix = "current."
	currentFormat = 1
)

// Choice says which version of a name is current.
type Choice struct {
	Format  int     `json:"format"`
	Version string  `json:"version"`
	By      Chooser `json:"by,omitempty"`
	Retired bool    `json:"retired,omitempty"`
	// Revision is zero for a name that was never defined.
	Revision uint64 `json:"-"`

	extras *jsonx.Extras
}

// Chooser is what made a version current. The first release does not say.
type Chooser string

// The choosers. A version that define has set counts as a process's once one carries it.
const (
	ByDefine  Chooser = "define"
	ByProcess Chooser = "process"
)

// Choice reads which version is current. Even with an error, the result has the revision by which to replace it.
func (c *Catalog) Choice(ctx context.Context, name string) (Choice, error) {
	entry, err := c.meta.Get(ctx, currentPrefix+name)
	if err != nil {
		return Choice{}, err
	}
	return readCurrent(entry, name)
}

// Choose replaces one choice by another. It fails with jet.ErrConflict if someone else has replaced it.
func (c *Catalog) Choose(ctx context.Context, name string, old, next Choice) error {
	next.Format, next.Revision, next.extras = currentFormat, old.Revision, old.extras
	if next != old {
		value, _ := json.Marshal(next) // text and a number
		if _, err := c.meta.Swap(ctx, currentPrefix+name, old.extras.Into(value), old.Revision); err != nil {
			return err
		}
	}
	// This is sent even if nothing changed, since an earlier try may have ended just before it.
	return c.announce(ctx, name, next.Version)
}

// announce makes coordinators read a definition again, in order with the starts.
func (c *Catalog) announce(ctx context.Context, name, version string) error {
	announcement, err := c.bus.Request(events.TypeDefined, events.Defined{Name: name, Version: version})
	if err == nil {
		_, err = c.bus.Journal.Publish(ctx, c.bus.Namespace.Defined(), announcement)
	}
	return err
}

// DefinedAt returns when the current version of a name was made so.
func (c *Catalog) DefinedAt(ctx context.Context, name string) (time.Time, error) {
	entry, err := c.meta.Get(ctx, currentPrefix+name)
	return entry.Time, err
}

func readCurrent(entry jet.Entry, name string) (current Choice, err error) {
	if entry.Revision == 0 {
		return current, fmt.Errorf("%w %q", record.ErrUnknownSaga, name)
	}
	current.Revision = entry.Revision
	if err = readVersioned(entry, &current, &current.Format, currentFormat); err == nil {
		current.extras, err = jsonx.UnmarshalKeeping(entry.Value, new(Choice))
	}
	return current, err
}

// Current returns the plan that new sagas of a name get.
func (c *Catalog) Current(ctx context.Context, name string) (*plan.Plan, error) {
	return c.ToStart(ctx, name, "")
}

// ToStart returns the plan that a start gets: a version, or the current one if that is empty.
func (c *Catalog) ToStart(ctx context.Context, name, version string) (*plan.Plan, error) {
	entry, err := c.meta.Get(ctx, currentPrefix+name)
	if err != nil {
		return nil, err
	}
	return c.planToStart(ctx, entry, name, version)
}

// Prove is ToStart for one who acts on the answer: it fails if the read was stale. It takes a write.
func (c *Catalog) Prove(ctx context.Context, name, version string) (*plan.Plan, error) {
	entry, err := c.meta.Get(ctx, currentPrefix+name)
	if err == nil {
		err = c.meta.Check(ctx, entry.Key, entry.Revision)
	}
	if err != nil && !errors.Is(err, jet.ErrFull) { // waiting for room would stop the partition
		return nil, err
	}
	return c.planToStart(ctx, entry, name, version)
}

func (c *Catalog) planToStart(ctx context.Context, entry jet.Entry, name, version string) (*plan.Plan, error) {
	current, err := readCurrent(entry, name)
	if err != nil {
		return nil, err
	}
	p, err := c.Plan(ctx, name, cmp.Or(version, current.Version))
	if version != "" && errors.Is(err, errNotStored) {
		return nil, fmt.Errorf("%w %q with the version %.80q: `coordinator definitions` lists them", record.ErrUnknownSaga, name, version)
	}
	if err == nil && current.Retired {
		p = new(*p)
		p.Retired = true
	}
	return p, err
}
