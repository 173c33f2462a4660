package client

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// mostCounted is the size of the largest state bucket whose records are counted one by one.
const mostCounted = 10_000

// Counts says how many sagas are kept.
type Counts struct {
	ByStatus map[events.Status]int `json:"by_status"`
	// Owing counts the sagas that have an owed step.
	Owing int `json:"owing"`
	// Approximate lists the statuses that were estimated from the journal's lifecycle events or from hints.
	Approximate []events.Status `json:"approximate"`
}

// Counts counts the sagas. Its cost does not grow with the number that have ended: in a large store, those are estimated.
func (c *Client) Counts(ctx context.Context) (Counts, error) {
	counts := Counts{ByStatus: map[events.Status]int{}, Approximate: []events.Status{}}
	for _, status := range events.Statuses() {
		counts.ByStatus[status] = 0
	}
	conn, err := c.open(ctx)
	if err != nil {
		return counts, err
	}
	info, err := conn.StateInfo(ctx)
	if err != nil {
		return counts, err
	}
	if info.State.Msgs <= mostCounted {
		err = conn.countAll(ctx, &counts)
	} else if err = conn.countOpen(ctx, &counts); err == nil {
		err = conn.estimateEnded(ctx, &counts)
	}
	return counts, err
}

func (c *Counts) add(s *Summary) {
	if c.ByStatus[s.Status]++; len(s.Owed) > 0 {
		c.Owing++
	}
}

func (conn *connection) countAll(ctx context.Context, counts *Counts) error {
	latest := map[string]Summary{}
	err := conn.ScanHeads(ctx, jet.Range{}, func(entry jet.Entry) error {
		s, _ := readListed(entry)
		latest[entry.Key] = s.Summary
		return nil
	})
	for _, s := range latest {
		counts.add(&s)
	}
	return err
}

func (conn *connection) countOpen(ctx context.Context, counts *Counts) error {
	found, few, err := conn.byHints(ctx, []string{record.Hints}, func(entry jet.Entry) (listed, bool, error) {
		s, _ := readListed(entry)
		return s, len(s.Owed) > 0 || slices.Contains(openStatuses(), s.Status), nil
	})
	if few || err != nil {
		for _, s := range found {
			counts.add(&s.Summary)
		}
		return err
	}
	for _, status := range openStatuses() {
		n, err := conn.State.Count(ctx, record.StatusHints(status))
		if err != nil {
			return err
		}
		counts.ByStatus[status], counts.Approximate = int(n), append(counts.Approximate, status)
	}
	owing, err := conn.State.Count(ctx, record.OwingHints)
	counts.Owing = int(owing)
	return err
}

func (conn *connection) estimateEnded(ctx context.Context, counts *Counts) error {
	ctx, cancel := jet.Bounded(ctx)
	defer cancel()
	journal, err := conn.JS.Stream(ctx, jet.JournalName(conn.Namespace)) // Info is not safe on the shared handle
	if err != nil {
		return err
	}
	info, err := journal.Info(ctx, jetstream.WithSubjectFilter(conn.Namespace.Lifecycle("*", "*")))
	if err != nil {
		return err
	}
	for _, status := range []events.Status{events.Completed, events.Compensated, events.Abandoned} {
		total := 0
		for subject, n := range info.State.Subjects {
			if strings.HasSuffix(subject, "."+string(status)) {
				total += int(n)
			}
		}
		counts.ByStatus[status], counts.Approximate = max(total, counts.ByStatus[status]), append(counts.Approximate, status)
	}
	return nil
}
