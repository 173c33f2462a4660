package telemetry

import (
	"context"
	"crypto/sha256"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
)

// Spans records what sagas did as children of the span that started them. A saga outlives any one process, so each span
// is made whole when it ends. Spans hold error codes, and no data or messages.
type Spans struct{ tracer trace.Tracer }

// NewSpans returns spans that go to a provider.
func NewSpans(provider trace.TracerProvider) *Spans {
	return &Spans{provider.Tracer("github.com/sagajet/sagajet/coordinator")}
}

// Applied records the sagas, steps and compensations that ended, and the attempts that failed.
func (t *Spans) Applied(s *machine.State, notes []machine.Note) {
	for i := range notes {
		n := &notes[i]
		step := attribute.String("sagajet.step", n.Step)
		switch {
		case n.Kind == machine.NoteStatus && events.Status(n.Why).Ended():
			t.record(s, "saga "+s.Name, s.Created, s.Error, attribute.String("sagajet.status", n.Why))
		case n.Kind == machine.NoteStepEnded && n.Status != machine.Skipped:
			t.record(s, "step "+n.Node.Name, s.Updated.Add(-n.Took), n.Error, step, attribute.String("sagajet.status", string(n.Status)))
		case n.Kind == machine.NoteAttemptFailed:
			t.record(s, "failed attempt "+n.Node.Name, s.Updated, n.Error, step,
				attribute.String("sagajet.phase", string(n.Phase)), attribute.Int("sagajet.attempt", n.Attempt))
		case n.Kind == machine.NoteUndoEnded || n.Kind == machine.NoteUndoFailed:
			t.record(s, "compensate "+n.Node.Name, s.Step(n.Step).Undo.Started, n.Error, step,
				attribute.String("sagajet.finding", string(n.Finding)), attribute.Int("sagajet.run", n.Run))
		}
	}
}

func (t *Spans) record(s *machine.State, name string, began events.Millis, failure *events.Error, attributes ...attribute.KeyValue) {
	attributes = append(attributes, attribute.String("sagajet.saga_id", s.ID), attribute.String("sagajet.saga", s.Name))
	_, span := t.tracer.Start(parent(s), name, trace.WithTimestamp(began.Time()), trace.WithAttributes(attributes...))
	if failure != nil {
		span.SetStatus(codes.Error, failure.Code)
	}
	span.End(trace.WithTimestamp(s.Updated.Time()))
}

// parent is the caller's span. A saga that had none gets a trace of its own, the same on every coordinator.
func parent(s *machine.State) context.Context {
	carrier := propagation.MapCarrier{"traceparent": s.TraceParent, "tracestate": s.TraceState}
	ctx := propagation.TraceContext{}.Extract(context.Background(), carrier)
	if trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	sum := sha256.Sum256([]byte(s.Instance + " " + s.ID))
	// With no span id this is no parent, so the provider's sampler decides, and it keeps the trace id.
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID(sum[:16])}))
}
