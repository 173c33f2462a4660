package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
	"github.com/sagajet/sagajet/participant/tracing"
)

func Example() {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	debit := participant.Action[int, int]{Name: "debit", Do: func(ctx context.Context, call participant.Call[int]) (int, error) {
		own := trace.SpanContextFromContext(ctx).SpanID().String()
		fmt.Println("the handler passes on its own span:", strings.Contains(call.TraceParent, own))
		return 0, errors.New("the ledger is locked")
	}}
	// In a service, this is participant.New.
	bank, err := handlertest.New(participant.Config{Service: "bank", Middleware: []participant.Middleware{tracing.Middleware(provider)}}, debit)
	if err != nil {
		log.Fatal(err)
	}
	step := bank.Step("debit", 5)
	step.TraceParent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	step.Do(context.Background())

	span := spans.Ended()[0]
	fmt.Println(span.Name(), "in", span.SpanContext().TraceID(), "under", span.Parent().SpanID(), span.Status())
	// Output:
	// the handler passes on its own span: true
	// bank.debit in 0123456789abcdef0123456789abcdef under 0123456789abcdef {Error error}
}
