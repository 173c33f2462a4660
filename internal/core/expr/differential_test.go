package expr_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"

	"github.com/sagajet/sagajet/internal/core/expr"
)

var draws = flag.Int("draws", 1500, "how many expressions to compare with cel-go")

// grammar draws an expression of each type. <T> stands for one of type T, and a form with none ends the drawing.
// It keeps clear of what the docs list as different: ints stay small, and div(a, b) is given to cel-go as a / b.
var grammar = map[string][]string{
	"int": {
		"0", "1", "2", "(-3)", "7", "input.n", "input.l[1]", "input.m.a", "input.m.absent",
		"(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> % <int>)", "div(<int> , <int>)", "(-<int>)",
		"size(<text>)", "size(<list>)", "size(<map>)", "<list>[<int>]", "<map>[<key>]", "(<bool> ? <int> : <int>)",
		"<text>.indexOf(<text>)", "<text>.lastIndexOf(<text>)", "<optional>.orValue(<int>)", "<optional>.value()",
		"int(string(<int>))", "int(<time>) % 1000", "math.greatest(<int>, <int>)", "math.least(<int>, <int>, <int>)", "math.abs(<int>)",
		"math.sign(<int>)", "math.bitXor(<int>, <int>)", "math.bitAnd(<int>, <int>)", "cel.bind(b, <int>, b * b - <int>)",
		"<time>.getHours(<zone>)", "<time>.getDayOfYear(<zone>)", "<time>.getDayOfWeek(<zone>)", "<time>.getMonth()",
		"<time>.getDate(<zone>)", "<time>.getMinutes(<zone>)", "(<time> - <time>).getMinutes()", "{1: 5, 2: 6}[<int>]",
	},
	"bool": {
		"true", "false", "has(input.m.a)", "has(input.absent)",
		"(<bool> && <bool>)", "(<bool> || <bool>)", "(!<bool>)", "(<int> < <int>)", "(<int> >= <int>)", "(<text> <= <text>)",
		"(<list> == <list>)", "(<map> != <map>)", "(<time> > <time>)", "(<optional> == <optional>)", "(<int> in <list>)", "(<key> in <map>)",
		"<text>.contains(<text>)", "<text>.startsWith(<text>)", "<text>.endsWith(<text>)", `<text>.matches("^[a-c]+.?$")`,
		"<list>.all(x, 6 % x < <int>)", "<list>.exists(x, 6 % x == <int>)", "<list>.exists_one(x, x > <int>)", "<list>.exists(i, x, i == x)",
		"<optional>.hasValue()", "<list>.hasAny(<list>)", "<list>.hasAll(<list>)", "<list>.hasOnly(<list>)", "<list>.hasExactly(<list>)",
	},
	"text": {
		`""`, `"a"`, `"abcab"`, `" Zoë, 猫 "`, `"\"\n"`, "input.s",
		"(<text> + <text>)", "string(<int>)", "string(<bool>)", "string(<time>)", "<text>.charAt(<int>)", "<text>.substring(<int>)",
		"<text>.substring(<int>, <int>)", "<text>.replace(<text>, <text>)", "<text>.replace(<text>, <text>, <int>)", "<text>.trim()",
		"<text>.upperAscii()", "<text>.lowerAscii()", "<text>.reverse()", "strings.quote(<text>)", `<text>.split(<text>).join("|")`,
		`<text>.split(<text>, <int>).join("|")`, `"%s=%d %x %s %s".format([<text>, <int>, <int>, <list>, <map>])`,
		`"%.1f %.2e".format([double(<int>) / 8.0, double(<int>) * 12.5 + 0.25])`, "<map>.map(k, k).sort().join()",
	},
	"list": {
		"[]", "[3, 1, 3, 0]", "input.l",
		"[<int>, <int>]", "(<list> + <list>)", "<list>.map(x, x * <int>)", "<list>.filter(x, x != <int>)", "<list>.map(x, x > <int>, -x)",
		"<list>.slice(<int>, <int>)", "<list>.distinct()", "<list>.sort()", "<list>.sortBy(x, -x)", "<list>.reverse()", "[<list>, <list>].flatten()",
		"lists.range(<int> % 5)", "[?<optional>, <int>]", "[<optional>, <optional>].unwrapOpt()", "<list>.transformList(i, x, i * x)",
	},
	"map": {
		"{}", "input.m",
		`{"a": <int>, "c": <int>}`, `{?"a": <optional>, "b": <int>}`, "<map>.transformMap(k, v, v > <int>, v + size(k))",
	},
	"optional": {
		"optional.none()", "input.m.?a", "input.?absent.a",
		"<map>[?<key>]", "<list>[?<int>]", "<list>.first()", "<list>.last()", "optional.ofNonZeroValue(<int>)", "<optional>.or(<optional>)",
		"<optional>.optMap(o, o + <int>)", "<optional>.optFlatMap(o, <list>[?o])",
	},
	"time": {
		`timestamp("2031-03-30T00:30:00Z")`, `timestamp("2028-12-31T23:59:59.5Z")`,
		`(<time> + duration(string(<int>) + "h"))`, `(<time> - duration("90m"))`, "(timestamp(<int> * 100000) + duration('0s'))",
	},
	"key":  {`"a"`, `"b"`, `"c"`},
	"zone": {`"UTC"`, `"Europe/Berlin"`, `"America/St_Johns"`, `"-08:30"`},
}

