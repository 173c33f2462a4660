package sagajet_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
	"github.com/sagajet/sagajet/sagatest"
)

type text = sagajet.Value[string]

func start(t *testing.T, js jetstream.JetStream, config sagajet.Config, sagas ...sagajet.Declared) *sagajet.App {
	t.Helper()
	app, err := sagajet.Start(natstest.Context(t), js, config, sagas...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := app.Close(); err != nil {
			t.Error(err)
		}
	})
	return app
}

// shout gives its input in capitals. It declines "no", and its undo declines "forever".
var shout = participant.Action[string, string]{
	Name: "shout", UndoName: "hush",
	Do: func(_ context.Context, call participant.Call[string]) (string, error) {
		if call.Input == "no" {
			return "", participant.Decline("rude", "not that").WithDetails([]int{1})
		}
		return strings.ToUpper(call.Input), nil
	},
	Undo: func(_ context.Context, call participant.UndoCall[string, string]) (bool, error) {
		if call.Input == "forever" {
			return false, participant.Decline("heard", "too late")
		}
		return true, nil
	},
}

type base struct {
	ID int64 `json:"id"`
}

type request struct {
	base
	Price   json.Number `json:"unit price"`
	Note    string      `json:"in,omitempty"`
	Rows    [][]string
	Address *struct{ City string }
}

type summary struct {
	ID                             int64
	Total                          json.Number
	Note, Skipped, Code, Signalled string
	Rows                           [][]string
	Both                           struct{ Left, Right string }
}

