package sagajet_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
	"github.com/sagajet/sagajet/sagatest"
)

type texts = sagajet.Value[[]string]

func output[Out any](t *testing.T, r *sagatest.Result) (out Out) {
	t.Helper()
	if err := r.Decode(&out); err != nil {
		t.Fatalf("%v\n%s", err, r.Story())
	}
	return out
}

// logged returns what Definition logs.
func logged(t *testing.T, s sagajet.Declared) string {
	t.Helper()
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	if _, err := s.Definition(); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

func TestAGapInAListCanBeTestedForAndIsWarnedOf(t *testing.T) {
	a := &sagajet.Service{Name: "a"}
	count := participant.Action[[]string, int]{Name: "count", Do: func(_ context.Context, call participant.Call[[]string]) (int, error) {
		return len(call.Input), nil
	}}
	each := func(f *flow, list texts, options func(text) []sagajet.Option) texts {
		return sagajet.ForEach(f, list, func(f *flow, item text) text { return sagajet.Do(f, a, shout, item, options(item)...) })
	}
	none := func(text) []sagajet.Option { return nil }
	sources := map[string]func(*flow, texts) texts{
		"declined": func(f *flow, in texts) texts {
			return each(f, in, func(text) []sagajet.Option { return []sagajet.Option{sagajet.OnError(saga.Continue)} })
		},
		"skipped": func(f *flow, in texts) texts {
			return each(f, in, func(item text) []sagajet.Option {
				return []sagajet.Option{sagajet.When(sagajet.Not(item.Equals("no")))}
			})
		},
		"in a group that is skipped": func(f *flow, in texts) texts {
			return sagajet.ForEach(f, in, func(f *flow, item text) (out text) {
				f.Steps(func(f *flow) { out = sagajet.Do(f, a, shout, item) }, sagajet.When(sagajet.Not(item.Equals("no"))))
				return out
			})
		},
	}
	for name, gappy := range sources {
		t.Run(name, func(t *testing.T) {
			define := func(use func(*flow, texts) texts) *sagajet.Saga[[]string, []string] {
				return sagajet.Define("s", func(f *flow, in texts) texts { return use(f, gappy(f, in)) })
			}
			for what, careless := range map[string]func(*flow, texts) texts{
				"a loop":    func(f *flow, list texts) texts { return each(f, list, none) },
				"a handler": func(f *flow, list texts) texts { sagajet.Do(f, a, count, list); return list },
			} {
				if log := logged(t, define(careless)); !strings.Contains(log, "has null for each item that step") {
					t.Errorf("for %s the log is %q", what, log)
				}
			}
			for want, careful := range map[string]func(*flow, texts) texts{
				`["A" "" "B"]`: func(f *flow, list texts) texts {
					return each(f, list, func(item text) []sagajet.Option { return []sagajet.Option{sagajet.When(item.Present())} })
				},
				`["A" "NONE" "B"]`: func(f *flow, list texts) texts {
					return sagajet.ForEach(f, list, func(f *flow, item text) text { return sagajet.Do(f, a, shout, item.Or(sagajet.Const("none"))) })
				},
			} {
				s := define(careful)
				log := logged(t, s)
				r := sagatest.Run(t, sagatest.Case{Saga: s, Input: []string{"a", "no", "b"}})
				if got := fmt.Sprintf("%q", output[[]string](t, r)); got != want || log != "" || (r.Step("shout_2[1]").Attempts > 0) != strings.Contains(want, "NONE") {
					t.Errorf("want %s, got %s and the log %q:\n%s", want, got, log, r.Story())
				}
			}
		})
	}
}

func TestPresentAndOrTakeAnyValue(t *testing.T) {
	s := sagajet.Define("s", func(f *flow, in sagajet.Value[*string]) sagajet.Value[[]any] {
		f.Sleep(1)
		other := "other"
		return sagajet.Expr[[]any]("[$1, $2, $3, $4]", in.Present(), in.Or(sagajet.Const(&other)), sagajet.Const(false).Present(), sagajet.Const(0).Or(sagajet.Const(1)))
	})
	for input, want := range map[any][]any{nil: {false, "other", true, 0.0}, "x": {true, "x", true, 0.0}} {
		if got := output[[]any](t, sagatest.Run(t, sagatest.Case{Saga: s, Input: input})); !slices.Equal(got, want) {
			t.Errorf("%v gives %v", input, got)
		}
	}
}

type preferences struct {
	Insured bool                  `json:"insured,omitempty"`
	Tip     int                   `json:"tip,omitzero"`
	Gift    struct{ Wrap bool }   `json:"gift,omitzero"`
	Signed  *bool                 `json:"signed,omitempty"`
	Extra   *struct{ Quiet bool } `json:"extra,omitempty"`
	Express bool                  `json:"express"`
}

func TestAFallbackThatReplacesAZeroIsWarnedOf(t *testing.T) {
	type (
		given = sagajet.Value[preferences]
		flag  = sagajet.Value[bool]
	)
	or := func(selector func(*preferences) *bool, fallback bool) func(given) flag {
		return func(in given) flag { return sagajet.Field(in, selector).Or(sagajet.Const(fallback)) }
	}
	insured := func(p *preferences) *bool { return &p.Insured }
	for name, c := range map[string]struct {
		read    func(given) flag
		want    bool
		warning string
	}{
		"omitempty":        {or(insured, true), true, "preferences.Insured when it is false, 0 or empty, so Or gives its fallback"},
		"a zero fallback":  {or(insured, false), false, ""},
		"no fallback":      {func(in given) flag { return sagajet.Field(in, insured) }, false, ""},
		"Present":          {func(in given) flag { return sagajet.Field(in, insured).Present() }, false, "so Present is false"},
		"in a zero struct": {or(func(p *preferences) *bool { return &p.Gift.Wrap }, true), true, "preferences.Gift"},
		"behind a pointer": {or(func(p *preferences) *bool { return &p.Extra.Quiet }, true), false, ""},
		"always written":   {or(func(p *preferences) *bool { return &p.Express }, true), false, ""},
		"a number": {func(in given) flag {
			return sagajet.Field(in, func(p *preferences) *int { return &p.Tip }).Or(sagajet.Const(10)).Equals(10)
		}, true, "preferences.Tip"},
		"a pointer": {func(in given) flag {
			return sagajet.Field(in, func(p *preferences) **bool { return &p.Signed }).Or(sagajet.Const(new(true))).Equals(new(true))
		}, false, ""},
	} {
		s := sagajet.Define("s", func(f *flow, in given) flag { f.Sleep(1); return c.read(in) })
		log := logged(t, s)
		got := output[bool](t, sagatest.Run(t, sagatest.Case{Saga: s, Input: preferences{Signed: new(false), Extra: new(struct{ Quiet bool })}}))
		if got != c.want || !strings.Contains(log, c.warning) || (log == "") != (c.warning == "") {
			t.Errorf("%s gives %v, and the log %q", name, got, log)
		}
	}
}

// notebook is a test that keeps what is logged.
type notebook struct {
	testing.TB
	text string
}

func (n *notebook) Logf(format string, args ...any) { n.text += fmt.Sprintf(format, args...) + "\n" }

func TestDefinitionAndTheTestKitGiveTheWarningsOfValidateOnce(t *testing.T) {
	const warning = "step shout: it has no compensation"
	oneWay := shout
	oneWay.UndoName, oneWay.Undo = "", nil
	a := &sagajet.Service{Name: "a"}
	s := sagajet.Define("s", func(f *flow, in text) text { return sagajet.Do(f, a, oneWay, sagajet.Do(f, a, oneWay, in)) })
	if first, second := logged(t, s), logged(t, s); !strings.Contains(first, warning) || second != "" {
		t.Errorf("Definition logs %q, and then %q", first, second)
	}
	c, run, sweep := sagatest.Case{Saga: s, Input: "x"}, &notebook{TB: t}, &notebook{TB: t}
	sagatest.Run(run, c)
	sagatest.Sweep(sweep, func() sagatest.Case { return c })
	if strings.Count(run.text, warning) != 1 || strings.Count(sweep.text, warning) != 1 {
		t.Errorf("Run logs %q, and Sweep %q", run.text, sweep.text)
	}
}
