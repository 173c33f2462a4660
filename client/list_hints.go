package client

import (
	"cmp"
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
	case f.Waiting != "" || f.Failing:
		return hintFilters(Filter{Status: openStatuses()})
	case f.Paused || f.Sending:
		return []string{record.Hints}
	}
	return nil
}

// hinted returns the sagas that match, if one of its labels, or else hints, cover them and are few.
func (conn *connection) hinted(ctx context.Context, f Filter) (found []listed, few bool, err error) {
	for _, name := range slices.Sorted(maps.Keys(f.Labels)) {
		found, few, err = conn.byHints(ctx, []string{record.Labelled(name, f.Labels[name])}, conn.selectorOf(ctx, f))
		if few || err != nil {
			return found, few, err
		}
	}
	if filters := hintFilters(f); filters != nil {
		return conn.byHints(ctx, filters, conn.selectorOf(ctx, f))
	}
	return nil, false, nil
}

// byHints returns the sagas to keep among those that the hints name, if the hints are few.
func (conn *connection) byHints(ctx context.Context, filters []string, selects selector) (found []listed, few bool, err error) {
	latest := map[string]listed{}
	var failure error
	few, err = conn.HintedHeads(ctx, filters, func(entry jet.Entry) {
		if entry.Revision <= latest[entry.Key].revision {
			return
		}
		delete(latest, entry.Key)
		s, wanted, err := selects(entry)
		if wanted {
			latest[entry.Key] = s
		}
		failure = cmp.Or(failure, err)
	})
	return slices.Collect(maps.Values(latest)), few && failure == nil, cmp.Or(err, failure)
}