var placeholder = regexp.MustCompile(`<[a-z]+>`)

// draw gives one expression as it is written here, and as cel-go needs it.
func draw(random *rand.Rand, kind string, depth int) (ours, theirs string) {
	form := grammar[kind][random.IntN(len(grammar[kind]))]
	for depth == 0 && placeholder.MatchString(form) {
		form = grammar[kind][random.IntN(len(grammar[kind]))]
	}
	ours, theirs = form, form
	if strings.HasPrefix(form, "div(") {
		theirs = "(<int> / <int>)"
	}
	for _, slot := range placeholder.FindAllString(form, -1) {
		a, b := draw(random, strings.Trim(slot, "<>"), depth-1)
		ours, theirs = strings.Replace(ours, slot, "("+a+")", 1), strings.Replace(theirs, slot, "("+b+")", 1)
	}
	return ours, theirs
}

func TestDrawnExpressionsGiveWhatCELGoGives(t *testing.T) {
	t.Parallel()
	env, err := cel.NewEnv(cel.OptionalTypes(), ext.Strings(), ext.Lists(), ext.Math(), ext.Bindings(), ext.TwoVarComprehensions())
	if err != nil {
		t.Fatal(err)
	}
	input := map[string]any{"n": 4, "s": "b,añb", "l": []int{2, -1, 5}, "m": map[string]int{"a": 1, "b": 0}}
	raw, _ := json.Marshal(input)
	reference := func(source string) (any, error) {
		tree, issues := env.Parse(source)
		program, err := env.Program(tree)
		if issues.Err() != nil || err != nil {
			t.Fatalf("%s: %v %v", source, issues.Err(), err)
		}
		value, _, err := program.Eval(map[string]any{"input": input})
		if err != nil {
			return nil, err
		}
		proto, err := cel.ValueAsProto(value)
		plain, _ := plainOf(proto)
		return plain, err
	}
	values := 0
	for seed := range *draws {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		ours, theirs := draw(random, []string{"int", "bool", "text", "list", "map"}[seed%5], 1+seed%3)
		got, err := evalWith(ours, scope{"input": expr.NewValue(raw)})
		want, wantErr := reference(theirs)
		if (err == nil) != (wantErr == nil) || err == nil && !sameValue(got, want) {
			t.Errorf("seed %d: %s\ngives %q, %v\nwant  %q, %v", seed, ours, fmt.Sprint(got), err, fmt.Sprint(want), wantErr)
		} else if err == nil {
			values++
		}
	}
	if t.Logf("%d of %d gave a value", values, *draws); values < *draws/2 {
		t.Error("too few expressions gave a value")
	}
}