func TestValuesOfEveryKindArriveExactly(t *testing.T) {
	const (
		answer  = sagajet.Signal[string]("answer")
		awkward = "${input} $1 \"}' \\ // <é>\n"
	)
	a := &sagajet.Service{Name: "a"}
	everything := sagajet.Define("everything", func(f *flow, in sagajet.Value[request]) sagajet.Value[summary] {
		price := sagajet.Field(in, func(r *request) *json.Number { return &r.Price })
		rows := sagajet.ForEach(f, sagajet.Field(in, func(r *request) *[][]string { return &r.Rows }),
			func(f *flow, row sagajet.Value[[]string]) sagajet.Value[[]string] {
				first := sagajet.Do(f, a, shout, sagajet.Expr[string]("'row' + string($1)", f.Index()))
				return sagajet.ForEach(f, row, func(f *flow, cell text) text {
					return sagajet.Do(f, a, shout, sagajet.Expr[string]("$1 + $2", first, cell))
				})
			}, sagajet.Concurrency(2))
		var left, right text
		f.Parallel(func(f *flow) {
			left = sagajet.Do(f, a, shout, sagajet.Field(in, func(r *request) *string { return &r.Address.City }))
			right = sagajet.Do(f, a, shout, sagajet.Const(awkward), sagajet.When(sagajet.Not(price.Below("19.9"))))
		})
		note := sagajet.Field(in, func(r *request) *string { return &r.Note })
		f.Fail("noted", "", sagajet.When(note.Present()))
		skipped := sagajet.Do(f, a, shout, left, sagajet.When(left.Equals("ROME")))
		declined := sagajet.Do(f, a, shout, sagajet.Const("no"), sagajet.OnError(saga.Continue, "rude")).Failure()
		signalled := sagajet.Wait(f, answer, sagajet.When(declined.Present()))
		return sagajet.Make(
			sagajet.Set(func(s *summary) *int64 { return &s.ID }, sagajet.Field(in, func(r *request) *int64 { return &r.ID })),
			sagajet.Set(func(s *summary) *json.Number { return &s.Total }, sagajet.Expr[json.Number]("$1 * 3", price)),
			sagajet.Set(func(s *summary) *string { return &s.Note }, sagajet.Expr[string]("$1 + $2", note, note.Or(sagajet.Const("none")))),
			sagajet.Set(func(s *summary) *string { return &s.Skipped }, skipped.Or(sagajet.Const("skipped"))),
			sagajet.Set(func(s *summary) *string { return &s.Code }, sagajet.Field(declined, func(e *events.Error) *string { return &e.Code })),
			sagajet.Set(func(s *summary) *string { return &s.Signalled }, signalled),
			sagajet.Set(func(s *summary) *[][]string { return &s.Rows }, rows),
			sagajet.Set(func(s *summary) *string { return &s.Both.Left }, left),
			sagajet.Set(func(s *summary) *string { return &s.Both.Right }, right))
	})
	ctx, app := natstest.Context(t), start(t, natstest.Server(t).JetStream(), sagajet.Config{Namespace: "other"}, everything)
	in := request{base: base{9007199254740993}, Price: "19.90", Rows: [][]string{{"a", "b"}, nil}, Address: &struct{ City string }{"Oslo"}}
	if _, err := everything.Start(ctx, app.Client, "e-1", in); err != nil {
		t.Fatal(err)
	}
	if err := answer.Send(ctx, app.Client, "e-1", "yes"); err != nil {
		t.Fatal(err)
	}
	want := summary{ID: in.ID, Total: "59.70", Note: "none", Skipped: "skipped", Code: "rude", Signalled: "yes", Rows: [][]string{{"ROW0A", "ROW0B"}, {}}}
	want.Both.Left, want.Both.Right = "OSLO", strings.ToUpper(awkward)
	if got, err := everything.Wait(ctx, app.Client, "e-1"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
}

func TestTheCallerGetsTheOriginalErrorAndAStuckSagaWrapsIt(t *testing.T) {
	a := &sagajet.Service{Name: "a"}
	rude := sagajet.Define("rude", func(f *flow, in text) text {
		sagajet.Do(f, a, shout, in)
		return sagajet.Do(f, a, shout, sagajet.Const("no"))
	})
	ctx, app := natstest.Context(t), start(t, natstest.Server(t).JetStream(), sagajet.Config{}, rude)
	for input, wantStuck := range map[string]bool{"hello": false, "forever": true} {
		var original *events.Error
		var stuck *client.StuckError
		_, err := rude.Run(ctx, app.Client, input, input)
		if errors.As(err, &stuck) != wantStuck || !errors.As(err, &original) || original.Step != "shout_2" || string(original.Details) != "[1]" {
			t.Errorf("%s: %v", input, err)
		}
	}
	other := sagajet.Define("other", func(f *flow, in text) text { return sagajet.Do(f, a, shout, in) })
	if _, err := other.Wait(ctx, app.Client, "hello"); !errors.Is(err, client.ErrConflict) {
		t.Errorf("another saga's id gives %v", err)
	}
}

func TestASagaInFlightKeepsItsVersionAcrossARestartAndARename(t *testing.T) {
	const proceed = sagajet.Signal[string]("proceed")
	version := func(action participant.Action[string, string], suffix string) *sagajet.Saga[string, string] {
		return sagajet.Define("s", func(f *flow, _ text) text {
			return sagajet.Do(f, &sagajet.Service{Name: "a"}, action, sagajet.Expr[string]("$1 + $2", sagajet.Wait(f, proceed), sagajet.Const(suffix)))
		})
	}
	renamed := shout
	renamed.Name, renamed.Aliases = "yell", []string{"shout"}
	before, after := version(shout, " old"), version(renamed, " new")

	ctx, js := natstest.Context(t), natstest.Server(t).JetStream()
	app := start(t, js, sagajet.Config{}, before)
	if _, err := before.Start(ctx, app.Client, "old", ""); err != nil {
		t.Fatal(err)
	}
	if err := app.Close(); err != nil {
		t.Fatal(err)
	}
	start(t, js, sagajet.Config{})
	app = start(t, js, sagajet.Config{NoCoordinator: true}, after)
	if _, err := after.Start(ctx, app.Client, "new", ""); err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]string{"old": "GO OLD", "new": "GO NEW"} {
		if err := proceed.Send(ctx, app.Client, id, "go"); err != nil {
			t.Fatal(err)
		}
		if got, err := after.Wait(ctx, app.Client, id); got != want || err != nil {
			t.Errorf("%s gives %q, %v", id, got, err)
		}
	}
}

