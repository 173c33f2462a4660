package main

import (
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"
)

// bridgeFlags is the part of serve that makes plain HTTP services participants.
type bridgeFlags struct{}

// check refuses bad flags before anything is started.
func (b *bridgeFlags) check() error { return nil }

// services returns the bridges, for serve to run and to ask for readiness.
func (b *bridgeFlags) services(_ jetstream.JetStream, _ string, _ *slog.Logger) ([]service, error) {
	return nil, nil
}
