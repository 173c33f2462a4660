package integration

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

type raw = json.RawMessage

var echo = participant.Action[raw, raw]{Name: "echo", Do: func(_ context.Context, c participant.Call[raw]) (raw, error) { return c.Input, nil }}

func TestRollbackIsInReverseOrderAndTheCallerGetsTheDecline(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`
	name: accounts
	steps:
	  - {name: first, do: bank.open, with: "1", compensate: bank.close}
	  - {name: second, do: bank.open, with: "2", compensate: bank.close}
	  - {name: fee, do: bank.charge}`)
	log := make(chan string, 8)
	site.Serve("bank",
		participant.Action[string, any]{
			Name: "open", UndoName: "close",
			Do: func(_ context.Context, c participant.Call[string]) (any, error) {
				log <- "open " + c.Input
				return nil, nil
			},
			Undo: func(_ context.Context, c participant.UndoCall[string, any]) (bool, error) {
				log <- "close " + c.Input
				return true, nil
			},
		},
		do("charge", func(call) (any, error) {
			return nil, participant.Decline("limit", "over the limit").WithDetails(map[string]int{"limit": 100})
		}))
	var decline *events.Error
	if err := site.Run("accounts", "s", nil).Err(); !errors.As(err, &decline) || decline.Code != "limit" || decline.Step != "fee" || string(decline.Details) != `{"limit":100}` {
		t.Errorf("the caller got %#v", err)
	}
	var lines []string
	for len(log) > 0 {
		lines = append(lines, <-log)
	}
	if want := []string{"open 1", "open 2", "close 2", "close 1"}; !slices.Equal(lines, want) {
		t.Errorf("the bank did %v, want %v", lines, want)
	}
}

func TestStuckSagaIsAnErrorThatWrapsTheOriginal(t *testing.T) {
	p := newPayments(t, paySaga(patient, patientUndo))
	p.afterRefund = func(undoCall) error { return participant.Decline("frozen", "the account is frozen") }
	p.serve()
	var stuck *client.StuckError
	var original *events.Error
	if err := p.Run("pay", "s", nil).Err(); !errors.As(err, &stuck) || !errors.As(err, &original) {
		t.Fatalf("%#v", err)
	}
	if original.Code != "stop" || stuck.Saga.CompensationError.Code != "frozen" || !slices.Equal(stuck.Saga.Owed, []string{"pay"}) {
		t.Errorf("%v", stuck)
	}
}

func TestReusedIDIsTheSameSagaOrAConflict(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate("{name: one, steps: [{name: a, do: work.a}]}\n---\n{name: two, steps: [{name: a, do: work.a}]}")
	var ran atomic.Int64
	site.Serve("work", noOp("a", &ran))
	var created atomic.Int64
	inParallel(20, 20, func(int) {
		result, err := site.Client.Start(site.Ctx, client.StartRequest{Name: "one", ID: "s", Input: raw(`{"a": 1, "b": [2.0]}`)})
		if err != nil {
			t.Error(err)
		} else if result.Created {
			created.Add(1)
		}
	})
	if s := site.Run("one", "s", raw(`{"b":[2],"a":1}`)); s.Err() != nil || ran.Load() != 1 || created.Load() != 1 {
		t.Errorf("%v, after %d runs and %d creations", s.Err(), ran.Load(), created.Load())
	}
	for _, other := range []client.StartRequest{
		{Name: "two", ID: "s", Input: raw(`{"a":1,"b":[2]}`)},
		{Name: "one", ID: "s", Input: raw(`{"a":1,"b":[3]}`)},
		{Name: "one", ID: "s", Input: strings.Repeat("large", 1000)},
	} {
		if s, err := site.Client.Run(site.Ctx, other); !errors.Is(err, client.ErrConflict) || s != nil {
			t.Errorf("%.60v gave %v and %v", other, s, err)
		}
	}
}

