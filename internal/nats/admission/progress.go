package admission

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// ProgressSubject is the core NATS subject on which a coordinator says, in decimal, up to which sequence the journal is
// applied. It is for those who may start sagas but not read them.
func ProgressSubject(ns events.Namespace) string { return ns.Prefix() + "progress" }

// reportHeader carries a Report with an announcement.
const reportHeader = "Sagajet-Room"

// Announce tells the listeners up to which sequence the journal is applied, and what room there is.
func Announce(bus *jet.Bus, applied uint64, report Report) error {
	return bus.JS.Conn().PublishMsg(&nats.Msg{
		Subject: ProgressSubject(bus.Namespace), Header: nats.Header{reportHeader: {string(report.Encode())}},
		Data: strconv.AppendUint(nil, applied, 10),
	})
}

// Listen returns a gate that goes by the announcements. Until it hears one, it takes the whole journal to be waiting.
func Listen(bus *jet.Bus) (_ *Gate, stop func(), _ error) {
	var applied atomic.Uint64
	var report atomic.Value
	report.Store(Report{})
	sub, err := bus.JS.Conn().Subscribe(ProgressSubject(bus.Namespace), func(msg *nats.Msg) {
		if seq, err := strconv.ParseUint(string(msg.Data), 10, 64); err == nil {
			applied.Store(seq)
			report.Store(ReadReport([]byte(msg.Header.Get(reportHeader))))
		}
	})
	if err != nil {
		return nil, nil, err
	}
	gate := &Gate{
		Bus:     bus,
		Applied: func(context.Context) (uint64, error) { return applied.Load(), nil },
		Report:  func(context.Context) (Report, error) { return report.Load().(Report), nil },
	}
	return gate, func() { _ = sub.Unsubscribe() }, nil // it fails only if the connection is closed already
}
