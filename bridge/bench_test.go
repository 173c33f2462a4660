package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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

// BenchmarkBridge runs sagas of three steps that do nothing, 256 at a time, on Go handlers and through the bridge, both
// behind the KV guard. The two take turns, so that both meet the same noise. The HTTP service shares the processors.
func BenchmarkBridge(b *testing.B) {
	const inFlight, turn = 256, 2500
	js := natstest.Server(b).JetStream()
	config := coordinator.Config{Logger: slog.New(slog.DiscardHandler)}
	for _, name := range []string{"native", "bridged"} {
		text := fmt.Appendf(nil, "{name: %[1]s, steps: [{name: a, do: %[1]s.a}, {name: b, do: %[1]s.b}, {name: c, do: %[1]s.c}]}", name)
		config.Definitions = append(config.Definitions, must(saga.Parse(name+".yaml", text))...)
	}
	co := must(coordinator.New(js, config))
	natstest.Run(b, co.Run)
	<-co.Ready()
	native := must(participant.New(js, participant.Config{Service: "native"}, participant.Action[json.RawMessage, any]{
		Name: participant.AnyAction, Do: func(context.Context, participant.Call[json.RawMessage]) (any, error) { return struct{}{}, nil },
	}))
	bridged := must(bridge.New(js, bridge.Config{
		Config: participant.Config{Service: "bridged"},
		URL:    serve(b, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }),
	}))
	for _, p := range []*participant.Participant{native, bridged} {
		natstest.Run(b, p.Run)
		<-p.Ready()
	}
	c := must(client.New(js, client.Config{}))
	defer c.Close()

	took := map[string]time.Duration{}
	b.ResetTimer()
	for from := 0; from < b.N; from += turn {
		for _, name := range []string{"native", "bridged"} {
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
	b.ReportMetric(float64(b.N)/took["native"].Seconds(), "native/s")
	b.ReportMetric(float64(b.N)/took["bridged"].Seconds(), "bridged/s")
	b.ReportMetric(100*took["native"].Seconds()/took["bridged"].Seconds(), "%kept")
}