func TestOddIDsAreEachTheirOwnSagaWithTheirOwnKey(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: one, steps: [{name: a, do: work.a}]}`)
	site.Serve("work", do("a", func(c call) (any, error) { return []any{c.Key, c.Input}, nil }))
	ids := []string{"a.b", "a=b", "a b", "*", ">", "Ünï/çode", "A", "a", ".", "a..b", "a\r\nb", strings.Repeat("x", 256), events.IDKey("*")}
	var keys sync.Map
	inParallel(len(ids), len(ids), func(i int) {
		var output [2]string
		s := site.Run("one", ids[i], ids[i])
		if err := json.Unmarshal(s.Output, &output); err != nil || s.ID != ids[i] || output[1] != ids[i] {
			t.Errorf("%q ended as %+v", ids[i], s)
		}
		if other, shared := keys.LoadOrStore(output[0], ids[i]); shared || len(output[0]) > 200 {
			t.Errorf("%q has the key %q, as has %q", ids[i], output[0], other)
		}
	})
}

func TestNumbersArriveDigitForDigit(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`
	name: exact
	steps:
	  - {name: whole, do: work.echo}
	  - {name: parts, do: work.echo, with: {id: "${steps.whole.id}", next: "${input.id + 1}", price: "${input.price}", sum: "${input.price + 0.2}"}}`)
	site.Serve("work", echo)
	s := site.Run("exact", "s", raw(`{"id":9007199254740993,"price":19.90}`))
	if want := `{"id":9007199254740993,"next":9007199254740994,"price":19.90,"sum":20.10}`; string(s.Output) != want {
		t.Errorf("the output is %s, want %s", s.Output, want)
	}
}

func TestMissingFieldIsNamedUnlessHasGuardsIt(t *testing.T) {
	p := newPayments(t, `
	name: pay
	steps:
	  - {name: pay, do: pay.charge, compensate: pay.refund, with: "${has(input.coupon) ? input.coupon : 'none'}"}
	  - {name: again, do: pay.charge, with: "${input.coupon}"}`)
	p.serve()
	s := p.Run("pay", "s", map[string]any{})
	if s.Status != events.Compensated || s.Error.Code != events.CodeBadExpression || !strings.Contains(s.Error.Message, "coupon") {
		t.Errorf("%s with %v", s.Status, s.Error)
	}
	p.expect(1, refund{"s:pay/undo", false})
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	if _, err := site.Client.Get(site.Ctx, "s"); !errors.Is(err, client.ErrNotSetUp) {
		t.Errorf("before any coordinator ran: %v", err)
	}
	site.Coordinate(`{name: one, steps: [{name: a, do: work.echo}]}`)
	for _, c := range []struct {
		start client.StartRequest
		kind  error
		text  string
	}{
		{client.StartRequest{Name: "uno"}, client.ErrUnknownSaga, "defined: one"},
		{client.StartRequest{Name: "a.b"}, client.ErrInvalid, "letters, digits"},
		{client.StartRequest{Name: "one", ID: strings.Repeat("x", 257)}, events.ErrLimit, "256"},
		{client.StartRequest{Name: "one", ID: "\xff"}, client.ErrInvalid, "UTF-8"},
		{client.StartRequest{Name: "one", Input: raw(`{"a":`)}, client.ErrInvalid, "not JSON"},
		{client.StartRequest{Name: "one", Input: strings.Repeat("x", 256<<10)}, events.ErrLimit, "256 KiB"},
		{client.StartRequest{Name: "one", Input: raw(strings.Repeat("[", 65) + strings.Repeat("]", 65))}, events.ErrLimit, "64 deep"},
	} {
		if _, err := site.Client.Start(site.Ctx, c.start); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%.60v: %v, want %v with %q", c.start, err, c.kind, c.text)
		}
	}
	_, cancelErr := site.Client.Cancel(site.Ctx, "nobody", "")
	_, waitErr := site.Client.Wait(site.Ctx, "nobody")
	if !errors.Is(cancelErr, client.ErrNotFound) || !errors.Is(waitErr, client.ErrNotFound) {
		t.Errorf("for an unknown id: %v and %v", cancelErr, waitErr)
	}
}

func TestLargestValuesSurviveARestart(t *testing.T) {
	t.Parallel()
	const definition = `
	name: large
	steps:
	  - {name: a, do: work.echo}
	  - {name: go, wait: go}
	  - {name: b, do: work.echo, with: "${steps.a}"}
	  - {name: c, do: work.echo, with: "${steps.go}"}
	output: "${steps.b}"`
	site := sagarun.New(t)
	stop := site.Coordinate(definition)
	site.Serve("work", echo)
	largest, lookalike := raw(`"`+strings.Repeat("x", 256<<10-2)+`"`), raw(`{"$blob":"0123"}`)
	site.Start("large", "s", largest)
	if _, err := site.Client.WaitUntil(site.Ctx, "s", "a"); err != nil {
		t.Fatal(err)
	}
	stop()
	site.Coordinate(definition)
	if _, err := site.Client.Signal(site.Ctx, client.SignalRequest{ID: "s", Signal: "go", Data: lookalike}); err != nil {
		t.Fatal(err)
	}
	s, err := site.Client.Wait(site.Ctx, "s")
	if err != nil || string(s.Output) != string(largest) || string(s.Step("c").Output) != string(lookalike) {
		t.Fatalf("%v: %.200s", err, s.Output)
	}
	if pages, err := site.Store().State.Count(site.Ctx, "p.>"); err != nil || pages != 2 {
		t.Errorf("%d pages for two distinct values: %v", pages, err)
	}
}

func TestOversizeOutputFailsItsStepAndIsCompensatedBlind(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: one, steps: [{name: a, do: work.a, compensate: work.undo}]}`)
	var blind atomic.Bool
	site.Serve("work", participant.Action[any, string]{
		Name: "a", UndoName: "undo",
		Do: func(context.Context, call) (string, error) { return strings.Repeat("x", 2<<20), nil },
		Undo: func(_ context.Context, c undoCall) (bool, error) {
			blind.Store(c.Output == nil)
			return true, nil
		},
	})
	if s := site.Run("one", "s", nil); s.Status != events.Compensated || s.Error.Code != events.CodeOutputTooLarge || !blind.Load() {
		t.Errorf("%+v, blind: %t", s.Summary, blind.Load())
	}
}

