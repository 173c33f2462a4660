package expr_test

import (
	"encoding/json"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
)

// scope holds variables by name, and a group's members as "steps.name".
type scope map[string]*expr.Value

func (s scope) Var(name string) (*expr.Value, bool) { v, ok := s[name]; return v, ok }

func (s scope) Member(group, name string) (*expr.Value, bool) { return s.Var(group + "." + name) }

func (s scope) Members(group string) (names []string) {
	for key := range maps.Keys(s) {
		if name, ok := strings.CutPrefix(key, group+"."); ok {
			names = append(names, name)
		}
	}
	return names
}

func sample() scope {
	s := scope{}
	for name, raw := range map[string]string{
		"input": `{"id": 9007199254740993, "price": 19.90, "huge": 1e999999999, "sci": 1.5E3, "note": null, "in": 1,
			"name": "Zo\u00eb <b>", "a\"]}": "x,:", "tags": {"b": 2, "c": 3, "a": 1}, "empty": [ ],
			"items": [{"price": 0.10, "n": 3}, {"price": 0.20, "n": 1}]}`,
		"saga": `{"id":"t-1"}`, "index": `2`, "output": ``, "item": `{"broken"`,
		"steps.pay": `{"receipt":"r1"}`, "steps.hold-stock": `{"n":5}`, "steps.2fa": `7`, "errors.mail": `{"code":"bounced"}`,
	} {
		s[name] = expr.NewValue(json.RawMessage(raw))
	}
	return s
}

func eval(template any, s expr.Scope) (string, error) {
	t, err := expr.Compile(template)
	if err != nil {
		return "", err
	}
	out, err := t.Eval(s)
	return string(out), err
}

