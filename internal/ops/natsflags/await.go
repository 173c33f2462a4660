package natsflags

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/internal/nats/jet"
)

// Await is Connect for a service: it waits for a server that is away, and logs each loss of the connection.
// Wrong credentials or a missing file fail at once.
func (f Flags) Await(ctx context.Context, name string, log *slog.Logger) (js jetstream.JetStream, err error) {
	logging := []nats.Option{
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to NATS", "cause", err)
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) { log.Info("reconnected to NATS", "server", Redact(conn.ConnectedUrl())) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error("NATS reports an error", "cause", err) }),
	}
	err = jet.Persist(ctx, log, "waiting for NATS", func(context.Context) (err error) {
		if js, err = f.Connect(name, logging...); err != nil && !unreachable(err) {
			return jet.Permanent(err)
		}
		return err
	})
	return js, err
}

func unreachable(err error) bool {
	var network *net.OpError
	if errors.As(err, &network) {
		return network.Op != "remote error" // a TLS alert
	}
	var lookup *net.DNSError
	return errors.As(err, &lookup) || errors.Is(err, nats.ErrNoServers) || errors.Is(err, nats.ErrTimeout) ||
		errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
}