func TestAStepsDeadlineEndsItsRetriesAndNoUndoKeepsItFromBeingOwed(t *testing.T) {
	down := participant.Action[string, string]{Name: "quote", Do: func(context.Context, participant.Call[string]) (string, error) {
		return "", participant.Unavailable(errors.New("down"), 0)
	}}
	quote := func(options ...sagajet.Option) *sagatest.Result {
		return sagatest.Run(t, sagatest.Case{Input: "x", Saga: sagajet.Define("quote", func(f *sagajet.Flow, in text) text {
			return sagajet.Do(f, &sagajet.Service{Name: "rates"}, down, in, append(options, sagajet.Deadline(time.Hour))...)
		})})
	}
	if r := quote(sagajet.NoUndo()); r.Status != events.Compensated || r.Elapsed.Round(time.Minute) != time.Hour || len(r.Owed) > 0 {
		t.Errorf("after %s it owes %v:\n%s", r.Elapsed, r.Owed, r.Story())
	}
	if r := quote(); !reflect.DeepEqual(r.Owed, []string{"quote"}) {
		t.Errorf("without NoUndo it owes %v", r.Owed)
	}
}

func TestDoneTellsOfAnAppThatHasFailedAndCloseSaysWhy(t *testing.T) {
	ctx, js := natstest.Context(t), natstest.Connect(t, natstest.Server(t).URL())
	app, err := sagajet.Start(ctx, js, sagajet.Config{}, travel)
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-app.Done():
		t.Error("a running app is done")
	default:
	}
	js.Conn().Close()
	select {
	case <-app.Done():
	case <-ctx.Done():
		t.Error("the app outlived its connection")
	}
	if err := app.Close(); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("Close said %v", err)
	}
}

func TestStartLogsWarnings(t *testing.T) {
	oneWay := shout
	oneWay.UndoName, oneWay.Undo = "", nil
	a := &sagajet.Service{Name: "a"}
	var logged strings.Builder
	s := sagajet.Define("s", func(f *flow, in text) text { return sagajet.Do(f, a, oneWay, sagajet.Do(f, a, oneWay, in)) })
	parent := sagajet.Define("parent", func(f *flow, in text) text { return sagajet.Child(f, s, in) })
	config := sagajet.Config{Logger: slog.New(slog.NewTextHandler(&logged, nil))}
	config.Coordinator.Definitions = []saga.Definition{{Name: "plain", Steps: []saga.Step{{Name: "x", Do: "a.x"}, {Name: "y", Do: "a.y"}}}}
	if err := start(t, natstest.Server(t).JetStream(), config, parent).Close(); err != nil {
		t.Fatal(err)
	}
	for _, step := range []string{"shout", "x"} {
		if !strings.Contains(logged.String(), "step "+step+": it has no compensation") {
			t.Errorf("the log has no warning for %s: %s", step, logged.String())
		}
	}
}

func TestStartRefusesWhatCouldNotRun(t *testing.T) {
	a := &sagajet.Service{Name: "a"}
	impostor := shout
	impostor.Do = func(context.Context, participant.Call[string]) (string, error) { return "", nil }
	js := natstest.Server(t).JetStream()
	for want, describe := range map[string]func(*flow, text){
		"has no steps":          func(*flow, text) {},
		"it has no Do":          func(f *flow, in text) { sagajet.Do(f, a, named[string, string]("x", ""), in) },
		"two different actions": func(f *flow, in text) { sagajet.Do(f, a, shout, sagajet.Do(f, a, impostor, in)) },
		"two Services":          func(f *flow, in text) { sagajet.Do(f, a, shout, sagajet.Do(f, remote("a"), shout, in)) },
		"no stream":             func(f *flow, in text) { f.Emit("nowhere", "t", in) },
	} {
		s := sagajet.Define("s", func(f *flow, in text) text { describe(f, in); return in })
		if _, err := sagajet.Start(natstest.Context(t), js, sagajet.Config{}, s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}
