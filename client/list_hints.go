package client

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

const (
	// clockMargin allows for the journal and the state bucket having leaders whose clocks differ.
	clockMargin = 2 * time.Second
	// Past mostHints, reading each record by its key is slower than a scan, which soon fills a page.
	mostHints = 5000
)

func openStatuses() []events.Status {
	return []events.Status{events.Running, events.Compensating, events.Stuck}
}

// hintFilters returns the hints that cover every saga that f can match, or nil if some may have none.
func hintFilters(f Filter) []string {
	ended := slices.ContainsFunc(f.Status, func(s events.Status) bool { return !slices.Contains(openStatuses(), s) })
	switch {
	case len(f.Status) > 0 && !ended:
		var filters []string
		for _, status := range f.Status {
			filters = append(filters, record.StatusHints(status))
		}
		return filters
	case f.Owed:
		return []string{record.OwingHints}
	case f.Paused:
		return []string{record.Hints}
	}
	return nil
}

// hinted returns the sagas that match, if hints cover them and are few.
func (conn *connection) hinted(ctx context.Context, f Filter) (found []listed, few bool, err error) {
	if filters := hintFilters(f); filters != nil {
		return conn.byHints(ctx, filters, f.matches)
	}
	return nil, false, nil
}

// byHints reads the records that hints name, and those written since the hints were last brought up to date.
func (conn *connection) byHints(ctx context.Context, filters []string, keep func(*Summary) bool) (found []listed, few bool, err error) {
	positions, _, err := conn.Positions(ctx)
	if err != nil {
		return nil, false, err
	}
	keys := map[string]bool{}
	for _, filter := range filters {
		err := conn.State.Scan(ctx, jet.Range{Filter: filter, HeadersOnly: true}, func(entry jet.Entry) error {
			if parts := strings.Split(entry.Key, "."); len(parts) > 4 {
				keys[record.Key(parts[4])] = true
			}
			if len(keys) > mostHints {
				return jet.ErrStop
			}
			return nil
		})
		if err != nil || len(keys) > mostHints {
			return nil, false, err
		}
	}
	current, err := conn.readHeads(ctx, slices.Collect(maps.Keys(keys)))
	if err != nil {
		return nil, false, err
	}
	recent, err := conn.writtenSince(ctx, positions.Oldest())
	if err != nil {
		return nil, false, err
	}
	err = conn.State.Scan(ctx, recent, func(entry jet.Entry) error {
		if s := readListed(entry); s.revision > current[entry.Key].revision {
			if delete(current, entry.Key); keep(&s.Summary) {
				current[entry.Key] = s
			}
		}
		return nil
	})
	for _, s := range current {
		if keep(&s.Summary) {
			found = append(found, s)
		}
	}
	return found, err == nil, err
}

// writtenSince selects the records that an input after a position may have changed.
func (conn *connection) writtenSince(ctx context.Context, position record.Position) (jet.Range, error) {
	recent := jet.Range{Filter: record.Heads, Since: position.Time.Time()}
	info, err := conn.stateInfo(ctx)
	if err == nil && position.Time != 0 && info.Cluster != nil && info.Cluster.Name != "" {
		recent.Since = recent.Since.Add(-clockMargin)
	}
	return recent, err
}

func (conn *connection) readHeads(ctx context.Context, keys []string) (map[string]listed, error) {
	heads := make([]listed, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i, key := range keys {
		group.Go(func() error {
			entry, err := conn.State.Get(ctx, key)
			if entry.Revision != 0 {
				heads[i] = readListed(entry)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	byKey := make(map[string]listed, len(keys))
	for i, head := range heads {
		if head.revision != 0 {
			byKey[keys[i]] = head
		}
	}
	return byKey, nil
}
