package main

import (
	"context"
	"log/slog"
	"net/url"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

type traceFlags struct {
	OTLP string `name:"otlp" env:"SAGAJET_OTLP" placeholder:"URL" help:"Send traces to this OTLP/HTTP collector, such as http://127.0.0.1:4318. The standard OTEL_* variables work too."`
}

// tracerProvider returns nil if no collector is named. flush sends the spans that are left.
func (f traceFlags) tracerProvider(ctx context.Context, log *slog.Logger) (_ trace.TracerProvider, flush func(), _ error) {
	var options []otlptracehttp.Option
	if f.OTLP != "" {
		collector, err := url.Parse(f.OTLP)
		if err != nil || collector.Host == "" || (collector.Scheme != "http" && collector.Scheme != "https") {
			return nil, nil, usage("--otlp takes a URL such as http://127.0.0.1:4318")
		}
		options = append(options, otlptracehttp.WithEndpointURL(collector.JoinPath("v1/traces").String()))
	} else if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return nil, func() {}, nil
	}
	exporter, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return nil, nil, err
	}
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "sagajet")), resource.WithFromEnv())
	if err != nil {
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
