package check_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/ops/check"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func document(name string) []byte { return must(os.ReadFile("../../../docs/" + name)) }

// validator returns a test of JSON against a part of the schema.
func validator(fragment string) func([]byte) error {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(document("protocol.schema.json"))))); err != nil {
		panic(err)
	}
	schema := must(compiler.Compile("schema.json" + fragment))
	return func(text []byte) error {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		return errors.Join(err, schema.Validate(value))
	}
}

const everything = `
name: everything
steps:
- {name: asked, wait: go}
- {name: nap, sleep: 1ms}
- {name: each, for_each: [1, 2], do: bank.debit, compensate: bank.refund}
- {name: poll, do: bank.slow, compensate: {do: bank.refund, with: {key: 1}}}
- {name: lost, do: bank.broken, retry: {attempts: 2, delay: 1ms}, on_error: continue}
- {name: blind, do: bank.broken, retry: {attempts: 1}, on_error: undo, compensate: {do: bank.missing, recheck: 1ms}}
- {name: no, do: bank.decline, compensate: bank.refund, on_error: continue}
- {name: stick, do: bank.debit, compensate: bank.decline}
- {name: end, fail: {code: on_purpose}}
`

func TestRealMessagesFitTheSchemasAndAreValidCloudEvents(t *testing.T) {
	t.Parallel()
	fits, fitsUndo := validator(""), validator("#/$defs/http_undo")
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		if r.Header.Get("Ce-Type") == bridge.TypeUndo && r.Header.Get("Ce-Sagastep") != "poll" && fitsUndo(body) != nil {
			t.Errorf("%s: %v", body, fitsUndo(body))
		}
		w.WriteHeader(map[string]int{"/debit": 200, "/refund": 200, "/broken": 500, "/missing": 404, "/decline": 402}[r.URL.Path])
	}))
	defer service.Close()
	site := sagarun.New(t)
	site.Coordinate(everything)
	bank := participant.Config{Service: "bank"}
	site.Serve("bank", must(bridge.Action(bridge.Config{Config: bank, URL: service.URL, Statuses: bridge.Statuses{404: bridge.NothingFound}})),
		participant.Action[any, int]{
			Name: "slow", UndoName: "refund", Undo: func(context.Context, participant.UndoCall[any, int]) (bool, error) { return true, nil },
			Do: func(_ context.Context, c participant.Call[any]) (int, error) {
				if !c.Polling {
					return 0, participant.Pending(time.Millisecond, "ticket")
				}
				return 1, nil
			},
		})
	must(site.Client.Signal(site.Ctx, client.SignalRequest{ID: "Ünï *", Signal: "go", Early: true}))
	if s := site.Run("everything", "Ünï *", nil); s.Status != events.Stuck {
		t.Fatalf("the saga ended as %+v", s)
	}
	for _, verb := range []events.Verb{events.VerbRetry, events.VerbSkip} {
		site.Await("Ünï *", "it is stuck", func(s *client.Saga) bool { return s.Status == events.Stuck })
		must(site.Client.Operate(site.Ctx, client.OperateRequest{ID: "Ünï *", Verb: verb, Reason: "a test"}))
	}
	site.Await("Ünï *", "it is compensated", func(s *client.Saga) bool { return s.Status == events.Compensated })
	bus := natstest.Bus(t, site.JS)
	must(check.Run(site.Ctx, bus, check.Config{Service: "bank", Action: "debit", Undo: "refund"}))

	var journal []byte
	err := jet.Scan(site.Ctx, bus.JournalStream(), jet.Range{Filter: "sagajet.>"}, func(m jet.Message) error {
		var e event.Event
		if err := errors.Join(fits(m.Data), json.Unmarshal(m.Data, &e), e.Validate()); err != nil || m.Header.Get("Content-Type") != events.ContentType {
			t.Errorf("%s %v %s: %v", m.Subject, m.Header, m.Data, err)
		}
		journal = append(journal, m.Data...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range strings.Fields(`start.v1 signal.v1 operation.v1 timer.v1 defined.v1 command.v1 compensate.v1 void.v1 result.v1 stuck.v1
		"declined" "retry" "pending" "refused" "never_ran" "undone" "nothing_found" "unknown" "with" "state" "round" "blind"`) {
		if !bytes.Contains(journal, []byte(want)) {
			t.Errorf("no message had %s", want)
		}
	}
}

func TestTheSchemaTakesThePagesExampleAndRefusesBrokenOnes(t *testing.T) {
	fits := validator("")
	example := string(regexp.MustCompile("(?s)```json\n(\\{\"specversion.*?)```").FindSubmatch(document("protocol.md"))[1])
	if err := fits([]byte(example)); err != nil {
		t.Error(err)
	}
	for _, broken := range [][2]string{{`"run": 1,`, ""}, {`"undone"`, `"unknown"`}, {`"succeeded"`, `"declined"`}, {"result.v1", "command.v1"}, {`"1.0"`, "1"}} {
		if fits([]byte(strings.Replace(example, broken[0], broken[1], 1))) == nil {
			t.Errorf("it takes %s in place of %s", broken[1], broken[0])
		}
	}
}

func TestEveryFieldOfTheWireIsInTheSchemaAndAParticipantsAreOnThePage(t *testing.T) {
	var schema struct {
		Defs map[string]struct{ Properties map[string]any } `json:"$defs"`
	}
	if err := json.Unmarshal(document("protocol.schema.json"), &schema); err != nil {
		t.Fatal(err)
	}
	for _, value := range []any{
		events.Command{}, events.Undo{}, events.Result{}, events.Error{}, events.Start{}, events.Signal{}, events.Operation{},
		events.Lifecycle{}, events.Timer{}, events.Defined{}, events.Completion{},
	} {
		kind := reflect.TypeOf(value)
		name := strings.ToLower(kind.Name())
		for field := range kind.Fields() {
			tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if schema.Defs[name].Properties[tag] == nil {
				t.Errorf("the schema of %s lacks %s", name, tag)
			}
			if strings.Contains("command undo result", name) && !bytes.Contains(document("protocol.md"), []byte(tag+"`")) {
				t.Errorf("the page does not tell of %s's %s", name, tag)
			}
		}
		if len(schema.Defs[name].Properties) != kind.NumField() {
			t.Errorf("the schema of %s has %d fields, and the wire %d", name, len(schema.Defs[name].Properties), kind.NumField())
		}
	}
}
