package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/broker"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

const (
	limitsKey    = "limits"
	limitsFormat = 1
	mostLimits   = 1000
)

type storedLimits struct {
	Format int `json:"format"`
	broker.Limits
}

// Limits returns the limits that are set, and their key's revision.
func (s *Store) Limits(ctx context.Context) (broker.Limits, uint64, error) {
	limits, entry, err := s.readLimits(ctx)
	return limits, entry.Revision, err
}

func (s *Store) readLimits(ctx context.Context) (broker.Limits, jet.Entry, error) {
	entry, err := s.Meta.Get(ctx, limitsKey)
	if err != nil || entry.Revision == 0 {
		return broker.Limits{}, entry, err
	}
	var stored storedLimits
	err = readVersioned(entry, &stored, &stored.Format, limitsFormat)
	return stored.Limits, entry, err
}

// SetLimit replaces a target's limit, or removes it if it limits nothing. It reports whether that was a change.
func (s *Store) SetLimit(ctx context.Context, limit broker.Limit) (changed bool, err error) {
	limits, changed, err := s.storeLimit(ctx, limit)
	for errors.Is(err, jet.ErrConflict) {
		limits, changed, err = s.storeLimit(ctx, limit)
	}
	if err != nil || limits.Revision == 0 {
		return false, err
	}
	// This is sent even if nothing changed, since an earlier try may have ended just before it.
	body := broker.Encode(s.Namespace, broker.TypeLimits, "limits:"+strconv.FormatUint(limits.Revision, 10), limits)
	_, err = s.Journal.Publish(ctx, s.Namespace.Defined(), body)
	return changed, err
}

func (s *Store) storeLimit(ctx context.Context, limit broker.Limit) (_ broker.Limits, changed bool, _ error) {
	old, entry, err := s.readLimits(ctx)
	if err != nil {
		return old, false, err
	}
	list := slices.DeleteFunc(slices.Clone(old.List), func(l broker.Limit) bool { return l.Target == limit.Target })
	if limit != (broker.Limit{Target: limit.Target}) {
		list = append(list, limit)
	}
	slices.SortFunc(list, func(a, b broker.Limit) int { return strings.Compare(a.Target, b.Target) })
	switch {
	case slices.Equal(list, old.List):
		return old, false, nil
	case len(list) > mostLimits:
		return old, false, fmt.Errorf("%w: an installation may have %d limits", events.ErrLimit, mostLimits)
	}
	limits := broker.Limits{Revision: old.Revision + 1, List: list}
	value, _ := json.Marshal(storedLimits{limitsFormat, limits})        // strings and numbers
	extras, _ := jsonx.UnmarshalKeeping(entry.Value, new(storedLimits)) // a missing key has none
	_, err = s.Meta.Swap(ctx, limitsKey, extras.Into(value), entry.Revision)
	return limits, true, err
}

// Table returns the locks and the queues of limits as they are now: the stored table, and the journal since.
func (s *Store) Table(ctx context.Context) (*broker.Table, error) {
	// The table is stored before the position passes any of its inputs, so the position is read first.
	positions, _, err := s.Positions(ctx)
	if err != nil {
		return nil, err
	}
	table, err := s.StoredTable(ctx)
	if err != nil {
		return nil, err
	}
	info, err := s.JournalInfo(ctx)
	if err != nil {
		return nil, err
	}
	since := jet.Range{From: max(table.Seq, positions[broker.Partition].Seq) + 1, To: info.State.LastSeq}
	if since.From > since.To {
		return table, nil
	}
	var messages []jet.Message
	for _, subject := range []string{broker.Subject(s.Namespace), s.Namespace.Defined()} {
		since.Filter = subject
		err := jet.Scan(ctx, s.JournalStream(), since, func(m jet.Message) error {
			messages = append(messages, m)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(messages, func(a, b jet.Message) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, m := range messages {
		route, _ := s.Namespace.Route(m.Subject)
		if in := broker.Read(route, m.Data); in != nil {
			table.Apply(in, m.Seq, events.At(m.Time))
		}
	}
	return table, nil
}

// StoredTable returns the table as it was a second or two ago, while a coordinator runs.
func (s *Store) StoredTable(ctx context.Context) (*broker.Table, error) {
	for last := uint64(0); ; {
		entry, err := s.State.Get(ctx, broker.HeadKey)
		if err != nil {
			return nil, err
		}
		head, err := broker.ReadHead(entry.Value)
		if err != nil {
			return nil, err
		}
		pages := make([][]byte, len(head.Pages))
		for i, key := range head.Pages {
			page, err := s.State.Get(ctx, key)
			if err != nil {
				return nil, err
			}
			pages[i] = page.Value
		}
		table, err := head.Table(pages)
		switch {
		case !errors.Is(err, broker.ErrIncomplete):
			return table, err
		case entry.Revision == last:
			return nil, fmt.Errorf("%w: %w", record.ErrDamaged, err)
		}
		last = entry.Revision
	}
}
