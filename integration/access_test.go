//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/bus"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/admission"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/participant"
)

// cli runs the coordinator command to its end, which must be a success, and returns all that it wrote.
func cli(t testing.TB, args ...string) string {
	t.Helper()
	p := proctest.Start(t, strings.Join(args, " "), nil, append([]string{"coordinator"}, args...)...)
	if code := p.Wait(); code != 0 {
		t.Fatalf("%s exited with %d", p.Name, code)
	}
	return p.Output()
}

func writeFile(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "\t", "")), 0o600))
	return path
}

// guarded is a server on which each user has just the permissions that the command printed.
type guarded struct {
	t       testing.TB
	url     string
	inboxes map[string]string
	common  []string
}

func startGuarded(t testing.TB, domain string, roles map[string][]string) *guarded {
	g := &guarded{t: t, inboxes: map[string]string{"admin": "_INBOX"}, common: []string{"--namespace", "shop"}}
	settings, users := "", "{user: admin, password: admin}\n"
	if domain != "" {
		settings, g.common = "domain: "+domain, append(g.common, "--js-domain", domain)
	}
	for user, role := range roles {
		printed := cli(t, append(append([]string{"permissions"}, role...), g.common...)...)
		g.inboxes[user] = regexp.MustCompile(`--inbox-prefix (\w+)`).FindStringSubmatch(printed)[1]
		users += fmt.Sprintf("{user: %s, password: %[1]s\n%s}\n", user, printed)
	}
	g.url = proctest.StartNATS(t, settings, "authorization {users: [\n"+users+"]}")
	return g
}

func (g *guarded) as(user string, args ...string) []string {
	return append(append(args, "-s", g.url, "--user", user, "--password", user, "--inbox-prefix", g.inboxes[user]), g.common...)
}

func (g *guarded) connect(user, domain string) jetstream.JetStream {
	js := natstest.Connect(g.t, g.url, nats.UserInfo(user, user), nats.CustomInboxPrefix(g.inboxes[user]), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if domain != "" {
		js, _ = jetstream.NewWithDomain(js.Conn(), domain)
	}
	return js
}

// refused checks that the server turns down a publish, or a subscription.
func (g *guarded) refused(user, verb, subject string) {
	g.t.Helper()
	conn := g.connect(user, "").Conn()
	defer conn.Close()
	if verb == "publish" {
		must(g.t, conn.Publish(subject, nil))
	} else {
		_, err := conn.SubscribeSync(subject)
		must(g.t, err)
	}
	if must(g.t, conn.FlushWithContext(natstest.Context(g.t))); !errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
		g.t.Errorf("%s may %s %s", user, verb, subject)
	}
}

