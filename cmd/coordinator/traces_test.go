package main

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
)

type grpcCollector struct {
	collector.UnimplementedTraceServiceServer
	exports atomic.Int64
}

func (c *grpcCollector) Export(context.Context, *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	c.exports.Add(1)
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestTracesFollowTheStandardVariables(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, received := grpc.NewServer(), new(grpcCollector)
	collector.RegisterTraceServiceServer(server, received)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	for _, c := range []struct {
		name, value string
		exports     int64
	}{
		{"OTEL_SDK_DISABLED", "TRUE", 0}, {"OTEL_SDK_DISABLED", "no", 1}, {"OTEL_TRACES_EXPORTER", "none", 0},
		{"OTEL_TRACES_EXPORTER", "", 1}, {"OTEL_RESOURCE_ATTRIBUTES", "team=pay,", 1},
	} {
		t.Run(c.name+"="+c.value, func(t *testing.T) {
			t.Setenv(c.name, c.value)
			provider, flush, err := traceFlags{}.tracerProvider(t.Context(), slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			if provider != nil {
				_, span := provider.Tracer("").Start(t.Context(), "step")
				span.End()
			}
			flush()
			if got := received.exports.Swap(0); got != c.exports || (provider == nil) != (c.exports == 0) {
				t.Errorf("%d exports by %T, want %d", got, provider, c.exports)
			}
		})
	}
}
