package client

import (
	"context"
	"maps"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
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
	case f.Paused || f.Sending:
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

// byHints returns the sagas to keep among those that the hints name, if the hints are few.
func (conn *connection) byHints(ctx context.Context, filters []string, keep func(*Summary) bool) (found []listed, few bool, err error) {
	latest := map[string]listed{}
	few, err = conn.HintedHeads(ctx, filters, func(entry jet.Entry) {
		if entry.Revision <= latest[entry.Key].revision {
			return
		}
		delete(latest, entry.Key)
		if s := readListed(entry); keep(&s.Summary) {
			latest[entry.Key] = s
		}
	})
	return slices.Collect(maps.Values(latest)), few, err
}
