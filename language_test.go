package sagajet_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
	"github.com/sagajet/sagajet/sagatest"
)

var loud = &sagajet.Service{Name: "loud"}

func say(f *flow, words text, options ...sagajet.Option) text {
	return sagajet.Do(f, loud, shout, words, options...)
}

// ends runs a saga that must have no warnings, and returns its output or its error's code.
func ends(t *testing.T, c sagatest.Case) (string, *sagatest.Result) {
	t.Helper()
	r := sagatest.Run(t, c)
	if len(r.Warnings) > 0 {
		t.Errorf("it is warned of: %v", r.Warnings)
	}
	if r.Error != nil {
		return r.Error.Code, r
	}
	return string(r.Output), r
}

func wantEnd(t *testing.T, want string, c sagatest.Case) *sagatest.Result {
	t.Helper()
	got, r := ends(t, c)
	if got != want {
		t.Errorf("want %s, got %s:\n%s", want, got, r.Story())
	}
	return r
}

func TestAnInnerLoopSeesTheOuterItemAndIndexAndReturnsAnyValue(t *testing.T) {
	s := sagajet.Define("s", func(f *flow, in texts) sagajet.Value[[][]string] {
		return sagajet.ForEach(f, in, func(f *flow, outer text) texts {
			row := f.Index()
			return sagajet.ForEach(f, in, func(f *flow, inner text) text {
				return sagajet.Text(say(f, outer), row, inner, f.Index())
			}, sagajet.When(sagajet.All(sagajet.Not(outer.Equals("b")), row.Below(9)))).Or(sagajet.List(outer))
		})
	})
	wantEnd(t, `[["A0a0","A0b1"],["b"]]`, sagatest.Case{Saga: s, Input: []string{"a", "b"}})
}

func TestASubFlowWorksInsideALoopAndOutside(t *testing.T) {
	const signed = sagajet.Signal[string]("signed")
	sign := func(f *flow, who text, also texts) text {
		signature := sagajet.Wait(f, signed, sagajet.For(who))
		said := sagajet.ForEach(f, also, func(f *flow, _ text) text { return say(f, who) })
		return sagajet.Text(f.Index(), signature, sagajet.Len(said))
	}
	s := sagajet.Define("s", func(f *flow, in texts) sagajet.Value[[][]string] {
		chair := sign(f, sagajet.Const("chair"), in)
		return sagajet.List(sagajet.List(chair), sagajet.ForEach(f, in, func(f *flow, who text) text { return sign(f, who, in) }))
	})
	wantEnd(t, `[["0c2"],["0a2","1b2"]]`, sagatest.Case{Saga: s, Input: []string{"ann", "bob"}, Signals: map[string]any{
		string(signed.For("chair")): "c", string(signed.For("ann")): "a", string(signed.For("bob")): "b",
	}})
}

func TestARaceGivesItsWinnerAndUndoesItsLosers(t *testing.T) {
	const word = sagajet.Signal[string]("word")
	s := sagajet.Define("s", func(f *flow, in text) (winner text) {
		f.Parallel(func(f *flow) {
			winner = sagajet.Race(f,
				func(f *flow) text { return sagajet.Wait(f, word) },
				func(f *flow) text { return say(f, sagajet.Const("no"), sagajet.OnError(saga.Undo)) },
				func(f *flow) text { said := say(f, in); f.Sleep(time.Hour); return said },
				func(f *flow) text { sagajet.Wait(f, sagajet.Signal[any]("stop")); f.Fail("stopped", ""); return text{} })
			f.Sleep(time.Second)
		})
		return winner
	})
	c := sagatest.Case{Saga: s, Input: "slow"}
	wantEnd(t, `"SLOW"`, c)
	c.TimedSignals = []sagatest.Signal{{Name: "word", Data: "quick", After: time.Minute}}
	if r := wantEnd(t, `"quick"`, c); !slices.Contains(r.Calls, "loud.hush") {
		t.Errorf("the loser was not undone: %v", r.Calls)
	}
	c.TimedSignals[0].Name = "stop"
	wantEnd(t, "stopped", c)

	skipped := sagajet.Define("s", func(f *flow, in text) text {
		return sagajet.Race(f, func(f *flow) text { return say(f, in, sagajet.When(in.Equals("x"))) }).Or(sagajet.Const("nobody"))
	})
	wantEnd(t, `"nobody"`, sagatest.Case{Saga: skipped, Input: "y"})
}

