package sagajet_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
)

type (
	flow  = sagajet.Flow
	order struct {
		Items []string    `json:"items"`
		Total json.Number `json:"total"`
	}
)

func remote(name string) *sagajet.Service { return &sagajet.Service{Name: name, Remote: true} }

func named[In, Out any](name, undoName string) participant.Action[In, Out] {
	return participant.Action[In, Out]{Name: name, UndoName: undoName}
}

func TestCheckoutInGoIsCheckoutInYAML(t *testing.T) {
	type charge struct {
		Order  string      `json:"order"`
		Amount json.Number `json:"amount"`
	}
	type shipment struct {
		Tracking string `json:"tracking"`
	}
	checkout := sagajet.Define("checkout", func(f *flow, in sagajet.Value[order]) sagajet.Value[string] {
		items := sagajet.Field(in, func(o *order) *[]string { return &o.Items })
		total := sagajet.Field(in, func(o *order) *json.Number { return &o.Total })
		const id = "order-${event.data.order}"
		f.Deadline(48 * time.Hour)
		f.Defaults(saga.Defaults{Timeout: 10 * time.Second})
		f.On(saga.Trigger{Subject: "shop.orders", Type: "shop.order.placed", ID: id, Start: true},
			saga.Trigger{Subject: "desk.decisions", Type: "desk.approved", ID: id, Signal: "approved"},
			saga.Trigger{Subject: "shop.orders", Type: "shop.order.withdrawn", ID: id, Cancel: true})

		f.Fail("empty_cart", "nothing to buy", sagajet.Name("check"), sagajet.When(sagajet.Expr[bool]("size($1) == 0", items)))
		sagajet.ForEach(f, items, func(f *flow, item sagajet.Value[string]) sagajet.Value[any] {
			return sagajet.Do(f, remote("stock"), named[string, any]("reserve", "release"), item)
		}, sagajet.Concurrency(4))
		sagajet.Wait(f, sagajet.Signal[any]("approved"), sagajet.Name("approval"), sagajet.When(total.Above("1000")),
			sagajet.Timeout(24*time.Hour), sagajet.UndoBy(remote("desk"), named[any, any]("withdraw", "")))
		payment := sagajet.Make(
			sagajet.Set(func(c *charge) *string { return &c.Order }, sagajet.SagaID()),
			sagajet.Set(func(c *charge) *json.Number { return &c.Amount }, total))
		sagajet.Do(f, remote("payments"), named[charge, any]("charge", "refund"), payment, sagajet.Name("pay"), sagajet.Timeout(5*time.Second),
			sagajet.Retry(saga.Retry{Attempts: 3, Delay: 200 * time.Millisecond, Backoff: saga.Exponential, MaxDelay: 5 * time.Second}),
			sagajet.Compensate(saga.Compensation{Timeout: 2 * time.Minute, Retry: saga.Retry{Attempts: 10, Delay: 30 * time.Second},
				Recheck: 10 * time.Minute, Unknown: saga.Blind}))
		f.Parallel(func(f *flow) {
			sagajet.Do(f, remote("loyalty"), named[order, any]("award", "revoke"), in, sagajet.Name("points"), sagajet.OnError(saga.Continue))
			f.Steps(func(f *flow) {
				f.Sleep(time.Hour, sagajet.Name("cool_off"))
				f.Emit("shop.invoices", "shop.invoice.due", in, sagajet.Name("tell"), sagajet.NoUndo())
			}, sagajet.Name("paperwork"))
		}, sagajet.Name("extras"), sagajet.Rollback(saga.Parallel))
		shipped := sagajet.Do(f, remote("courier"), named[order, shipment]("dispatch", ""), in, sagajet.Name("ship"), sagajet.Pivot())
		sagajet.Do(f, remote("mail"), named[order, any]("confirm", ""), in, sagajet.Name("notify"))
		return sagajet.Field(shipped, func(s *shipment) *string { return &s.Tracking })
	})
	got, err := checkout.Definition()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile("examples/checkout/checkout.yaml")
	if err != nil {
		t.Fatal(err)
	}
	// Only the spelling of expressions differs.
	want, err := saga.Parse("checkout.yaml", []byte(strings.NewReplacer(
		"${size(input.items) == 0}", "${(size(input.items) == 0)}",
		"${input.items}", `"${(input.items == null ? [] : input.items)}"`,
		"with: ${item}", "",
		"${input.total > 1000}", "${(input.total > 1000)}",
		`{order: "${saga.id}", amount: "${input.total}"}`, `'${{"amount": input.total, "order": saga.id}}'`,
		`{tracking: "${steps.ship.tracking}"}`, "${steps.ship.tracking}",
	).Replace(string(source))))
	if err != nil {
		t.Fatal(err)
	}
	if got.Version() != want[0].Version() {
		inGo, _ := json.Marshal(got)
		inYAML, _ := json.Marshal(want[0])
		t.Errorf("Go:   %s\nYAML: %s", inGo, inYAML)
	}
}

