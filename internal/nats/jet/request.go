package jet

import (
	"github.com/nats-io/nuid"

	"github.com/sagajet/sagajet/events"
)

// Request encodes a CloudEvent with a fresh id, for the journal.
func (b *Bus) Request(eventType string, data any) ([]byte, error) {
	return b.TracedRequest(eventType, data, "", "")
}

// TracedRequest is Request with a W3C trace context.
func (b *Bus) TracedRequest(eventType string, data any, traceParent, traceState string) ([]byte, error) {
	event := events.Event[any]{
		ID: nuid.Next(), Source: "/sagajet/" + b.Namespace.String() + "/client", Type: eventType,
		TraceParent: traceParent, TraceState: traceState, Data: data,
	}
	return event.Encode()
}
