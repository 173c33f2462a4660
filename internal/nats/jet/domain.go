package jet

// JetStream domains that are joined by a leaf link share their subjects. If two of them had an installation with the
// same namespace, both journals would store each start, and both would run it.

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// ErrNotAlone says that a stream other than the journal captures the installation's subjects.
var ErrNotAlone = errors.New("another stream captures the subjects of this namespace")

// CheckAlone is WatchAlone for a start, which should not wait for nothing: it looks for a second journal only where
// the server has a domain, and otherwise only for a stream that is in the way of a new installation.
func CheckAlone(ctx context.Context, js jetstream.JetStream, ns events.Namespace) error {
	_, err := StreamInfo(ctx, js, JournalName(ns))
	if err == nil && js.Conn().ConnectedDomain() == "" && js.Options().Domain == "" {
		return nil
	}
	return WatchAlone(ctx, js, ns)
}

// WatchAlone returns an error that wraps ErrNotAlone if another stream captures the journal's subjects. It stores nothing.
func WatchAlone(ctx context.Context, js jetstream.JetStream, ns events.Namespace) error {
	// It looks twice, since two servers of a cluster may both answer while its leader changes.
	for range 2 {
		answers, err := countCaptures(ctx, js.Conn(), ns.Mark())
		if err != nil || answers == 0 {
			return err
		}
		_, err = StreamInfo(ctx, js, JournalName(ns))
		if ours := err == nil; ours && answers == 1 {
			return nil
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	return Permanent(fmt.Errorf("%w, %q, as an installation in another JetStream domain does, so each saga would run twice: "+
		"choose another --namespace, or join that installation with --js-domain", ErrNotAlone, ns))
}

// countCaptures counts, up to two, the streams that answer a message which all must refuse.
func countCaptures(ctx context.Context, conn *nats.Conn, subject string) (answers int, _ error) {
	const patience = 500 * time.Millisecond
	sub, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return 0, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only if the connection is closed already
	err = conn.PublishMsg(&nats.Msg{Subject: subject, Reply: sub.Subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {"no stream"}}})
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for answers < 2 {
		msg, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			break // nobody listens, or nobody else answers
		}
		var ack jetstream.PubAck
		if jsonx.Unmarshal(msg.Data, &ack) == nil && ack.Stream != "" {
			answers++
		}
	}
	return answers, nil
}

// domain knows which JetStream domain the journal is in.
type domain struct {
	bus    *Bus
	name   atomic.Pointer[string]
	asking atomic.Bool
}

// learn asks for the journal's info by hand, since nats.go drops the domain from it.
func (d *domain) learn(ctx context.Context) error {
	ctx, cancel := Bounded(ctx)
	defer cancel()
	msg, err := d.bus.JS.Conn().RequestWithContext(ctx, d.bus.APIPrefix()+"STREAM.INFO."+JournalName(d.bus.Namespace), nil)
	if err != nil {
		return err
	}
	var info struct {
		Error  *jetstream.APIError `json:"error"`
		Domain string              `json:"domain"`
	}
	if err := jsonx.Unmarshal(msg.Data, &info); err != nil {
		return err
	}
	if info.Error != nil {
		return info.Error
	}
	d.name.Store(&info.Domain)
	return nil
}

// foreign reports whether an acknowledgement that names a domain, or none, is from another than the journal's.
func (d *domain) foreign(name string) bool {
	if *d.name.Load() == name {
		return false
	}
	// The server may have been restarted with another domain.
	if d.asking.CompareAndSwap(false, true) {
		go func() {
			defer d.asking.Store(false)
			_ = d.learn(context.Background()) // the next such acknowledgement asks again
		}()
	}
	return true
}
