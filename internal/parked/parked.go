// Package parked keeps, in the meta bucket, the messages that could not be acted on, until a person retries or drops them.
package parked

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/jet"
	"github.com/sagajet/sagajet/internal/record"
)

const (
	format = 1
	prefix = "parked."
	// Filter matches the keys of parked messages.
	Filter = prefix + "*"
	// maxBody leaves room for base64 within NATS's default 1 MiB. A larger message can never be a valid one.
	maxBody = 640 << 10
	// maxShare of the meta bucket may be used, so that definitions and leases always have room.
	maxShare = 0.85
	// A trigger's events stop sooner. They can stay in their stream, and must not crowd out what cannot.
	triggerShare = 0.7
)

// Message is a parked message.
type Message struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Name is the definition, and Trigger the consumer, that read an outside event. A journal's message has no Trigger.
	Name    string `json:"name,omitempty"`
	Trigger string `json:"trigger,omitempty"`
	Saga    string `json:"saga,omitempty"`
	Reason  string `json:"reason"`

	Subject string      `json:"subject"`
	Seq     uint64      `json:"seq"`
	Stored  time.Time   `json:"stored"`
	Header  nats.Header `json:"header,omitempty"`
	Body    []byte      `json:"body"`
}

// Put parks a message. Parking it again changes only the reason.
func Put(ctx context.Context, bus *jet.Bus, meta *jet.Bucket, m Message) error {
	info, err := jet.StreamInfo(ctx, bus.JS, jet.BucketStream(jet.MetaBucket(bus.Namespace)))
	if err != nil {
		return err
	}
	if used := jet.Fullness(info); used > maxShare || (m.Trigger != "" && used > triggerShare) {
		return fmt.Errorf("%w: there is no room to park more events: retry or drop some", jet.ErrFull)
	}
	sum := sha256.Sum256(fmt.Append(nil, m.Trigger, " ", m.Subject, " ", m.Seq, m.Stored.UnixMilli()))
	m.Format, m.ID = format, hex.EncodeToString(sum[:8])
	if len(m.Body) > maxBody {
		m.Body, m.Reason = m.Body[:maxBody], m.Reason+" (the message is cut here; the stream has it whole)"
	}
	value, err := json.Marshal(m)
	if err == nil {
		_, err = meta.Put(ctx, prefix+m.ID, value)
	}
	return err
}

func read(entry jet.Entry) (m Message, err error) {
	if err = json.Unmarshal(entry.Value, &m); m.Format > format {
		err = record.ErrNewer
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", entry.Key, err)
	}
	return m, nil
}

// ErrMissing says that no message is parked under an id.
var ErrMissing = errors.New("no event is parked under that id")

// Get returns a parked message, and the revision by which to delete it.
func Get(ctx context.Context, meta *jet.Bucket, id string) (Message, uint64, error) {
	if events.CheckName("id", id) != nil {
		return Message{}, 0, ErrMissing
	}
	entry, err := meta.Get(ctx, prefix+id)
	if err != nil {
		return Message{}, 0, err
	}
	if entry.Revision == 0 {
		return Message{}, 0, ErrMissing
	}
	m, err := read(entry)
	return m, entry.Revision, err
}

// Scan visits the parked messages, oldest first.
func Scan(ctx context.Context, meta *jet.Bucket, visit func(Message) error) error {
	return meta.Scan(ctx, jet.Range{Filter: Filter}, func(entry jet.Entry) error {
		m, err := read(entry)
		if err != nil {
			return err
		}
		return visit(m)
	})
}
