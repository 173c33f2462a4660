package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagajet/sagajet/internal/ops/filters"
)

type traceFlags struct {
	OTLP string `name:"otlp" env:"SAGAJET_OTLP" placeholder:"URL" help:"Send traces to this OTLP collector, such as http://127.0.0.1:4318. The standard OTEL_* variables work too."`
}

// tracerProvider returns nil if no traces are to be sent. flush sends the spans that are left.
func (f traceFlags) tracerProvider(ctx context.Context, log *slog.Logger) (_ trace.TracerProvider, flush func(), _ error) {
	exporter, err := f.exporter(ctx, log)
	if exporter == nil || err != nil {
		return nil, func() {}, err
	}
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "sagajet")), resource.WithFromEnv())
	if errors.Is(err, resource.ErrPartialResource) {
		log.Warn("a part of OTEL_RESOURCE_ATTRIBUTES is ignored", "cause", err)
	} else if err != nil {
		return nil, nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("traces were not sent", "cause", err) }))
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(self))
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}

// exporter reads the standard variables that the Go SDK leaves to its user. As OpenTelemetry's specification says, their
// case does not matter, and a value that is not known is ignored with a warning.
func (f traceFlags) exporter(ctx context.Context, log *slog.Logger) (sdk.SpanExporter, error) {
	setting := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
	collector, err := url.Parse(f.OTLP)
	if f.OTLP != "" && (err != nil || collector.Host == "" || (collector.Scheme != "http" && collector.Scheme != "https")) {
		return nil, usage("--otlp takes a URL such as http://127.0.0.1:4318")
	}
	exporters := filters.List[string]([]string{setting("OTEL_TRACES_EXPORTER")})
	for _, name := range exporters {
		if name != "otlp" && name != "none" {
			log.Warn("OTEL_TRACES_EXPORTER may be otlp or none", "ignored", name)
		}
	}
	named := f.OTLP+setting("OTEL_EXPORTER_OTLP_ENDPOINT")+setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
	if setting("OTEL_SDK_DISABLED") == "true" || slices.Contains(exporters, "none") || (!named && !slices.Contains(exporters, "otlp")) {
		return nil, nil
	}
	switch protocol := cmp.Or(setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), setting("OTEL_EXPORTER_OTLP_PROTOCOL")); {
	case protocol == "grpc" && f.OTLP != "":
		return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(f.OTLP))
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	case protocol != "" && !strings.HasPrefix(protocol, "http/"):
		log.Warn("the OTLP protocol may be grpc or http/protobuf", "ignored", protocol)
	}
	if f.OTLP != "" {
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(collector.JoinPath("v1/traces").String()))
	}
	return otlptracehttp.New(ctx)
}
