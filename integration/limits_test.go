package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

const emitSaga = `{name: e, steps: [{name: work, do: shop.take, compensate: shop.undo_take}, {name: tell, emit: {subject: shop.done, type: done}}]}`

// limited starts a server with settings for its jetstream.limits block, and for that of the account that clients get.
func limited(t testing.TB, serverLimits, accountLimits string) *sagarun.Site {
	return sagarun.At(t, proctest.StartNATS(t, "limits {"+serverLimits+"}",
		"accounts {shop {jetstream {"+accountLimits+"}, users: [{user: shop, password: shop}]}}\nno_auth_user: shop"))
}

func completesAnEmitSaga(site *sagarun.Site, config coordinator.Config) {
	config.Definitions, config.CreateStreams = sagarun.Parse(site.T, emitSaga), true
	site.CoordinateWith(config)
	site.Serve("shop", noOp("take", new(atomic.Int64)))
	must(site.T, site.Run("e", "e-1", nil).Err())
}

func refusalOf(site *sagarun.Site) error {
	refusing, err := coordinator.New(site.JS, coordinator.Config{Logger: site.Log})
	must(site.T, err)
	return refusing.Run(site.Ctx)
}

func TestSagasRunWithinLimitsOnPullsAndAcks(t *testing.T) {
	for name, limits := range map[string][2]string{
		"small pulls":           {"max_request_batch: 16", ""},
		"the server's acks":     {"max_ack_pending: 500", ""},
		"the account's acks":    {"", "max_ack_pending: 10000"},
		"both, each at its own": {"max_ack_pending: 500, max_request_batch: 1", "max_ack_pending: 20"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			completesAnEmitSaga(limited(t, limits[0], limits[1]), coordinator.Config{})
		})
	}
}

func TestLimitThatCannotBeLivedWithIsRefusedByItsName(t *testing.T) {
	for setting, value := range map[string]string{"disk_max_stream_bytes": "8MB", "max_streams": "2", "max_file": "64MB"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			if err := refusalOf(limited(t, "", setting+": "+value)); err == nil || !strings.Contains(err.Error(), setting) {
				t.Errorf("Run gave %v", err)
			}
		})
	}
}

func TestLimitThatLeavesNoConsumerToReadTheJournalIsNamedAsTheReasonOfAStall(t *testing.T) {
	t.Parallel()
	site := limited(t, "", "max_consumers: 1")
	c, err := coordinator.New(site.JS, coordinator.Config{Logger: site.Log})
	must(t, err)
	natstest.Run(t, c.Run)
	natstest.Eventually(t, "its health names the limit", func() bool {
		return strings.Contains(fmt.Sprint(c.Health()), "max_consumers")
	})
}

func TestJournalSettingThatWouldStopSagasIsRefusedByItsName(t *testing.T) {
	for setting, spoil := range map[string]func(*jetstream.StreamConfig){
		"max_msgs":     func(c *jetstream.StreamConfig) { c.MaxMsgs = 1000 },
		"max_msg_size": func(c *jetstream.StreamConfig) { c.MaxMsgSize = 64 << 10 },
		"subject_transform": func(c *jetstream.StreamConfig) {
			c.SubjectTransform = &jetstream.SubjectTransformConfig{Source: "sagajet.>", Destination: "moved.>"}
		},
		"inactive_threshold": func(c *jetstream.StreamConfig) { c.ConsumerLimits.InactiveThreshold = time.Hour },
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			site := sagarun.New(t)
			natstest.Bus(t, site.JS)
			editStream(site, jet.JournalName(""), spoil)
			if err := refusalOf(site); err == nil || !strings.Contains(err.Error(), setting) {
				t.Errorf("Run gave %v", err)
			}
		})
	}
}