func TestATryUndoesItsAttemptAndGivesItsFallback(t *testing.T) {
	try := func(options ...sagajet.Option) sagajet.Declared {
		return sagajet.Define("s", func(f *flow, in text) text {
			got := sagajet.Try(f,
				func(f *flow) text { return sagajet.Text(say(f, sagajet.Const("first ")), say(f, in)) },
				func(f *flow, failure sagajet.Value[events.Error]) text {
					return say(f, sagajet.Field(failure, func(e *events.Error) *string { return &e.Code }))
				}, options...)
			return sagajet.Text(got, sagajet.Const(" "), got.Failure().Present())
		})
	}
	wantEnd(t, `"FIRST YES false"`, sagatest.Case{Saga: try(), Input: "yes"})
	r := wantEnd(t, `"RUDE true"`, sagatest.Case{Saga: try(), Input: "no"})
	if fmt.Sprint(r.Calls) != "[loud.shout loud.shout loud.hush loud.shout]" {
		t.Errorf("the calls are %v", r.Calls)
	}
	wantEnd(t, "rude", sagatest.Case{Saga: try(sagajet.OnError(saga.Undo, "other")), Input: "no"})
}

func TestAGroupThatIsSkippedOrUndoneGivesNothing(t *testing.T) {
	s := sagajet.Define("s", func(f *flow, in text) texts {
		got := sagajet.Group(f, func(f *flow) text { first := say(f, sagajet.Const("a")); say(f, in); return first },
			sagajet.When(sagajet.Not(in.Equals("skip"))), sagajet.OnError(saga.Undo))
		return sagajet.List(got.Or(sagajet.Const("-")), sagajet.Text(got.Failure().Present()))
	})
	for input, want := range map[string]string{"yes": `["A","false"]`, "skip": `["-","false"]`, "no": `["-","true"]`} {
		wantEnd(t, want, sagatest.Case{Saga: s, Input: input})
	}
}

func TestARepeatCarriesItsValueAndPausesBetweenTurns(t *testing.T) {
	s := sagajet.Define("s", func(f *flow, goal text) text {
		return sagajet.Repeat(f, 3, func(f *flow, previous text) text {
			turn := f.Index()
			said := say(f, sagajet.Text(previous.Or(sagajet.Const("")), sagajet.Const("a")))
			sagajet.Repeat(f, 2, func(f *flow, _ text) text { return say(f, sagajet.Text(turn, previous.Or(goal))) })
			f.Until(sagajet.Equal(said, goal))
			f.Delay(sagajet.If(turn.Equals(0), sagajet.Const(time.Hour), sagajet.Const(24*time.Hour)))
			return said
		})
	})
	r := wantEnd(t, `"AAA"`, sagatest.Case{Saga: s, Input: "AAA"})
	if inner := string(r.Step("shout_2[2][1]").Output); r.Elapsed.Round(time.Minute) != 25*time.Hour || inner != `"2AA"` {
		t.Errorf("after %s, an inner turn gave %s", r.Elapsed, inner)
	}
	wantEnd(t, events.CodeRepeatExhausted, sagatest.Case{Saga: s, Input: "B"})
}

