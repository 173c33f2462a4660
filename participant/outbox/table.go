package outbox

import (
	"context"
	"time"
)

// Table is where an outbox keeps its rows. The stores of sqlguard and pgxguard implement it.
type Table[Tx any] interface {
	// Prepare checks the table. Its error wraps participant.ErrSchema if waiting will not help.
	Prepare(ctx context.Context) error
	// AppendOutbox adds a row in the caller's transaction, and gives it an ID that no row had before.
	AppendOutbox(ctx context.Context, tx Tx, row Row) error
	// LeaseOutbox returns the oldest rows that are not leased, and leases them.
	LeaseOutbox(ctx context.Context, lease Lease) ([]Row, error)
	// RemoveOutbox deletes rows.
	RemoveOutbox(ctx context.Context, ids []int64) error
}

// Row is a message that has yet to be published.
type Row struct {
	ID        int64
	Namespace string
	// Subject is empty for the start of a saga.
	Subject string
	// Message is a structured CloudEvent.
	Message []byte
}

// Lease asks for rows, and keeps other relays from them for a while. It only saves work: a row may go out twice.
type Lease struct {
	Namespace string
	// EventsOnly leaves out the starts of sagas.
	EventsOnly bool
	Limit      int
	Now        time.Time
	For        time.Duration
}
