package main

import (
	"context"
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/httpapi"
)

// inspector is nil if it was not asked for.
type inspector struct {
	url    string
	cancel context.CancelFunc
	ended  chan struct{}
}

func (s *simulation) openInspector(ctx context.Context, js jetstream.JetStream) (*inspector, error) {
	if s.HTTP == "" {
		return nil, nil
	}
	server, err := httpapi.Listen(js, s.HTTP, httpapi.Config{Namespace: s.NATS.Namespace, Logger: s.log})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	i := &inspector{server.URL(), cancel, make(chan struct{})}
	go func() {
		defer close(i.ended)
		if err := server.Run(ctx); err != nil {
			s.log.Error("the inspector has stopped", "cause", err)
		}
	}()
	fmt.Fprintln(s.stderr, "The inspector is at", i.url)
	return i, nil
}

func (i *inspector) leaveOpen(say io.Writer) {
	if i != nil {
		fmt.Fprintf(say, "\nThe inspector stays open at %s until you press Ctrl-C.\n", i.url)
		<-i.ended
	}
}

func (i *inspector) close() {
	if i != nil {
		i.cancel()
		<-i.ended
	}
}
