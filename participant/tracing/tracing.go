// Package tracing puts a participant's work into its saga's OpenTelemetry trace.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
)

// Middleware returns middleware that makes one span for each message, under the trace context that the message has.
// The handler finds that span in its context. Data and error messages, which may hold secrets, are left out.
func Middleware(provider trace.TracerProvider) participant.Middleware {
	tracer := provider.Tracer("github.com/sagajet/sagajet/participant")
	var w3c propagation.TraceContext
	return func(next participant.HandleFunc) participant.HandleFunc {
		return func(ctx context.Context, req *participant.Request) participant.Reply {
			carrier, cmd := propagation.MapCarrier{"traceparent": req.TraceParent, "tracestate": req.TraceState}, req.Command
			ctx, span := tracer.Start(w3c.Extract(ctx, carrier), req.Service+"."+req.Action(),
				trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
					attribute.String("sagajet.saga.id", cmd.Saga), attribute.String("sagajet.saga.name", cmd.Name),
					attribute.String("sagajet.step", cmd.Step), attribute.String("sagajet.phase", string(req.Phase)),
					attribute.Int("sagajet.attempt", cmd.Attempt)))
			defer span.End()
			// What the handler passes on, to an HTTP service or the outbox, then hangs under this span.
			w3c.Inject(ctx, carrier)
			inner := *req
			inner.TraceParent, inner.TraceState = carrier["traceparent"], carrier["tracestate"]
			reply := next(ctx, &inner)
			describe(span, reply)
			return reply
		}
	}
}

func describe(span trace.Span, reply participant.Reply) {
	span.SetAttributes(attribute.String("sagajet.outcome", reply.Outcome()))
	r := reply.Result
	if r != nil && r.Finding != "" {
		span.SetAttributes(attribute.String("sagajet.finding", string(r.Finding)))
	}
	if r != nil && r.Error != nil {
		span.SetAttributes(attribute.String("error.type", r.Error.Code))
		// A decline is an answer, not a fault.
		if r.Outcome != events.Declined {
			span.SetStatus(codes.Error, r.Error.Code)
		}
	}
}