func TestPrintedPermissionsAreEnoughAndKeepServicesApart(t *testing.T) {
	for _, domain := range []string{"", "hub"} {
		t.Run("domain "+domain, func(t *testing.T) {
			t.Parallel()
			g := startGuarded(t, domain, map[string][]string{
				"coordinator": {"coordinator", "--stream", "SHOP", "--subject", "shop.done"}, "client": {"client"},
				"stock": {"service", "stock"}, "pay": {"service", "pay"}, "listener": {"subscriber", "listener"},
				"observer": {"observer"}, "operator": {"operator", "--stream", "SHOP"},
			})
			ctx, admin := natstest.Context(t), g.connect("admin", domain)
			_, err := admin.CreateStream(ctx, jetstream.StreamConfig{Name: "SHOP", Subjects: []string{"shop.>"}})
			must(t, err)
			definition := writeFile(t, "order.yaml", `
			name: order
			on: [{subject: shop.paid, id: "${event.data}", signal: paid}]
			steps:
			  - {name: reserve, do: stock.take, compensate: stock.undo_take}
			  - {name: paid, wait: paid}
			  - {name: pay, do: pay.take, compensate: pay.undo_take}
			  - {name: tell, emit: {subject: shop.done, type: done}}`)
			serve := proctest.Start(t, "coordinator", nil, g.as("coordinator", "coordinator", "serve", "--sagas", definition, "--max-bytes", "64MiB")...)
			serve.Await("msg=ready")
			cli(t, g.as("admin", "provision", "stock", "pay")...)
			for _, service := range []string{"stock", "pay"} {
				p, err := participant.New(g.connect(service, domain), participant.Config{Service: service, Namespace: "shop"}, noOp("take", new(atomic.Int64)))
				must(t, err)
				natstest.Run(t, p.Run)
			}
			listener, err := bus.Subscribe(ctx, g.connect("listener", domain), bus.Subscription{Name: "listener", Subject: events.Namespace("shop").Lifecycle("order", "completed")})
			must(t, err)
			heard := newGate(t)
			natstest.Run(t, func(ctx context.Context) error {
				return listener.Run(ctx, func(context.Context, bus.Event) error { heard.open(); return nil })
			})

			sagas, err := client.New(g.connect("client", domain), client.Config{Namespace: "shop"})
			must(t, err)
			paid, err := bus.NewEvent("/till", "paid", "o-1")
			must(t, err, bus.Publish(ctx, admin, "shop.paid", paid))
			s, err := sagas.Run(ctx, client.StartRequest{Name: "order", ID: "o-1", Input: "card 4242"})
			must(t, err)
			must(t, s.Err())
			heard.await(t, "the subscriber has heard of the end")
			cli(t, g.as("observer", "replay", "o-1", "--verify")...)
			cli(t, g.as("observer", "ls")...)
			cli(t, g.as("operator", "define", definition)...)
			cli(t, g.as("operator", "doctor")...)
			cli(t, g.as("operator", "limit", "stock", "--rate", "100/s")...)
			cli(t, g.as("operator", "define", writeFile(t, "family.yaml", `
			{name: parent, labels: {a: b}, on: [{cron: "@every 1s", id: tick, with: 1, start: true}], steps: [{name: key, lock: till}, {name: kid, saga: kid}]}
			---
			{name: kid, steps: [{name: take, do: stock.take, await: true, compensate: stock.undo_take}]}`))...)
			cli(t, g.as("client", "complete", "tick.kid", "--step", "take", "--early")...)
			natstest.Eventually(t, "the scheduled saga completes", func() bool {
				s, err := sagas.Get(ctx, "tick")
				return err == nil && s.Status == events.Completed
			})
			for user, commands := range map[string][]string{
				"observer": {"locks", "limits", "definitions", "ls --label a=b"}, "operator": {"retire parent"}, "client": {"undo tick"},
			} {
				for _, command := range commands {
					cli(t, g.as(user, strings.Fields(command)...)...)
				}
			}
			if log := serve.Output(); strings.Contains(strings.ToLower(log), "permission") || strings.Contains(log, "4242") {
				t.Errorf("the coordinator's log has a refusal or a payload:\n%s", log)
			}

			for _, subject := range []string{
				"sagajet.shop.in.0.result.pay", "sagajet.shop.in.0.start", "sagajet.shop.in.0.operation", "sagajet.shop.cmd.pay",
				"$KV.sagajet_shop_guard_pay.k", "$KV.sagajet_shop_state.s.o-1", "$JS.ACK.SAGAJET_shop.service_pay.1.1.1.1.0",
				"$JS.API.CONSUMER.MSG.NEXT.SAGAJET_shop.service_pay", "$JS.API.CONSUMER.CREATE.SAGAJET_shop.service_stock.sagajet.shop.cmd.pay",
				"$JS.API.STREAM.MSG.GET.SAGAJET_shop", "$JS.API.STREAM.MSG.GET.KV_sagajet_shop_guard_pay", "$JS.API.STREAM.MSG.GET.KV_sagajet_shop_state",
			} {
				g.refused("stock", "publish", subject)
			}
			for _, subject := range []string{"sagajet.shop.cmd.pay", "sagajet.shop.>", g.inboxes["pay"] + ".>", "$KV.>"} {
				g.refused("stock", "subscribe", subject)
			}
			g.refused("client", "publish", "sagajet.shop.in.0.result.pay")
			g.refused("observer", "publish", "sagajet.shop.in.0.operation")
			g.refused("listener", "publish", "$JS.API.CONSUMER.CREATE.SAGAJET_shop.listener.sagajet.shop.cmd.pay")
		})
	}
}

func TestAServiceWithAnOutboxLearnsHowFarTheJournalIsApplied(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, "", map[string][]string{"coordinator": {"coordinator"}, "shop": {"service", "shop", "--outbox"}})
	c, err := coordinator.New(g.connect("coordinator", ""), coordinator.Config{Namespace: "shop", Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	natstest.Run(t, c.Run)
	ctx := natstest.Context(t)
	journal, err := jet.Await(ctx, g.connect("shop", ""), "shop", nil)
	must(t, err)
	defer journal.Close()
	_, err = g.connect("admin", "").Publish(ctx, journal.Namespace.Mark(), nil)
	must(t, err)
	gate, stop, err := admission.Listen(journal)
	must(t, err)
	defer stop()
	must(t, gate.Admit(ctx, 0))
	natstest.Eventually(t, "progress is heard of", func() bool {
		applied, _ := gate.Applied(ctx)
		return applied > 0
	})
	g.refused("shop", "publish", admission.ProgressSubject(journal.Namespace))
}
