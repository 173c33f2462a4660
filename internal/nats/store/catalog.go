package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/saga"
)

// currentFormat is that of the key that names a saga's current version. A stored version has its definition's format.
const currentFormat = 1

// Catalog keeps definitions in the meta bucket: every version, and which one of each saga is current.
// It is safe for concurrent use.
type Catalog struct {
	bus  *jet.Bus
	meta *jet.Bucket
	// plans holds compiled versions, which never change, by key.
	plans sync.Map
}

type storedVersion struct {
	Format     int             `json:"format"`
	Definition json.RawMessage `json:"definition"`
}

type storedCurrent struct {
	Format  int    `json:"format"`
	Version string `json:"version"`
	Retired bool   `json:"retired,omitempty"`
}

// errNotStored is damage if a saga or the current key names the version, and a mistake if a person does.
var errNotStored = fmt.Errorf("%w", record.ErrDamaged)

const currentPrefix = "current."

func versionKey(name, version string) string { return "definition." + name + "." + version }

// Put stores a valid definition and makes it current. It reports whether another version, or none, was current before.
func (c *Catalog) Put(ctx context.Context, p *plan.Plan) (changed bool, err error) {
	def, version := p.Definition, p.Version
	before, err := c.CurrentVersion(ctx, def.Name)
	if err != nil && !errors.Is(err, record.ErrUnknownSaga) && !errors.Is(err, record.ErrDamaged) {
		return false, err
	}
	_, unreadable := c.load(ctx, def.Name, version)
	if errors.Is(unreadable, record.ErrNewer) {
		return false, unreadable
	}
	if changed = before != version; changed || unreadable != nil {
		body, err := def.MarshalJSON()
		if err != nil {
			return false, err
		}
		if err := c.put(ctx, versionKey(def.Name, version), storedVersion{p.Format, body}); err != nil {
			return false, err
		}
		if err := c.put(ctx, currentPrefix+def.Name, storedCurrent{Format: currentFormat, Version: version}); err != nil {
			return false, err
		}
	}
	// This is sent even if nothing changed, since an earlier try may have ended just before it.
	return changed, c.announce(ctx, def.Name, version)
}

// announce makes coordinators read a definition again, in order with the starts.
func (c *Catalog) announce(ctx context.Context, name, version string) error {
	announcement, err := c.bus.Request(events.TypeDefined, events.Defined{Name: name, Version: version})
	if err == nil {
		_, err = c.bus.Journal.Publish(ctx, c.bus.Namespace.Defined(), announcement)
	}
	return err
}

func (c *Catalog) put(ctx context.Context, key string, value any) error {
	body, err := jsonx.Marshal(value)
	if err == nil {
		_, err = c.meta.Put(ctx, key, body)
	}
	return err
}

func readVersioned(entry jet.Entry, into any, found *int, newest int) error {
	err := json.Unmarshal(entry.Value, into)
	switch {
	case *found > newest:
		return fmt.Errorf("%s, in format %d, was %w", entry.Key, *found, record.ErrNewer)
	case err != nil:
		return fmt.Errorf("%w: %s: %w", record.ErrDamaged, entry.Key, err)
	}
	return nil
}

// CurrentVersion returns the version that new sagas of a name get.
func (c *Catalog) CurrentVersion(ctx context.Context, name string) (string, error) {
	entry, err := c.meta.Get(ctx, currentPrefix+name)
	if err != nil {
		return "", err
	}
	current, err := readCurrent(entry, name)
	return current.Version, err
}

// DefinedAt returns when the current version of a name was made so.
func (c *Catalog) DefinedAt(ctx context.Context, name string) (time.Time, error) {
	entry, err := c.meta.Get(ctx, currentPrefix+name)
	return entry.Time, err
}

func readCurrent(entry jet.Entry, name string) (current storedCurrent, err error) {
	if entry.Revision == 0 {
		return current, fmt.Errorf("%w %q", record.ErrUnknownSaga, name)
	}
	err = readVersioned(entry, &current, &current.Format, currentFormat)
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
	return c.choose(ctx, entry, name, version)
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
	return c.choose(ctx, entry, name, version)
}

func (c *Catalog) choose(ctx context.Context, entry jet.Entry, name, version string) (*plan.Plan, error) {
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

// Plan returns one version.
func (c *Catalog) Plan(ctx context.Context, name, version string) (*plan.Plan, error) {
	if known, ok := c.plans.Load(versionKey(name, version)); ok {
		return known.(*plan.Plan), nil
	}
	return c.load(ctx, name, version)
}

func (c *Catalog) load(ctx context.Context, name, version string) (*plan.Plan, error) {
	key := versionKey(name, version)
	if err := errors.Join(events.CheckName("saga name", name), events.CheckName("version", version)); err != nil {
		return nil, fmt.Errorf("%w: %w", errNotStored, err)
	}
	entry, err := c.meta.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	if entry.Revision == 0 {
		return nil, fmt.Errorf("%w: version %s of %s is not stored: define it again", errNotStored, version, name)
	}
	var stored storedVersion
	var def saga.Definition
	if err := readVersioned(entry, &stored, &stored.Format, edition.Newest); err != nil {
		return nil, err
	}
	if err := def.UnmarshalJSON(stored.Definition); errors.Is(err, record.ErrNewer) {
		return nil, fmt.Errorf("%s: %w", key, err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", record.ErrDamaged, key, err)
	}
	p, err := plan.Compile(def)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", record.ErrDamaged, key, err)
	}
	p.Version = version // a later build may hash the same definition differently
	c.plans.Store(key, p)
	return p, nil
}

// Names returns the names of the sagas that are defined, in no order.
func (c *Catalog) Names(ctx context.Context) ([]string, error) {
	var names []string
	err := c.meta.Scan(ctx, jet.Range{Filter: currentPrefix + "*"}, func(entry jet.Entry) error {
		if name := strings.TrimPrefix(entry.Key, currentPrefix); !slices.Contains(names, name) {
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

// All returns the current version of every saga, by name.
func (c *Catalog) All(ctx context.Context) ([]*plan.Plan, error) {
	names, err := c.Names(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	plans := make([]*plan.Plan, len(names))
	for i, name := range names {
		if plans[i], err = c.Current(ctx, name); err != nil {
			return nil, err
		}
	}
	return plans, nil
}
