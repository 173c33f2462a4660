package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

// linkedDomains starts two servers with a domain each. The edge reaches the hub once link is called.
func linkedDomains(t testing.TB) (hub, edge *sagarun.Site, link func()) {
	leafPort := proctest.Address(t)
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "leaf", proctest.Address(t), leafPort)
	hub = sagarun.At(t, proctest.StartNATS(t, "domain: hub", fmt.Sprintf("leafnodes {listen: %q, no_advertise: true}", leafPort)))
	edge = sagarun.At(t, proctest.StartNATS(t, "domain: edge", fmt.Sprintf("leafnodes {remotes: [{url: \"nats://%s\"}]}", proxy.Listen)))
	return hub, edge, func() {
		must(t, proxy.Start())
		t.Cleanup(proxy.Stop)
		awaitInterest(hub, edge)
	}
}

// awaitInterest returns once the edge knows of all that the hub has subscribed to so far.
func awaitInterest(hub, edge *sagarun.Site) {
	subject := nats.NewInbox()
	_, err := hub.JS.Conn().Subscribe(subject, func(m *nats.Msg) { _ = m.Respond(nil) })
	must(hub.T, err)
	natstest.Eventually(hub.T, "the edge reaches the hub", func() bool {
		_, err := edge.JS.Conn().Request(subject, nil, time.Second)
		return err == nil
	})
}

func TestSecondInstallationAcrossALeafLinkIsRefused(t *testing.T) {
	t.Parallel()
	hub, edge, link := linkedDomains(t)
	hub.Coordinate(waitSaga)
	link()
	if err := refusalOf(edge); err == nil || !strings.Contains(err.Error(), "--namespace") {
		t.Errorf("the second installation gave %v", err)
	}
	if _, err := edge.JS.Stream(edge.Ctx, jet.JournalName("")); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking for a journal at the edge gave %v", err)
	}
	edge.CoordinateWith(coordinator.Config{Namespace: "edge"})
	hub.Start("w", "still served", nil)
}

func TestInstallationsThatAreLinkedLaterStopAndAreRefused(t *testing.T) {
	t.Parallel()
	hub, edge, link := linkedDomains(t)
	natstest.Bus(t, hub.JS)
	running, err := coordinator.New(edge.JS, coordinator.Config{Logger: edge.Log})
	must(t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- running.Run(edge.Ctx) }()
	natstest.Eventually(t, "the edge is served", running.Serving)
	link()
	for _, err := range []error{<-stopped, refusalOf(edge)} {
		if err == nil || !strings.Contains(err.Error(), "another JetStream domain") {
			t.Errorf("Run gave %v", err)
		}
	}
}

func TestAcknowledgementFromAnotherDomainIsNotTakenAsOurs(t *testing.T) {
	t.Parallel()
	hub, edge, link := linkedDomains(t)
	theirs, ours := natstest.Bus(t, hub.JS), natstest.Bus(t, edge.JS)
	link()
	editStream(edge, jet.JournalName(""), func(c *jetstream.StreamConfig) { c.Subjects = []string{"elsewhere"} })
	if seq, err := ours.Journal.Publish(edge.Ctx, ours.Namespace.Mark(), []byte("{}")); !errors.Is(err, jet.ErrNoAnswer) {
		t.Errorf("a write that only the hub stored gave sequence %d, and %v", seq, err)
	}
	if info, err := theirs.JournalInfo(hub.Ctx); err != nil || info.State.Msgs != 1 {
		t.Errorf("the hub did not store the write: %v", err)
	}
}