var values = [][2]string{
	{`${input.id}`, `9007199254740993`}, {`${ input.price }`, `19.90`}, {`${input.huge}`, `1e999999999`},
	{`${[input.id, {"p": input.price, "h": input.huge}]}`, `[9007199254740993,{"h":1e999999999,"p":19.90}]`},
	{`${input.items.map(i, i.price)}`, `[0.10,0.20]`}, {`${true ? input.sci : 0}`, `1.5E3`},
	{`${input.name}`, `"Zo\u00eb <b>"`}, {`${input['a"]}']}`, `"x,:"`}, {`${input.note}`, `null`}, {`${output}`, `null`},

	{`${0.1 + 0.2}`, `0.3`}, {`${0.1 + 0.2 == 0.3}`, `true`}, {`${input.price * 3}`, `59.70`}, {`${3 * input.price - 0.7}`, `59.00`},
	{`${input.id + 2}`, `9007199254740995`}, {`${input.id > 9007199254740992}`, `true`}, {`${input.id == 9007199254740992.0}`, `false`},
	{`${9223372036854775807 + 1}`, `9223372036854775808`}, {`${-19.90}`, `-19.90`}, {`${.5+1}`, `1.5`}, {`${1e3 + 0x10 + 1u}`, `1017`},
	{`${input.sci == 1500}`, `true`}, {`${010 + 09.5}`, `19.5`}, {`${7 / 2}`, `3.5`}, {`${10.00 / 4}`, `2.50`}, {`${-7 % 3}`, `-1`},
	{`${round(10 / 3, 2)}`, `3.33`}, {`${1 / 3 * 3}`, `1`}, {`${round(2.675, 2)}`, `2.68`}, {`${round(-2.5, 0)}`, `-3`},
	{`${round(-0.001, 2)}`, `0.00`}, {`${sum(input.items.map(i, i.price * i.n))}`, `0.50`}, {`${abs(-1.50)}`, `1.50`},
	{`${[min(3, input.price), max([1, input.price])]}`, `[3,19.90]`}, {`${int(input.price * 100)}`, `1990`},
	{`${decimal("+1.10") + double("2")}`, `3.10`}, {`${[1 < 2, 2 <= 2, 1 > 2, 1 >= 2, "a" < "b", 1 != 1.0]}`, `[true,true,false,false,true,false]`},

	{`${has(input.note)}`, `true`}, {`${has(input.nope)}`, `false`}, {`${has(input.nope.deeper)}`, `false`}, {`${has(output.id)}`, `false`},
	{`${[has(steps.pay), has(steps.ship), has(errors.mail), has(errors.pay), has(steps.hold-stock), has(steps["2fa"])]}`, `[true,false,true,false,true,true]`},
	{`${input.?nope.orValue(1)}`, `1`}, {`${input.?price.orValue(1)}`, `19.90`}, {`${input.items[?5].hasValue()}`, `false`},
	{`${steps.hold-stock.n}`, `5`}, {`${steps.hold-stock.n - steps.2fa}`, `-2`}, {`${steps["hold-" + "stock"].n}`, `5`},
	{`${"pay" in steps}`, `true`}, {`${steps.map(s, s)}`, `["2fa","hold-stock","pay"]`}, {`${errors}`, `{"mail":{"code":"bounced"}}`},
	{`${input.nope > 1 || true}`, `true`}, {`${input.nope > 1 && false}`, `false`}, {`${!(true && false) && !!true}`, `true`},

	{`${input.tags.map(k, k)}`, `["a","b","c"]`}, {`${input.items.filter(i, i.n > 1)}`, `[{"price": 0.10, "n": 3}]`},
	{`${[1,2,3].map(x, x > 1, [10].map(y, x * y))}`, `[[20],[30]]`}, {`${[1].map(input, [2].map(input, input))}`, `[[2]]`},
	{`${[[1,2].all(x, x > 1), [1,2].exists(x, x > 1), [1,2].exists_one(x, x > 0)]}`, `[false,true,false]`},
	{`${[size(input.empty), input.name.size(), size(input.tags)]}`, `[0,7,3]`}, {`${input.items[index - 1].n}`, `1`},
	{`${input.tags == {"a": 1.0, "b": 2, "c": 3} && 2.0 in [1, 2] && input.note == null && 1 != "1"}`, `true`}, {`${[1] + [2]}`, `[1,2]`},
	{`${" A,b ".trim().lowerAscii().split(",").join("-").replace("-", "é").upperAscii().substring(1)}`, `"éB"`},
	{`${saga.id.matches("^t-[0-9]+$") && saga.id.startsWith("t") && saga.id.endsWith("1") && saga.id.contains("-")}`, `true`},
	{`${timestamp("2030-01-02T00:00:00+01:00") - timestamp("2030-01-01T00:00:00Z") + duration("30 minutes")}`, `"23h30m"`},
	{`${timestamp("2030-01-01T00:00:00Z") + duration("2d")}`, `"2030-01-03T00:00:00Z"`}, {`${[type(1), bool("true")]}`, `["number",true]`},

	{`order-${input.id}`, `"order-9007199254740993"`}, {`${input.price}${index}`, `"19.902"`}, {`${input.name}!`, `"Zoë <b>!"`},
	{`tags ${input.tags}`, `"tags {\"b\":2,\"c\":3,\"a\":1}"`}, {`$${input.id}`, `"${input.id}"`}, {`$${a} ${index} $5`, `"${a} 2 $5"`},
	{`${"$"}${input.price}`, `"$19.90"`}, {`${"}" + '1.5 steps.a-b' + r"\"}`, `"}1.5 steps.a-b\\"`}, {"${1 + // it's {\n 2}", `3`}, {``, `""`},
}

func TestExpressionsGiveExactValues(t *testing.T) {
	for _, c := range slices.Concat(values, addedValues) {
		if got, err := eval(c[0], sample()); got != c[1] || err != nil {
			t.Errorf("%s = %s, %v; want %s", c[0], got, err, c[1])
		}
	}
}

