// Package sagarun gives tests a whole installation on a real server: a coordinator, services and a client.
package sagarun

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
)

// Site is a server with a client. Everything that it starts stops with the test.
type Site struct {
	T      testing.TB
	Ctx    context.Context
	URL    string
	JS     jetstream.JetStream
	Client *client.Client
	Log    *slog.Logger
}

// New starts a server, and nothing else. It is an embedded one, unless the environment names another nats-server.
func New(t testing.TB) *Site {
	if os.Getenv(proctest.OtherServer) != "" {
		return At(t, proctest.StartNATS(t, "", ""))
	}
	return At(t, natstest.Server(t).URL())
}

// At uses a server that is running.
func At(t testing.TB, url string) *Site {
	t.Helper()
	s := &Site{T: t, Ctx: natstest.Context(t), URL: url, JS: natstest.Connect(t, url)}
	s.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	var err error
	if s.Client, err = client.New(s.JS, client.Config{ConfirmTimeout: natstest.Patience}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Client.Close)
	return s
}

// Parse reads definitions. Tabs at the start of a line are dropped, so that the text can be indented in Go source.
func Parse(t testing.TB, yaml string) []saga.Definition {
	t.Helper()
	definitions, err := saga.Parse("test.yaml", []byte(strings.ReplaceAll(yaml, "\t", "")))
	if err != nil {
		t.Fatal(err)
	}
	return definitions
}

// Coordinate runs a coordinator with the definitions, and returns when it is ready.
func (s *Site) Coordinate(yaml string) (stop func()) {
	s.T.Helper()
	return s.CoordinateWith(coordinator.Config{Definitions: Parse(s.T, yaml), CreateStreams: true})
}

// CoordinateWith is Coordinate with any settings.
func (s *Site) CoordinateWith(config coordinator.Config) (stop func()) {
	s.T.Helper()
	if config.Logger == nil {
		config.Logger = s.Log
	}
	c, err := coordinator.New(natstest.Connect(s.T, s.URL), config)
	if err != nil {
		s.T.Fatal(err)
	}
	return s.run(s.T.Context(), c)
}

// Serve runs a service with the KV guard, and returns when it is ready.
func (s *Site) Serve(service string, actions ...participant.Handler) (stop func()) {
	s.T.Helper()
	return s.ServeWith(s.T.Context(), participant.Config{Service: service}, actions...)
}

// ServeWith is Serve with any settings. The service gets the values of ctx.
func (s *Site) ServeWith(ctx context.Context, config participant.Config, actions ...participant.Handler) (stop func()) {
	s.T.Helper()
	return s.run(ctx, s.participant(natstest.Connect(s.T, s.URL), config, actions))
}

// ServeMortal is ServeWith, but returns what cuts the service off as its death would: it stores and sends nothing more.
func (s *Site) ServeMortal(ctx context.Context, config participant.Config, actions ...participant.Handler) (kill func()) {
	s.T.Helper()
	js := natstest.Connect(s.T, s.URL)
	s.run(ctx, mortal{s.participant(js, config, actions), js})
	return js.Conn().Close
}

func (s *Site) participant(js jetstream.JetStream, config participant.Config, actions []participant.Handler) *participant.Participant {
	s.T.Helper()
	config.Logger, config.Drain = s.Log, cmp.Or(config.Drain, time.Millisecond)
	p, err := participant.New(js, config, actions...)
	if err != nil {
		s.T.Fatal(err)
	}
	return p
}

type mortal struct {
	service
	js jetstream.JetStream
}

func (m mortal) Run(ctx context.Context) error {
	if err := m.service.Run(ctx); !m.js.Conn().IsClosed() {
		return err
	}
	return nil
}

type service interface {
	Run(context.Context) error
	Ready() <-chan struct{}
}

func (s *Site) run(values context.Context, service service) (stop func()) {
	s.T.Helper()
	ended := make(chan struct{})
	stop = natstest.Run(s.T, func(ctx context.Context) error {
		defer close(ended)
		running, cancel := context.WithCancel(context.WithoutCancel(values))
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		return service.Run(running)
	})
	select {
	case <-service.Ready():
	case <-ended:
		stop()
		s.T.Fatal("it stopped before it was ready")
	case <-s.Ctx.Done():
		s.T.Fatal("it never became ready")
	}
	return stop
}

// Start starts a saga.
func (s *Site) Start(name, id string, input any) {
	s.T.Helper()
	if _, err := s.Client.Start(s.Ctx, client.StartRequest{Name: name, ID: id, Input: input}); err != nil {
		s.T.Fatal(err)
	}
}

// Run starts a saga and waits for its end.
func (s *Site) Run(name, id string, input any) *client.Saga {
	s.T.Helper()
	ended, err := s.Client.Run(s.Ctx, client.StartRequest{Name: name, ID: id, Input: input})
	if err != nil {
		s.T.Fatal(err)
	}
	return ended
}

// Await waits until a saga exists and is as wanted.
func (s *Site) Await(id, what string, holds func(*client.Saga) bool) (last *client.Saga) {
	s.T.Helper()
	defer func() {
		if s.T.Failed() {
			shown, _ := json.Marshal(last)
			s.T.Logf("saga %q was last: %s", id, shown)
		}
	}()
	natstest.Eventually(s.T, what, func() bool {
		last, _ = s.Client.Get(s.Ctx, id)
		return last != nil && holds(last)
	})
	return last
}

// Store opens the installation's buckets.
func (s *Site) Store() *store.Store {
	s.T.Helper()
	opened, err := store.Open(s.Ctx, s.JS, "")
	if err != nil {
		s.T.Fatal(err)
	}
	s.T.Cleanup(opened.Close)
	return opened
}
