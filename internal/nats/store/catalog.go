package store

import (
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

// Catalog keeps definitions in the meta bucket: every version, and which one of each saga is current.
// It is safe for concurrent use.
type Catalog struct {
	bus  *jet.Bus
	meta *jet.Bucket
	// plans holds compiled versions, which never change, by key.
	plans sync.Map
}

// storedVersion has its definition's format.
type storedVersion struct {
	Format     int             `json:"format"`
	Definition json.RawMessage `json:"definition"`
}

// errNotStored is damage if a saga or the current key names the version, and a mistake if a person does.
var errNotStored = fmt.Errorf("%w", record.ErrDamaged)

func versionKey(name, version string) string { return "definition." + name + "." + version }

// Add stores a valid definition, unless that version is stored and can be read.
func (c *Catalog) Add(ctx context.Context, p *plan.Plan) error {
	_, err := c.load(ctx, p.Name, p.Version)
	if !errors.Is(err, record.ErrDamaged) {
		return err
	}
	body, err := p.Definition.MarshalJSON()
	if err != nil {
		return err
	}
	value, err := jsonx.Marshal(storedVersion{p.Format, body})
	if err == nil {
		_, err = c.meta.Put(ctx, versionKey(p.Name, p.Version), value)
	}
	return err
}

// Ranked is a stored version. One that was first stored later has a higher Rank.
type Ranked struct {
	Version string
	Rank    uint64
	Stored  time.Time
}

// Rank returns a version's rank, or zero if it is not stored. It is a revision of the bucket, as a Choice's is.
func (c *Catalog) Rank(ctx context.Context, name, version string) (uint64, error) {
	entry, err := c.meta.Get(ctx, versionKey(name, version))
	return entry.Revision, err
}

// Versions returns the stored versions of a name, the highest first.
func (c *Catalog) Versions(ctx context.Context, name string) (list []Ranked, _ error) {
	err := c.meta.Scan(ctx, jet.Range{Filter: versionKey(name, "*"), HeadersOnly: true}, func(entry jet.Entry) error {
		list = append(list, Ranked{strings.TrimPrefix(entry.Key, versionKey(name, "")), entry.Revision, entry.Time})
		return nil
	})
	slices.Reverse(list)
	return list, err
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