var faults = [][2]string{
	{`${input.nope}`, `input has no field "nope"`}, {`${input.items[0].nope + 1}`, `input.items[0] has no field "nope"`},
	{`${input.note.x}`, `input.note is null, so it has no field "x"`}, {`${input.items[2]}`, `has 2 items`},
	{`${steps.ship.id}`, `steps.ship is missing`}, {`${errors.pay}`, `errors.pay is missing`}, {`${cause}`, `cause is not available`},
	{`${item.x}`, `item is not valid JSON`}, {`id-${input.note}`, `null`}, {`${input.nope || false}`, `"nope"`},
	{`${1 / 3}`, `round(x, places)`}, {`${[1 / 3]}`, `round(x, places)`}, {`${1 / 0}`, `division by zero`}, {`${int(2.5)}`, `not whole`},
	{`${input.huge + 1}`, `too many to compute with`}, {`${input.huge > 1}`, `too many`}, {`${1e999999999}`, `too many`},
	{`${1e300 * 1e300 * 1e300}`, `too many`}, {`${round(1, 999999999)}`, `places must be`}, {`${decimal("1/3")}`, `not a decimal`},
	{`${"a" + 1}`, `a string and a number have no +`}, {`${"1" < 2}`, `cannot be compared`}, {`${1 ? 2 : 3}`, `true or false`},
	{`${inptu.x}`, `did you mean "input"?`}, {`${siz(input)}`, `did you mean "size"?`}, {`${round(1)}`, `round(x, places)`},
	{`${input.x`, `no closing }`}, {`${}`, `empty`}, {`${1 +}`, `Syntax error`}, {`${has(input)}`, `needs a field`},
	{`${input.?x}`, `orValue`}, {`${{1: 2}}`, `must be a string`}, {`${{"a": 1, "a": 2}}`, `twice`}, {`${"a".matches("(")}`, `missing closing`},
	{"${" + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + "}", `recursion`}, {"${" + strings.Repeat("1+", 5000) + "1}", `longer than 8 KiB`},
}

func TestFaultsNameTheirCause(t *testing.T) {
	for _, c := range slices.Concat(faults, addedFaults) {
		if got, err := eval(c[0], sample()); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.80s = %s, %v; want an error with %s", c[0], got, err, c[1])
		}
	}
}

