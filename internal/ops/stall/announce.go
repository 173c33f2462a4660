package stall

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/events"
)

// AnnounceEvery is how often a coordinator repeats that sagas are not moving. It knows causes that cannot be seen from
// outside, and may be unable to store them.
const AnnounceEvery = 250 * time.Millisecond

// subject is among the notices, which coordinators may send and operators hear. It has a token more than a saga's.
func subject(ns events.Namespace) string { return ns.Notice("coordinator", "stalled.v1") }

// Announce tells whoever listens now.
func Announce(conn *nats.Conn, ns events.Namespace, s *Stall) {
	body, _ := json.Marshal(s) // two strings
	if conn.IsConnected() {
		_ = conn.Publish(subject(ns), body) // it is repeated
	}
}

// Hear listens for long enough to hear an announcement, and returns nil if there is none.
func Hear(ctx context.Context, conn *nats.Conn, ns events.Namespace) (*Stall, error) {
	sub, err := conn.SubscribeSync(subject(ns))
	if err != nil {
		return nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only if the connection is closed already
	ctx, cancel := context.WithTimeout(ctx, 2*AnnounceEvery)
	defer cancel()
	msg, err := sub.NextMsgWithContext(ctx)
	if err != nil {
		return nil, nil //nolint:nilerr // silence is the usual answer
	}
	heard := new(Stall)
	return heard, json.Unmarshal(msg.Data, heard)
}