func TestValuesAreComputedWithNoRawExpression(t *testing.T) {
	type number = sagajet.Value[int]
	start, c := time.Date(2031, 3, 4, 9, 0, 0, 0, time.UTC), sagajet.Const[int]
	s := sagajet.Define("s", func(f *flow, in sagajet.Value[[]int]) text {
		due := sagajet.Let(f, "due", sagajet.Later(sagajet.Started(), sagajet.Const(72*time.Hour)))
		f.SleepUntil(sagajet.Later(due, sagajet.Const(-time.Hour)))
		smaller := sagajet.Map(in, func(a number) number {
			return sagajet.Len(sagajet.Filter(in, func(b number) sagajet.Value[bool] { return sagajet.Less(b, a) }))
		})
		id := sagajet.Let(f, "id", sagajet.UUID())
		var parts []sagajet.Operand
		half := sagajet.Const[json.Number]("2.456")
		for _, part := range []sagajet.Operand{
			sagajet.Sum(in), sagajet.Sum(smaller), sagajet.Div(sagajet.Sub(sagajet.Mul(c(3), sagajet.Add(c(1), c(2))), c(2)), c(2)),
			sagajet.Add(sagajet.Const(0.1), sagajet.Const(0.2)), sagajet.Any(), sagajet.All(), sagajet.Any(id.Equals(""), id.Above("")), due,
			sagajet.Less(sagajet.Now(), due), due.Equals(start.Add(72 * time.Hour).In(time.FixedZone("", 3600))),
			sagajet.Round(half, 2), sagajet.Floor(half), sagajet.Ceil(half),
		} {
			parts = append(parts, part, sagajet.Const(" "))
		}
		return sagajet.Text(parts...)
	})
	const rest = ` 3 0.3 false true true 2031-03-07T09:00:00Z true true 2.46 2 3 "`
	r := wantEnd(t, `"12 3`+rest, sagatest.Case{Saga: s, Input: []int{5, 3, 4}, Start: start})
	if r.Elapsed != 71*time.Hour {
		t.Errorf("it slept for %s", r.Elapsed)
	}
	wantEnd(t, `"0 0`+rest, sagatest.Case{Saga: s, Input: []int(nil), Start: start})
}

func TestMergeKeepsTheOtherFieldsAtEveryDepth(t *testing.T) {
	type place struct{ City, Street string }
	type letter struct {
		From, To *place
		Words    string
	}
	s := sagajet.Define("s", func(f *flow, in sagajet.Value[letter]) sagajet.Value[letter] {
		city := say(f, sagajet.Const("oslo"))
		return sagajet.Merge(in,
			sagajet.Set(func(l *letter) *string { return &l.From.City }, city), sagajet.Set(func(l *letter) *string { return &l.To.City }, city))
	})
	_, r := ends(t, sagatest.Case{Saga: s, Input: letter{To: &place{"Rome", "Main"}, Words: "hi"}})
	if got := output[letter](t, r); *got.From != (place{"OSLO", ""}) || *got.To != (place{"OSLO", "Main"}) || got.Words != "hi" {
		t.Errorf("it gives %s", r.Output)
	}
}

func TestATimeoutCanBeComputed(t *testing.T) {
	s := sagajet.Define("s", func(f *flow, patience sagajet.Value[time.Duration]) text {
		f.Lock(sagajet.Const("key"), sagajet.TimeoutOf(patience), sagajet.OnError(saga.Continue))
		sagajet.Wait(f, approved, sagajet.TimeoutOf(patience), sagajet.OnError(saga.Continue))
		say(f, sagajet.Const("hello"))
		return sagajet.Await(f, sagajet.Completion[string]{}, sagajet.TimeoutOf(sagajet.Add(patience, sagajet.Const(time.Minute))))
	})
	r := wantEnd(t, events.CodeTimeout, sagatest.Case{Saga: s, Input: time.Hour, Held: map[string]time.Duration{"key": 9 * time.Hour}})
	if r.Elapsed.Round(time.Second) != 3*time.Hour+time.Minute {
		t.Errorf("it took %s", r.Elapsed)
	}
}

