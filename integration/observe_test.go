//go:build unix

package integration

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/ops/doctor"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/tracing"
)

func TestOneConnectedTraceRunsThroughACompensatedSaga(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var spans []*otlp.Span
	otlpServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var export collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &export); err != nil || r.URL.Path != "/v1/traces" || strings.Contains(string(body), "4242") {
			t.Errorf("a post to %s is unreadable or holds a payload: %v", r.URL.Path, err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				spans = append(spans, scope.GetSpans()...)
			}
		}
	}))
	defer otlpServer.Close()
	serve, site := serveEmbedded(t, `
	name: order
	steps:
	  - {name: reserve, do: work.a, compensate: work.undo_a}
	  - {name: pay, do: work.pay, retry: {delay: 1ms}}`, "--otlp", otlpServer.URL)
	exporter, err := otlptracehttp.New(site.Ctx, otlptracehttp.WithEndpointURL(otlpServer.URL+"/v1/traces"))
	must(t, err)
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter))
	stop := site.ServeWith(t.Context(), participant.Config{Service: "work", Middleware: []participant.Middleware{tracing.Middleware(provider)}},
		noOp("a", new(atomic.Int64)), do("pay", func(c call) (any, error) {
			if c.Attempt == 1 {
				return nil, errLost
			}
			return nil, participant.Decline("limit", "card 4242 is over its limit")
		}))
	ctx, caller := provider.Tracer("test").Start(site.Ctx, "caller")
	s, err := site.Client.Run(ctx, client.StartRequest{Name: "order", Input: "card 4242"})
	if caller.End(); err != nil || s.Status != events.Compensated {
		t.Fatal(s, err)
	}
	stop()
	serve.Signal(syscall.SIGTERM)
	serve.Wait()
	must(t, provider.Shutdown(site.Ctx))

	mu.Lock()
	defer mu.Unlock()
	var names []string
	for _, span := range spans {
		names = append(names, span.GetName())
		hasParent := slices.ContainsFunc(spans, func(other *otlp.Span) bool { return slices.Equal(other.GetSpanId(), span.GetParentSpanId()) })
		if hex.EncodeToString(span.GetTraceId()) != caller.SpanContext().TraceID().String() || hasParent == (span.GetName() == "caller") {
			t.Errorf("span %q is not connected to the caller's", span.GetName())
		}
	}
	all := strings.Join(names, "\n") + "\n"
	for name, want := range map[string]int{
		"saga order": 1, "step reserve": 1, "step pay": 1, "failed attempt pay": 1, "compensate reserve": 1, "work.undo_a": 1,
	} {
		if got := strings.Count(all, name+"\n"); got != want {
			t.Errorf("%d spans named %q, want %d, among %q", got, name, want, names)
		}
	}
	if got := strings.Count(all, "work.pay\n"); got < 2 {
		t.Errorf("%d spans of the two attempts, among %q", got, names)
	}
}

func TestMetricsShowWhatNeedsAPersonAndAlertsUseOnlyThem(t *testing.T) {
	t.Parallel()
	site, registry := sagarun.New(t), prometheus.NewRegistry()
	site.CoordinateWith(coordinator.Config{Registerer: registry, Definitions: sagarun.Parse(t, paySaga("retry: {attempts: 2}", patientUndo)+"\n---\n"+waitSaga)})
	site.Serve("pay", participant.Action[any, string]{
		Name: "charge", UndoName: "refund",
		Do: func(context.Context, call) (string, error) { return "", errLost },
		Undo: func(_ context.Context, c undoCall) (bool, error) {
			if c.SagaID == "stuck" {
				return false, participant.Decline("frozen", "")
			}
			return true, nil
		},
	})
	site.Run("pay", "stuck", nil)
	site.Run("pay", "refunded", nil)
	site.Start("w", "waiting", nil)
	for want, samples := range map[float64][][]string{
		1: {
			{"sagajet_sagas", "stuck"}, {"sagajet_sagas", "running"}, {"sagajet_sagas_owing"}, {"sagajet_saga_changes_total", "compensated"},
			{"sagajet_late_effects_total", "undone"}, {"sagajet_compensations_total", "failed"},
		},
		3: {{"sagajet_sagas_started_total"}}, 4: {{"sagajet_attempts_failed_total", "error"}}, 8: {{"sagajet_partitions_owned"}},
	} {
		for _, sample := range samples {
			natstest.Eventually(t, strings.Join(sample, " ")+" is right", func() bool { return metric(t, registry, sample[0], sample[1:]...) == want })
		}
	}
	rules, err := os.ReadFile("../deploy/alerts.yml")
	families, gatherErr := registry.Gather()
	must(t, err, gatherErr)
	known := map[string]bool{}
	for _, family := range families {
		known[family.GetName()], known[family.GetName()+"_count"] = true, true
	}
	for _, name := range regexp.MustCompile(`sagajet_\w+`).FindAllString(string(rules), -1) {
		if !known[name] {
			t.Errorf("an alert uses %s, which is no metric", name)
		}
	}
}