func TestThousandStepsRollBackAcrossARestart(t *testing.T) {
	t.Parallel()
	const definition = `
	name: fan
	rollback: parallel
	steps:
	  - {name: each, for_each: "${input}", concurrency: 200, do: work.a, compensate: work.undo}
	  - {name: never, wait: never}`
	site := sagarun.New(t)
	stop := site.Coordinate(definition)
	var balance atomic.Int64
	site.Serve("work", participant.Action[int64, int64]{
		Name: "a", UndoName: "undo",
		Do: func(_ context.Context, c participant.Call[int64]) (int64, error) {
			balance.Add(c.Input)
			return c.Input, nil
		},
		Undo: func(_ context.Context, c participant.UndoCall[int64, int64]) (bool, error) {
			balance.Add(-*c.Output)
			return true, nil
		},
	})
	items := make([]int, events.MaxSteps-1)
	for i := range items {
		items[i] = i + 1
	}
	site.Start("fan", "s", items)
	if _, err := site.Client.WaitUntil(site.Ctx, "s", "each"); err != nil || balance.Load() != 999*1000/2 {
		t.Fatalf("%v, with the balance at %d", err, balance.Load())
	}
	stop()
	site.Coordinate(definition)
	if _, err := site.Client.Cancel(site.Ctx, "s", ""); err != nil {
		t.Fatal(err)
	}
	if s, err := site.Client.Wait(site.Ctx, "s"); err != nil || s.Status != events.Compensated || len(s.Steps) != 1000 || balance.Load() != 0 {
		t.Fatalf("%v, %s, with the balance at %d", err, s.Status, balance.Load())
	}
}

func TestSagasInFlightKeepTheirVersionAndTheirActionsOldName(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	version := func(action string) string {
		return `{name: v, steps: [{name: go, wait: go}, {name: a, do: work.` + action + `}]}`
	}
	site.Coordinate(version("old"))
	site.Start("v", "before", nil)
	if _, err := site.Client.Define(site.Ctx, client.DefineRequest{Definitions: sagarun.Parse(t, version("new"))}); err != nil {
		t.Fatal(err)
	}
	site.Start("v", "after", nil)
	site.Serve("work", participant.Action[any, string]{
		Name: "new", Aliases: []string{"old"}, Do: func(_ context.Context, c call) (string, error) { return c.Action, nil },
	})
	for id, want := range map[string]string{"before": `"old"`, "after": `"new"`} {
		if _, err := site.Client.Signal(site.Ctx, client.SignalRequest{ID: id, Signal: "go"}); err != nil {
			t.Fatal(err)
		}
		if s, err := site.Client.Wait(site.Ctx, id); err != nil || string(s.Output) != want {
			t.Errorf("%s ran %s: %v", id, s.Output, err)
		}
	}
}
