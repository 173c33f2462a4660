// Package bus connects to NATS, and publishes and subscribes to CloudEvents durably. With it a service drives sagas
// through their triggers, and reacts to what they emit and how they end, without knowing that a coordinator exists.
package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"go.opentelemetry.io/otel/propagation"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Event is the CloudEvents SDK's event. Its DataAs method reads the data.
type Event = event.Event

// Connect opens a connection that never stops trying to reconnect. Close it with js.Conn().Close().
func Connect(url string, options ...nats.Option) (jetstream.JetStream, error) {
	conn, err := nats.Connect(url, append([]nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond)}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	return jetstream.New(conn)
}

// NewEvent returns an event with a fresh id, whose data is written as JSON.
func NewEvent(source, eventType string, data any) (Event, error) {
	e := event.New()
	e.SetID(nuid.Next())
	e.SetSource(source)
	e.SetType(eventType)
	e.SetDataContentType(event.ApplicationJSON)
	raw, err := jsonx.Marshal(data)
	if err != nil {
		return e, fmt.Errorf("the event's data: %w", err)
	}
	e.DataEncoded = raw
	return e, e.Validate()
}

// Publish stores an event, in structured mode, in the stream that captures the subject. The trace in ctx goes with it.
// Publishing an event again within the stream's duplicate window, two minutes by default, stores it once.
func Publish(ctx context.Context, js jetstream.JetStream, subject string, e Event) error {
	if err := e.Validate(); err != nil {
		return fmt.Errorf("not a valid CloudEvent: %w", err)
	}
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	if _, traced := e.Extensions()["traceparent"]; !traced && len(trace) > 0 {
		e = e.Clone()
		for name, value := range trace {
			e.SetExtension(name, value)
		}
	}
	body, err := e.MarshalJSON()
	if err != nil {
		return err
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", subject, e.Source(), e.ID()))
	msg := &nats.Msg{Subject: subject, Header: nats.Header{"Content-Type": {events.ContentType}}, Data: body}
	if _, err := js.PublishMsg(ctx, msg, jetstream.WithMsgID(hex.EncodeToString(id[:16]))); err != nil {
		return fmt.Errorf("publishing to %q, which a stream must capture: %w", subject, err)
	}
	return nil
}

// EnsureStream makes a stream for a subject, unless one captures it. It has one replica, and keeps up to 1 GiB of
// events for a week; for anything else, make the stream yourself.
func EnsureStream(ctx context.Context, js jetstream.JetStream, subject string) error {
	_, err := jet.Capture(ctx, js, subject, 1)
	return err
}