// startWithTier runs three servers in this process, since a file can give an account tiers only through an operator's JWT.
func startWithTier(t testing.TB, tier string) string {
	routes := []string{proctest.Address(t), proctest.Address(t), proctest.Address(t)}
	var servers []*server.Server
	for i, route := range routes {
		options, err := server.ProcessConfigFile(writeFile(t, "nats.conf", fmt.Sprintf(
			"server_name: n%d\nlisten: \"127.0.0.1:-1\"\njetstream {store_dir: %q, max_file_store: 1TB}\ncluster {name: c, listen: %q, routes: [\"nats://%s\"]}",
			i, t.TempDir(), route, strings.Join(routes, `", "nats://`))))
		must(t, err)
		options.NoSigs = true
		s, err := server.NewServer(options)
		must(t, err)
		s.Start()
		t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		servers = append(servers, s)
	}
	natstest.Eventually(t, "the cluster is whole", func() bool {
		return slices.ContainsFunc(servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == len(servers) })
	})
	for _, s := range servers {
		must(t, s.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{
			tier: {MaxMemory: -1, MaxStore: -1, MaxStreams: -1, MaxConsumers: -1},
		}))
	}
	return servers[0].ClientURL()
}

func TestAccountWithOnlyAThreeReplicaTierWorksWithThreeAndRefusesOne(t *testing.T) {
	t.Parallel()
	site := sagarun.At(t, startWithTier(t, "R3"))
	if err := refusalOf(site); err == nil || !strings.Contains(err.Error(), "--replicas") {
		t.Errorf("one replica gave %v", err)
	}
	completesAnEmitSaga(site, coordinator.Config{Replicas: 3})
}

// The server is told to queue less for a client than it does by default, so that a small backlog is too much for one pull.
func TestBacklogOfLargeMessagesIsReadWithoutLosingTheConnection(t *testing.T) {
	t.Parallel()
	const sagas = 150
	site := sagarun.At(t, proctest.StartNATS(t, "", "max_pending: 12MB"))
	site.Coordinate(`{name: big, steps: [{name: work, do: shop.take, with: "${size(input)}", compensate: none}]}`)()
	s := site.Store()
	large := strings.Repeat("x", 240<<10)
	for i := range sagas {
		id := strconv.Itoa(i)
		start, err := s.Request(events.TypeStart, events.Start{Saga: id, Name: "big", Input: []byte(strconv.Quote(large))})
		must(t, err)
		publish(site, s, s.Namespace.Input(s.Partition(id), events.KindStart), start)
		publish(site, s, s.Namespace.Command("shop"), []byte(large))
	}
	js := natstest.Connect(t, site.URL)
	c, err := coordinator.New(js, coordinator.Config{Logger: site.Log})
	must(t, err)
	p, err := participant.New(js, participant.Config{Service: "shop", Logger: slog.New(slog.DiscardHandler)}, noOp("take", new(atomic.Int64)))
	must(t, err)
	natstest.Run(t, c.Run)
	natstest.Run(t, p.Run)
	for i := range sagas {
		site.Await(strconv.Itoa(i), "the saga is complete", is(events.Completed))
	}
	if drops := js.Conn().Stats().Reconnects; drops > 0 {
		t.Errorf("the server dropped the connection %d times", drops)
	}
}

// deafDialer breaks one connection just as "the tail" arrives on it, once deaf is set.
type deafDialer struct {
	deaf atomic.Bool
	lost atomic.Bool
}

type deafConn struct {
	net.Conn
	*deafDialer
}

func (d *deafDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return deafConn{conn, d}, err
}

func (c deafConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if bytes.Contains(p[:n], []byte("the tail")) && c.deaf.CompareAndSwap(true, false) {
		c.lost.Store(true)
		return 0, errors.Join(io.ErrUnexpectedEOF, c.Close())
	}
	return n, err
}

func TestLastMessageThatIsLostWithItsConnectionIsReadAgain(t *testing.T) {
	t.Parallel()
	site, dialer := sagarun.New(t), new(deafDialer)
	journal := natstest.Bus(t, site.JS)
	reading := natstest.Bus(t, natstest.Connect(t, site.URL, nats.SetCustomDialer(dialer)))
	_, err := journal.Journal.Publish(site.Ctx, journal.Namespace.Mark(), []byte("the head"))
	must(t, err)
	err = jet.Follow(site.Ctx, reading.JournalStream(), []string{journal.Namespace.Mark()}, 1, nil, nil, func(m jet.Message) error {
		if string(m.Data) == "the tail" {
			return jet.ErrStop
		}
		dialer.deaf.Store(true)
		_, err := journal.Journal.Publish(context.Background(), m.Subject, []byte("the tail"))
		return err
	})
	if !errors.Is(err, jet.ErrStop) || !dialer.lost.Load() {
		t.Errorf("the reader ended with %v; the tail was lost on its way: %t", err, dialer.lost.Load())
	}
}