func TestEventsAreAwaitedUndoneAndFollowedByOnFailure(t *testing.T) {
	s := sagajet.Define("s", func(f *flow, in text) text {
		f.Description("Books.")
		f.Emit("stock", "reserve", in, sagajet.Description("Asks."), sagajet.Source(sagajet.Const("/shop")), sagajet.Attribute("order", sagajet.SagaID()),
			sagajet.UndoByEvent("stock", "release", sagajet.SagaID(), sagajet.Attribute("urgent", sagajet.Const(true))),
			sagajet.Compensate(saga.Compensation{Timeout: time.Second}))
		shelf := sagajet.Await(f, sagajet.Completion[string]{}, sagajet.Timeout(time.Minute))
		say(f, shelf, sagajet.UndoByEvent("loud", "hushed", nil))
		f.Fail("closed", "", sagajet.Details(shelf))
		f.OnFailure(func(f *flow, cause sagajet.Value[events.Error]) {
			say(f, sagajet.Field(cause, func(e *events.Error) *string { return &e.Code }), sagajet.Name("sorry"))
		})
		return in
	})
	r := wantEnd(t, "closed", sagatest.Case{Saga: s, Input: "tea", Completions: []sagatest.Completion{{Step: "emit", Output: "b7"}}})
	got := fmt.Sprint(r.Events, r.Calls, string(r.Error.Details), string(r.Step("sorry").Output))
	for _, want := range []string{
		`{stock reserve "tea" source=/shop order="test"}`, `{loud hushed {"key":"test:shout","input":"b7","output":"B7"`,
		`{stock release "test" urgent=true}`, `[loud.shout loud.shout]"b7""CLOSED"`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
	if d, _ := s.Definition(); d.Description+d.Steps[0].Description != "Books.Asks." || d.Steps[0].Compensate.Timeout != time.Second {
		t.Errorf("the definition is %+v", d)
	}
}

func TestChildrenLocksSignalsAndCompletionsRunOnAServer(t *testing.T) {
	const vote = sagajet.Signal[int]("vote")
	var counted sagajet.Completion[int]
	asked := make(chan participant.Info, 2)
	ask := participant.Action[[]int, string]{Name: "ask", Do: func(_ context.Context, call participant.Call[[]int]) (string, error) {
		asked <- call.Info
		return "accepted", nil
	}}
	grandchild := sagajet.Define("grandchild", func(f *flow, in sagajet.Value[[]int]) sagajet.Value[int] {
		f.Lock(sagajet.List(sagajet.Const("a"), sagajet.Const("b")), sagajet.Permits(2))
		sagajet.Do(f, loud, ask, in, sagajet.NoUndo())
		return sagajet.Await(f, counted)
	})
	passOn := func(f *flow, in sagajet.Value[[]int]) sagajet.Value[int] { return sagajet.Child(f, grandchild, in) }
	child := sagajet.Define("child", passOn)
	parent := sagajet.Define("parent", func(f *flow, voters texts) sagajet.Value[int] {
		f.InputSchema(json.RawMessage(`{"type": "array", "minItems": 1}`))
		votes := sagajet.ForEach(f, voters, func(f *flow, _ text) sagajet.Value[int] { return sagajet.Wait(f, vote, sagajet.Consume()) })
		return sagajet.Add(sagajet.Sum(votes), sagajet.Child(f, child, votes))
	})
	ctx, c := natstest.Context(t), start(t, natstest.Server(t).JetStream(), sagajet.Config{}, parent, sagajet.Define("child", passOn)).Client
	if _, err := parent.Start(ctx, c, "empty", []string{}); !errors.Is(err, client.ErrBadInput) {
		t.Errorf("an input that does not fit gives %v", err)
	}
	begin := func(id string) participant.Info {
		_, err := parent.Start(ctx, c, id, []string{"ann", "bob"})
		if err = errors.Join(err, vote.Send(ctx, c, id, 1), vote.Send(ctx, c, id, 2)); err != nil {
			t.Fatal(err)
		}
		select {
		case call := <-asked:
			return call
		case <-ctx.Done():
			t.Fatal("the grandchild made no call")
			return participant.Info{}
		}
	}
	one, two := begin("one"), begin("two") // both hold the keys at once
	err := errors.Join(counted.Send(ctx, c, one.SagaID, one.Step, 10), counted.Decline(ctx, c, two.SagaID, two.Step, events.Error{Code: "void"}))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := parent.Wait(ctx, c, "one"); got != 13 || err != nil {
		t.Errorf("the completed one gives %d, %v", got, err)
	}
	var failure *events.Error
	if _, err := parent.Wait(ctx, c, "two"); !errors.As(err, &failure) || failure.Code != "void" {
		t.Errorf("the declined one gives %v", err)
	}
	if err := counted.Decline(ctx, c, one.SagaID, one.Step, events.Error{}); !errors.Is(err, client.ErrConflict) {
		t.Errorf("a decline after a success gives %v", err)
	}
}