func TestAValueThatWouldMeanSomethingElseIsRefused(t *testing.T) {
	type text = sagajet.Value[string]
	type odd struct {
		Hidden string `json:"-"`
		Quoted int    `json:",string"`
		Inner  struct{ A string }
		secret string
	}
	a, echo := remote("a"), named[string, string]("echo", "undo")
	words := sagajet.Const([]string{"x"})
	var elsewhere text
	sagajet.Define("other", func(_ *flow, in text) text { elsewhere = in; return in })
	selecting := func(selector func(*odd) *string) func(*flow) {
		return func(f *flow) { sagajet.Do(f, a, echo, sagajet.Field(sagajet.Const(odd{}), selector)) }
	}
	for want, describe := range map[string]func(*flow){
		"input belongs to another saga": func(f *flow) { sagajet.Do(f, a, echo, elsewhere) },
		"a ForEach that has ended": func(f *flow) {
			var leaked text
			sagajet.ForEach(f, words, func(f *flow, item text) text { leaked = sagajet.Do(f, a, echo, item); return leaked })
			sagajet.Do(f, a, echo, leaked)
		},
		"follows no step that can be completed": func(f *flow) {
			f.Sleep(time.Second)
			sagajet.Await(f, sagajet.Completion[int]{})
		},
		"which the completion replaces": func(f *flow) {
			answer := sagajet.Do(f, a, echo, sagajet.SagaID())
			sagajet.Await(f, sagajet.Completion[int]{})
			sagajet.Do(f, a, echo, answer)
		},
		"gives a string and not a int": func(f *flow) {
			answer := sagajet.Do(f, a, echo, sagajet.SagaID())
			sagajet.Await(f, sagajet.Completion[int]{}, sagajet.When(answer.Equals("pending")))
		},
		"only the options When and Timeout": func(f *flow) {
			sagajet.Do(f, a, echo, sagajet.SagaID())
			sagajet.Await(f, sagajet.Completion[string]{}, sagajet.Pivot())
		},
		"only the options Source and Attribute": func(f *flow) {
			f.Emit("s", "t", words, sagajet.UndoByEvent("s", "u", nil, sagajet.Timeout(time.Second)))
		},
		"outside its function": func(f *flow) {
			sagajet.Map(words, func(word text) text { return sagajet.Do(f, a, echo, word) })
		},
		"not the body of a Repeat": func(f *flow) { f.Sleep(time.Second); f.Until(sagajet.Const(true)) },
		"repeat has no max": func(f *flow) {
			sagajet.Repeat(f, 0, func(f *flow, _ text) text { return sagajet.Do(f, a, echo, sagajet.SagaID()) })
		},
		"a pivot cannot be inside a race": func(f *flow) {
			sagajet.Race(f, func(f *flow) text { return sagajet.Do(f, a, echo, sagajet.SagaID(), sagajet.Pivot()) })
		},
		"OnFailure: it is inside a group": func(f *flow) {
			f.Steps(func(f *flow) {
				f.Sleep(time.Second)
				f.OnFailure(func(f *flow, _ sagajet.Value[events.Error]) { f.Sleep(time.Second) })
			})
		},
		"it goes only with Wait": func(f *flow) { f.Sleep(time.Second, sagajet.For(sagajet.SagaID())) },
		"it goes only with Emit": func(f *flow) { f.Sleep(time.Second, sagajet.Source(sagajet.SagaID())) },
		`Child: saga "empty"`: func(f *flow) {
			sagajet.Child(f, sagajet.Define("empty", func(_ *flow, in text) text { return in }), sagajet.SagaID())
		},
		"the wrong Flow": func(f *flow) {
			f.Parallel(func(inner *flow) { inner.Sleep(time.Second); f.Sleep(time.Second) })
		},
		"is in another branch": func(f *flow) {
			f.Parallel(func(f *flow) { sagajet.Do(f, a, echo, sagajet.Do(f, a, echo, sagajet.SagaID())) })
		},
		"has $2, and 1 operands":       func(f *flow) { sagajet.Do(f, a, echo, sagajet.Expr[string]("$1 + $2", words)) },
		"its service is nil":           func(f *flow) { sagajet.Do(f, nil, echo, sagajet.SagaID()) },
		"only a step's output":         func(f *flow) { f.Emit("s", "t", words.Failure()) },
		"Hidden is left out of JSON":   selecting(func(o *odd) *string { return &o.Hidden }),
		"address of an exported field": selecting(func(o *odd) *string { return &o.secret }),
		"it panicked":                  selecting(func(*odd) *string { panic("no") }),
		"written as a string": func(f *flow) {
			f.Emit("s", "t", sagajet.Field(sagajet.Const(odd{}), func(o *odd) *int { return &o.Quoted }))
		},
		"Inner.A of sagajet_test.odd is set twice": func(f *flow) {
			part := sagajet.Set(func(o *odd) *string { return &o.Inner.A }, sagajet.SagaID())
			f.Emit("s", "t", sagajet.Make(part, part))
		},
	} {
		_, err := sagajet.Define("s", func(f *flow, in text) text { describe(f); return in }).Definition()
		if problems := (saga.Problems{}); !errors.As(err, &problems) || len(problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

// The version is the one that the first release gave this saga.
func TestASagaThatUsesNothingNewKeepsItsVersion(t *testing.T) {
	type row struct {
		Cells []string  `json:"cells"`
		Note  string    `json:"a note,omitempty"`
		Due   time.Time `json:"due"`
	}
	a, echo := remote("a"), named[string, string]("echo", "undo")
	old := sagajet.Define("old", func(f *flow, rows sagajet.Value[[]row]) sagajet.Value[[][]string] {
		return sagajet.ForEach(f, rows, func(f *flow, r sagajet.Value[row]) sagajet.Value[[]string] {
			note := sagajet.Field(r, func(r *row) *string { return &r.Note })
			due := sagajet.Field(r, func(r *row) *time.Time { return &r.Due })
			first := sagajet.Do(f, a, echo, note.Or(sagajet.Const("none")), sagajet.When(note.Present()), sagajet.OnError(saga.Continue))
			f.Fail("late", "", sagajet.When(sagajet.Not(due.Above(time.Unix(0, 0).UTC()))))
			f.Emit("s", "t", f.Index(), sagajet.When(first.Failure().Present()), sagajet.UndoBy(a, echo),
				sagajet.Compensate(saga.Compensation{Timeout: time.Second}))
			f.Emit("s", "t", r, sagajet.When(sagajet.Expr[string]("$1.other", r).Present()))
			return sagajet.ForEach(f, sagajet.Field(r, func(r *row) *[]string { return &r.Cells }), func(f *flow, cell text) text {
				return sagajet.Do(f, a, echo, first.Or(cell))
			}, sagajet.When(first.Present()))
		}, sagajet.Concurrency(2))
	})
	if d, err := old.Definition(); err != nil || d.Version() != "8f00f9245d741a4a" {
		t.Errorf("the version is %s, %v", d.Version(), err)
	}
}