func TestGoValuesAndRawJSONCompileAlike(t *testing.T) {
	type order struct {
		Total json.Number `json:"total"`
		Lines []any       `json:"lines"`
	}
	const want = `{"lines":[19.90,"n2",null],"total":1.50}`
	for _, template := range []any{
		order{"1.50", []any{"${input.price}", "n${index}", nil}},
		json.RawMessage(`{ "total": 1.50, "lines": ["${input.price}", "n${index}", null] }`),
	} {
		if got, err := eval(template, sample()); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestReadsSeesThroughMacroVariables(t *testing.T) {
	template, err := expr.Compile([]string{"${input.list.map(item, item.x)}", "a ${has(output.id)} $${index}"})
	if err != nil {
		t.Fatal(err)
	}
	for variable, want := range map[string]bool{"input": true, "output": true, "item": false, "index": false} {
		if got := template.Reads(variable); got != want {
			t.Errorf("Reads(%s) = %v", variable, got)
		}
	}
}

func TestItemsAreAsWritten(t *testing.T) {
	items, ok := expr.NewValue([]byte(` [ 1.0, "a,]" , {"b": [2]} ] `)).Items()
	want := []string{`1.0`, `"a,]"`, `{"b": [2]}`}
	if !ok || !slices.EqualFunc(items, want, func(a json.RawMessage, b string) bool { return string(a) == b }) {
		t.Errorf("got %s, %v", items, ok)
	}
	for _, raw := range []string{``, `{}`, `"[]"`, `[1,`} {
		if _, ok := expr.NewValue([]byte(raw)).Items(); ok {
			t.Errorf("%q passed for a list", raw)
		}
	}
}

func TestCostlyExpressionsAreRefusedInLittleMemory(t *testing.T) {
	input := `{"l":[` + strings.Repeat("1,", 9999) + `1],"s":"` + strings.Repeat("a", 200_000) + `"}`
	for _, source := range []string{
		`input.l.map(a, input.l.map(b, a + b))`, `input.l.map(a, input.l.map(b, {"k": b}))`, `input.l.map(a, input.l.map(b, [[b]]))`,
		`input.l.all(a, input.l.all(b, b.nope)) || true`, `input.l.map(a, input.s)`, `input.l.map(a, input.s + "x")`,
		`input.s.replace("a", input.s)`, `input.s.split("").join(input.s)`, `input.s.matches("(a?){1000}b")`,
		`input.l.map(a, input.l.map(b, 1e399 / 7e398))`, `input.l.map(a, string(input))`, `input.l.map(a, max(input.l))`,
		`[1]` + strings.Repeat(`.map(a, [a, a])`, 40), `["ab"]` + strings.Repeat(`.map(a, a + a)`, 40),
		`[1]` + strings.Repeat(`.map(a, [a, a])`, 40) + `.all(a, a == a)`,
		`lists.range(2000000000)`, `input.l.map(a, lists.range(999))`, `input.l.map(a, input.l.reverse())`, `input.l.map(a, input.l.sort())`,
		`input.l.map(a, input.l.distinct())`, `input.l.map(a, input.l).flatten()`, `input.l.map(a, input.s.reverse())`,
		`input.s.replace("a", input.s, -1)`, `input.l.map(a, input.s.split("", -1))`, `input.l.map(a, input.s.indexOf("b"))`,
		`"%s".format([input.l.map(a, input.s)])`, `input.l.map(a, "%x".format([input.s]))`, `input.l.map(a, "%.99e".format([1e-399 / 3]))`,
		`input.l.map(a, input.l.map(b, merge(input, input)))`, `input.l.map(a, input.l.transformList(i, b, i))`,
		`input.l.all(a, timestamp(a).getHours("No/" + "Where") > 0)`, `["\n"]` + strings.Repeat(`.map(a, strings.quote(a))`, 40),
		`[1]` + strings.Repeat(`.map(a, [a, a])`, 40) + `.flatten(99)`, `[1]` + strings.Repeat(`.map(a, [a, a])`, 40) + `.map(a, [a, a].distinct())`,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := eval("${"+source+"}", scope{"input": expr.NewValue([]byte(input))})
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), "too costly") && !errors.Is(err, events.ErrLimit) {
			t.Errorf("%.60s: got %v", source, err)
		}
		if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 80 {
			t.Errorf("%.60s allocated %d MiB", source, mib)
		}
	}
}

func TestOneTemplateServesManyGoroutines(t *testing.T) {
	for _, c := range slices.Concat(values, addedValues) {
		template, err := expr.Compile(c[0])
		if err != nil {
			t.Fatal(err)
		}
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if got, err := template.Eval(sample()); string(got) != c[1] {
					t.Errorf("%s = %s, %v", c[0], got, err)
				}
			})
		}
		wg.Wait()
	}
}

func FuzzExpression(f *testing.F) {
	for _, c := range slices.Concat(values, addedValues, faults, addedFaults) {
		f.Add(c[0], `{"a":[1,"b",{"c":null}]}`)
	}
	f.Fuzz(func(t *testing.T, source, event string) {
		template, err := expr.Compile(source)
		if err != nil {
			return
		}
		s := sample()
		s["event"] = expr.NewValue([]byte(event))
		s["event"].Items()
		first, err1 := template.Eval(s)
		second, err2 := template.Eval(s)
		if err1 == nil && !json.Valid(first) {
			t.Fatalf("%s is not JSON", first)
		}
		if string(first) != string(second) || (err1 == nil) != (err2 == nil) {
			t.Fatalf("first %s, %v; then %s, %v", first, err1, second, err2)
		}
	})
}

func BenchmarkEval(b *testing.B) {
	for name, source := range map[string]any{
		"path":       "${input.price}",
		"object":     map[string]any{"order": "${saga.id}", "amount": "${input.price}"},
		"arithmetic": "${sum(input.items.map(i, i.price * i.n)) > 1000}",
	} {
		b.Run(name, func(b *testing.B) {
			template, err := expr.Compile(source)
			if err != nil {
				b.Fatal(err)
			}
			s := sample()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := template.Eval(s); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
