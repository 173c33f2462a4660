package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func answerNothing(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }

func plain(b *testing.B, js jetstream.JetStream) *participant.Participant {
	return must(bridge.New(js, bridge.Config{Config: participant.Config{Service: "bridged"}, URL: serve(b, answerNothing)}))
}

// BenchmarkBridge compares the bridge with Go handlers.
func BenchmarkBridge(b *testing.B) {
	js := natstest.Server(b).JetStream()
	native := must(participant.New(js, participant.Config{Service: "native"}, participant.Action[json.RawMessage, any]{
		Name: participant.AnyAction, Do: func(context.Context, participant.Call[json.RawMessage]) (any, error) { return struct{}{}, nil },
	}))
	compare(b, js, [2]string{"native", "bridged"}, native, plain(b, js))
}

// BenchmarkDescribed compares a described service with the plain bridge. It has a secret's file, values in a path and
// a query, a form, a body and an output.
func BenchmarkDescribed(b *testing.B) {
	js, secret := natstest.Server(b).JetStream(), filepath.Join(b.TempDir(), "secret")
	must(0, os.WriteFile(secret, []byte("a-secret-of-the-usual-length"), 0o600))
	config := described(b, serve(b, answerNothing), `headers: {Authorization: "Bearer {file:`+secret+`}"}
actions:
  a: {path: "/orders/${saga.id}/holds", query: {step: "${step}"}}
  b: {path: /charges, form: {amount: 1990, metadata: {order: "${saga.id}"}}, error: {code: "${body.error.code}"}}
  c: {method: PUT, path: /shipments, body: {order: "${saga.id}", reference: "${key}"}, output: {answer: "${body}"}}`)
	config.Service = "described"
	compare(b, js, [2]string{"bridged", "described"}, plain(b, js), must(bridge.New(js, config)))
}

// compare runs sagas of three steps that do nothing, 256 at a time, on two services, both behind the KV guard. The two
// take turns, so that both meet the same noise. The HTTP service shares the processors.
func compare(b *testing.B, js jetstream.JetStream, names [2]string, services ...*participant.Participant) {
	const inFlight, turn = 256, 2500
	config := coordinator.Config{Logger: slog.New(slog.DiscardHandler)}
	for _, name := range names {
		text := fmt.Appendf(nil, "{name: %[1]s, steps: [{name: a, do: %[1]s.a}, {name: b, do: %[1]s.b}, {name: c, do: %[1]s.c}]}", name)
		config.Definitions = append(config.Definitions, must(saga.Parse(name+".yaml", text))...)
	}
	co := must(coordinator.New(js, config))
	natstest.Run(b, co.Run)
	<-co.Ready()
	for _, p := range services {
		natstest.Run(b, p.Run)
		<-p.Ready()
	}
	c := must(client.New(js, client.Config{}))
	defer c.Close()

	took := map[string]time.Duration{}
	b.ResetTimer()
	for from := 0; from < b.N; from += turn {
		for _, name := range names {
			var left atomic.Int64
			var all sync.WaitGroup
			left.Store(int64(min(turn, b.N-from)))
			began := time.Now()
			for range inFlight {
				all.Go(func() {
					for left.Add(-1) >= 0 {
						if s, err := c.Run(b.Context(), client.StartRequest{Name: name}); err != nil || s.Err() != nil {
							b.Errorf("%+v (%v)", s, err)
						}
					}
				})
			}
			all.Wait()
			took[name] += time.Since(began)
		}
	}
	for _, name := range names {
		b.ReportMetric(float64(b.N)/took[name].Seconds(), name+"/s")
	}
	b.ReportMetric(100*took[names[0]].Seconds()/took[names[1]].Seconds(), "%kept")
}