func TestMetricsShowQueuesWaitsAndTicks(t *testing.T) {
	t.Parallel()
	site, registry := sagarun.New(t), prometheus.NewRegistry()
	site.CoordinateWith(coordinator.Config{Registerer: registry, Definitions: sagarun.Parse(t, `
		{name: locks, steps: [{name: key, lock: till}, {name: go, wait: go}]}
		---
		{name: calls, steps: [{name: call, do: absent.call, timeout: 1h}]}
		---
		{name: ticks, on: [{cron: "@every 1s", start: true}], steps: [{name: at, set: 1}]}`)})
	_, err := site.Client.SetLimit(site.Ctx, client.Limit{Target: "absent", Concurrency: 1})
	must(t, err)
	for range 3 {
		site.Start("locks", "", nil)
		site.Start("calls", "", nil)
	}
	for want, samples := range map[float64][][]string{
		1: {{"sagajet_lock_claims", "held"}, {"sagajet_limit_commands", "in_flight"}},
		2: {{"sagajet_lock_claims", "waiting"}, {"sagajet_limit_commands", "waiting"}},
	} {
		for _, sample := range samples {
			natstest.Eventually(t, strings.Join(sample, " ")+" is right", func() bool { return metric(t, registry, sample[0], sample[1:]...) == want })
		}
	}
	natstest.Eventually(t, "a tick is counted", func() bool { return metric(t, registry, "sagajet_schedule_ticks_total", "started") > 0 })
	if n, err := testutil.GatherAndCount(registry, "sagajet_lock_wait_seconds", "sagajet_limit_wait_seconds"); n != 2 {
		t.Errorf("%d kinds of wait were measured: %v", n, err)
	}
}

func TestDoctorFindsEachPlantedFaultAndSaysWhatToDo(t *testing.T) {
	t.Parallel()
	monitor := proctest.Address(t)
	site := sagarun.At(t, proctest.StartNATS(t, "sync_interval: always", "http: "+monitor))
	stop := site.CoordinateWith(coordinator.Config{MaxBytes: 64 << 20, Definitions: sagarun.Parse(t, `{name: p, steps: [{name: a, do: work.a, pivot: true}]}`)})
	site.Serve("work", do("a", func(call) (any, error) { return nil, participant.Fail("broken", "") }))
	finds := func(level doctor.Level, text string, flags ...string) {
		t.Helper()
		natstest.Eventually(t, "the doctor finds that "+text, func() bool {
			p := proctest.Start(t, "doctor", nil, append([]string{"coordinator", "doctor", "--json", "-s", site.URL}, flags...)...)
			code := p.Wait()
			for line := range strings.Lines(p.Output()) {
				var f doctor.Finding
				must(t, json.Unmarshal([]byte(line), &f))
				if f.Level == level && strings.Contains(f.Message, text) {
					return (f.Remedy == "") == (level == doctor.Fine) && (code == 1) == strings.Contains(p.Output(), `"problem"`)
				}
			}
			return false
		})
	}
	finds(doctor.Fine, "every action that a definition needs is served")
	finds(doctor.Fine, "syncs each write", "--monitor", "http://"+monitor)
	finds(doctor.Warning, "one copy")
	cli(t, "doctor", "-s", site.URL)

	unsynced := proctest.Address(t)
	proctest.StartNATS(t, "", "http: "+unsynced)
	finds(doctor.Problem, "a power cut loses sagas", "--monitor", "http://"+unsynced)
	finds(doctor.Problem, "no whole installation", "--namespace", "other")
	site.Run("p", "s", nil)
	finds(doctor.Problem, "stuck sagas: 1")
	_, err := site.Client.Define(site.Ctx, client.DefineRequest{Definitions: sagarun.Parse(t, `{name: q, steps: [{name: b, do: work.b}, {name: c, do: gone.c}]}`)})
	must(t, err)
	finds(doctor.Problem, "work does not serve b")
	finds(doctor.Problem, "nobody serves gone")
	stop()
	finds(doctor.Problem, "no coordinator is running")
	info, err := jet.StreamInfo(site.Ctx, site.JS, jet.JournalName(""))
	must(t, err)
	editStream(site, jet.JournalName(""), func(c *jetstream.StreamConfig) { c.MaxBytes = int64(info.State.Bytes) * 5 / 4 })
	finds(doctor.Problem, "new work is refused")
	emptyJournal(site, site.Store())
	finds(doctor.Problem, "behind the state")
	editStream(site, jet.BucketStream(jet.GuardBucket("", "work")), func(c *jetstream.StreamConfig) { c.Discard = jetstream.DiscardOld })
	finds(doctor.Problem, "evicts old messages")
}
