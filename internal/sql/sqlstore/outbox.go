package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/sagajet/sagajet/participant/outbox"
)

// Append returns the statement that adds a row to the outbox.
func (s *Store) Append(row outbox.Row) (string, []any) {
	return s.Bind("INSERT INTO sagajet_outbox (namespace, subject, due, message) VALUES (?, ?, 0, ?)"),
		[]any{row.Namespace, row.Subject, row.Message}
}

// LeaseOutbox implements outbox.Table.
func (s *Store) LeaseOutbox(ctx context.Context, lease outbox.Lease) ([]outbox.Row, error) {
	query := "SELECT id, namespace, subject, message FROM sagajet_outbox WHERE namespace = ? AND due <= ?"
	if lease.EventsOnly {
		query += " AND subject <> ''"
	}
	rows, err := collect(ctx, s, func(r *outbox.Row) []any { return []any{&r.ID, &r.Namespace, &r.Subject, &r.Message} },
		s.Bind(fmt.Sprintf("%s ORDER BY id LIMIT %d", query, lease.Limit)), lease.Namespace, lease.Now.UnixMilli())
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	args := []any{lease.Now.Add(max(lease.For, time.Millisecond)).UnixMilli(), lease.Now.UnixMilli()}
	for _, row := range rows {
		args = append(args, row.ID)
	}
	// If another relay took only some of them, those go out twice, which is harmless.
	taken, err := s.exec(ctx, s.Bind("UPDATE sagajet_outbox SET due = ? WHERE due <= ? AND id IN ("+placeholders(len(rows))+")"), args...)
	if err != nil || taken == 0 {
		return nil, err
	}
	return rows, nil
}

// RemoveOutbox implements outbox.Table.
func (s *Store) RemoveOutbox(ctx context.Context, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := s.exec(ctx, s.Bind("DELETE FROM sagajet_outbox WHERE id IN ("+placeholders(len(ids))+")"), appendAny(nil, ids)...)
	return err
}
