package saga_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/saga"
)

func TestALoopOverAListWithGapsIsWarnedOf(t *testing.T) {
	const (
		declined = `{name: a, for_each: "${input}", do: s.a, on_error: continue}`
		nested   = `{name: rows, for_each: "${input}", steps: [{name: a, for_each: "${item}", do: s.a, on_error: continue}]}`
		careless = `{name: b, for_each: "${steps.a}", do: s.b}`
	)
	for _, c := range []struct {
		first, second string
		warns         bool
	}{
		{declined, careless, true},
		{`{name: a, for_each: "${input}", do: s.a, when: "${item.ok}"}`, careless, true},
		{`{name: g, for_each: "${input}", on_error: undo, steps: [{name: a, do: s.a}]}`, careless, true},
		{`{name: g, for_each: "${input}", race: [{name: a, do: s.a}, {name: z, sleep: 1s}]}`, careless, true},
		{declined, `{name: l, set: "${steps.a}"}, {name: b, for_each: "${steps.l}", do: s.b}`, true},
		{declined, `{name: b, for_each: "${steps.a}", as: x, steps: [{name: c, for_each: [1], do: s.b, with: "${x.id}"}]}`, true},
		{nested, `{name: b, for_each: "${steps.a}", steps: [{name: c, for_each: "${item}", do: s.b}]}`, true},
		{nested, careless, false},
		{`{name: a, for_each: "${input}", do: s.a}`, careless, false},
		{`{name: a, for_each: "${input.list}", do: s.a, when: "${input.ok}"}`, careless, false},
		{declined, `{name: b, for_each: "${steps.a}", do: s.b, when: "${item != null}"}`, false},
		{declined, `{name: b, for_each: "${steps.a}", do: s.b, when: "${has(item.id)}"}`, false},
		{declined, `{name: b, for_each: "${steps.a}", do: s.b, with: "${index}"}`, false},
		{declined, `{name: b, for_each: "${steps.a.filter(x, x != null)}", do: s.b}`, false},
	} {
		definitions, err := saga.Parse("s.yaml", []byte("name: s\nsteps: ["+c.first+", "+c.second+"]"))
		if err != nil {
			t.Fatal(err)
		}
		warns := slices.ContainsFunc(definitions[0].Lint(), func(p saga.Problem) bool { return strings.Contains(p.Message, "its list has null") })
		if warns != c.warns {
			t.Errorf("%s, then %s: warned is %v", c.first, c.second, warns)
		}
	}
}
