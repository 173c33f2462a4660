package participant_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

func alone(t *testing.T, config participant.Config, actions ...participant.Handler) *handlertest.Service {
	t.Helper()
	s, err := handlertest.New(config, actions...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func want(t *testing.T, got handlertest.Result, summary, message string) {
	t.Helper()
	if got.String() != summary || (message != "" && !strings.Contains(got.Error.Message, message)) {
		t.Errorf("got %s (%v), want %s (%s)", got, got.Error, summary, message)
	}
}

func TestInputThatDoesNotFitIsDeclinedNamingTheField(t *testing.T) {
	type order struct {
		Due   time.Time `json:"due"`
		Payer struct {
			Cents int8 `json:"cents"`
		} `json:"payer"`
	}
	s := alone(t, participant.Config{}, participant.Action[order, int]{
		Name: "pay", Do: func(context.Context, participant.Call[order]) (int, error) { return 0, nil },
	})
	for input, message := range map[string]string{
		`{"payer":{"cents":"5"}}`: `field "payer.cents" of the input is a JSON string`,
		`{"payer":{"cents":1.5}}`: `field "payer.cents"`,
		`{"payer":{"cents":300}}`: `field "payer.cents"`,
		`{"due":"soon"}`:          `field "due"`,
		`[1]`:                     "the input is a JSON array",
	} {
		want(t, s.Step("pay", json.RawMessage(input)).Do(t.Context()), "declined bad_input", message)
	}
}

func TestAStoredOutputThatNoLongerFitsFailsItsCompensation(t *testing.T) {
	config := participant.Config{Store: new(guard.MemoryStore)}
	before := alone(t, config, participant.Action[transfer, string]{
		Name: "debit", Do: func(context.Context, call) (string, error) { return "text", nil },
	}).Step("debit", transfer{})
	after := alone(t, config, debit{
		Name: "debit", UndoName: "refund", Do: succeed, Undo: func(context.Context, undoCall) (bool, error) { return true, nil },
	}).Step("debit", transfer{})
	after.SagaID = before.SagaID
	want(t, before.Do(t.Context()), "succeeded", "")
	want(t, after.Undo(t.Context()), "failed bad_input", "the step's stored output is a JSON string")
}

func TestOutputsAreExactAndOversizeOnesAreCompensatedBlind(t *testing.T) {
	var undone []string
	s := alone(t, participant.Config{}, participant.Action[any, any]{
		Name: "echo", UndoName: "undo",
		Do: func(_ context.Context, c participant.Call[any]) (any, error) { return c.Input, nil },
		Undo: func(_ context.Context, c participant.UndoCall[any, any]) (bool, error) {
			undone = append(undone, fmt.Sprint("blind ", c.Output == nil))
			return true, nil
		},
	})
	for _, exact := range []string{`[9007199254740993,19.90,"<é>"]`, `null`} {
		step := s.Step("echo", json.RawMessage(exact))
		if first, stored := step.Do(t.Context()).Output, step.Do(t.Context()).Output; string(first) != exact || string(stored) != exact {
			t.Errorf("%s came back as %s, then %s", exact, first, stored)
		}
		want(t, step.Undo(t.Context()), "succeeded undone", "")
	}
	step := s.Step("echo", strings.Repeat("x", events.MaxPayloadBytes))
	want(t, step.Do(t.Context()), "failed output_too_large", "256 KiB")
	want(t, step.Undo(t.Context()), "succeeded undone", "")
	if got := fmt.Sprint(undone); got != "[blind false blind false blind true]" {
		t.Error(got)
	}
}

func TestErrorsBecomeOutcomes(t *testing.T) {
	for summary, err := range map[string]error{
		"retry error":       errors.New("plain"),
		"declined limit":    fmt.Errorf("wrapped: %w", participant.Decline("limit", "").WithDetails(map[string]int{"max": 9})),
		"failed garbled":    participant.Fail("garbled", strings.Repeat("x", 1<<20)),
		"retry unavailable": participant.Unavailable(errors.New("down"), time.Second),
		"pending":           participant.Pending(0, nil),
		"failed error":      participant.Pending(0, make(chan int)),
	} {
		got := alone(t, participant.Config{}, debit{Name: "debit", Do: func(context.Context, call) (receipt, error) { return receipt{}, err }}).
			Step("debit", nil).Do(t.Context())
		want(t, got, summary, "")
		switch summary {
		case "declined limit":
			if string(got.Error.Details) != `{"max":9}` {
				t.Errorf("the details are %s", got.Error.Details)
			}
		case "failed garbled":
			if len(got.Error.Message) > events.MaxErrorBytes {
				t.Errorf("the message has %d bytes", len(got.Error.Message))
			}
		case "pending", "retry unavailable":
			if got.DelayMillis != 1000 {
				t.Errorf("%s has a delay of %d ms", summary, got.DelayMillis)
			}
		}
	}
}

func TestAnUnguardedActionKeepsNoRecordAndCannotRuleOutEarlierAttempts(t *testing.T) {
	runs := 0
	step := alone(t, participant.Config{}, debit{Name: "mail", Unguarded: true, Do: func(context.Context, call) (receipt, error) {
		runs++
		return receipt{}, participant.Decline("bounced", "")
	}}).Step("mail", nil)
	if first, second := step.Do(t.Context()), step.Do(t.Context()); runs != 2 || first.UnknownAttempt || !second.UnknownAttempt {
		t.Errorf("%d runs gave %+v and %+v", runs, first.Result, second.Result)
	}
}

func TestAnOrdinaryActionCompensatesButNeverBlind(t *testing.T) {
	var keys []string
	s := alone(t, participant.Config{}, debit{Name: "debit", Do: succeed}, debit{Name: "credit", Do: func(_ context.Context, c call) (receipt, error) {
		keys = append(keys, c.Key)
		return receipt{}, nil
	}})
	known, unknown := s.Step("debit", nil), s.Step("debit", nil)
	known.SagaID, known.UndoName, unknown.UndoName = "a", "credit", "credit"
	known.Do(t.Context())
	unknown.DoAndLoseAnswer(t.Context())
	want(t, known.Undo(t.Context()), "succeeded undone", "")
	want(t, unknown.Undo(t.Context()), "failed effect_unknown", "only an Undo")
	if fmt.Sprint(keys) != "[a:debit/undo]" {
		t.Errorf("credit was called with %v", keys)
	}
}

func TestTheLogHasOutcomesAndNoData(t *testing.T) {
	var lines bytes.Buffer
	config := participant.Config{Middleware: []participant.Middleware{participant.Log(slog.New(slog.NewTextHandler(&lines, nil)))}}
	alone(t, config, debit{Name: "debit", Do: func(context.Context, call) (receipt, error) { return receipt{}, errors.New("secret") }}).
		Step("debit", map[string]string{"card": "secret"}).Do(t.Context())
	if got := lines.String(); !strings.Contains(got, "level=WARN") || !strings.Contains(got, "attempt=1 outcome=retry") || strings.Contains(got, "secret") {
		t.Error(got)
	}
}

func TestABadServiceIsRefusedWithItsCause(t *testing.T) {
	js := natstest.Server(t).JetStream()
	undo := func(context.Context, undoCall) (bool, error) { return true, nil }
	good, named := []participant.Handler{debit{Name: "a", Do: succeed}}, participant.Config{Service: service}
	for cause, c := range map[string]struct {
		config  participant.Config
		actions []participant.Handler
	}{
		"the service's name":     {participant.Config{Service: "a.b"}, good},
		"namespace":              {participant.Config{Service: service, Namespace: "a b"}, good},
		"Concurrency and Drain":  {participant.Config{Service: service, Concurrency: -1}, good},
		"at least one action":    {named, nil},
		"it has no Do":           {named, []participant.Handler{debit{Name: "a"}}},
		"both Undo and UndoName": {named, []participant.Handler{debit{Name: "a", Do: succeed, Undo: undo}}},
		"cannot be Unguarded":    {named, []participant.Handler{debit{Name: "a", UndoName: "b", Do: succeed, Undo: undo, Unguarded: true}}},
		`"a" is taken`:           {named, append(good, debit{Name: "b", Aliases: []string{"a"}, Do: succeed})},
		"works in a transaction": {named, []participant.Handler{sqlguard.TxAction[transfer, receipt]{Name: "a", Do: entering}}},
	} {
		if _, err := participant.New(js, c.config, c.actions...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAServiceLinksNoServerNoCELAndNoSQLDriver(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", ".", "./sqlguard", "./outbox", "./handlertest", "./storetest").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "nats.go/jetstream") {
		t.Fatalf("%v: %s", err, out)
	}
	for _, heavy := range []string{"nats-server", "cel-go", "cel.dev", "pgx", "mysql", "sqlite", "prometheus", "opentelemetry", "sagajet/coordinator"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("it links %s", heavy)
		}
	}
}
