package expr_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/expr"
)

// addedValues each need the second edition.
var addedValues = [][2]string{
	{`${[div(7, 2), div(-7, 2), div(input.price, 3), div(100, 3) * 3 + 100 % 3]}`, `[3,-3,6,100]`},
	{`${[floor(input.price), ceil(input.price), floor(-0.5), ceil(-0.5), ceil(100 / 3), floor(2)]}`, `[19,20,-1,0,34,2]`},
	{`${merge(input.tags, {"a": {"x": input.price}}, {"d": null})}`, `{"a":{"x":19.90},"b":2,"c":3,"d":null}`},
	{`${[default(input.nope.x, 1), default(input.note, 2), default(input.price, 3), default(steps.ship.id, 4), default(cause, 5)]}`, `[1,2,19.90,4,5]`},
	{`${[default(false, 1), default(0, 1), default("", 1), default(1, input.nope), default(input.empty.first(), 6)]}`, `[false,0,"",1,6]`},
	{`${default(default(steps.ship, steps.post), "neither")}`, `"neither"`},
	{`${timestamp(1700000000)}`, `"2023-11-14T22:13:20Z"`}, {`${timestamp(-0.25)}`, `"1969-12-31T23:59:59.75Z"`}, {`${duration("-90s")}`, `"-1m30s"`},

	{`${{?"a": input.?nope, ?"b": input.?price}}`, `{"b":19.90}`}, {`${[?input.items[?9].n, ?input.items[?0].n, 1]}`, `[3,1]`},
	{`${input.?nope.or(steps.?hold-stock.n).value()}`, `5`}, {`${input.items.last().price.orValue(0)}`, `0.20`},
	{`${input.?price.optMap(p, p * 2).orValue(0)}`, `39.80`}, {`${input.?tags.optFlatMap(t, t.?z).hasValue()}`, `false`},
	{`${input.items.map(i, optional.ofNonZeroValue(i.n - 1)).unwrapOpt()}`, `[2]`}, {`${input.?price.hasValue(19.9)}`, `true`},
	{`${steps.?hold-stock.n.orValue(0)}`, `5`}, {`${input.?nope == optional.none()}`, `true`},

	{`${[input.name.charAt(2), input.name.indexOf("<"), "abab".lastIndexOf("ab", 1), input.name.reverse()]}`, `["ë",4,0,">b< ëoZ"]`},
	{`${"a=b=c".split("=", 2)}`, `["a","b=c"]`}, {`${"aaa".replace("a", "b", 2)}`, `"bba"`}, {`${strings.quote("a\n")}`, `"\"a\\n\""`},
	{`${"%s owes %.2f, %d%%".format([saga.id, 100 / 3, input.id])}`, `"t-1 owes 33.33, 9007199254740993%"`},
	{`${"%.0f %.0f %.1f %.2e %.1e %x".format([2.5, -3.5, 0.05, 0.00999999, input.sci, 255])}`, `"2 -4 0.0 1.00e-02 1.5e+03 ff"`},

	{`${[[3, 1.0], [[1]], 2].flatten().slice(0, 2).sort()}`, `[1.0,3]`}, {`${input.items.sortBy(i, i.n).map(i, i.price)}`, `[0.20,0.10]`},
	{`${[1, 1.0, "1", {"a": [1]}, {"a": [1.00]}, {"b": [1]}].distinct()}`, `[1,"1",{"a":[1]},{"b":[1]}]`}, {`${lists.range(3).reverse()}`, `[2,1,0]`},
	{`${[[1, 2].hasAny([2.0, 3]), [1, 2].hasAll([2, 3]), [1, 1].hasOnly([1, 2]), [1, 2].hasExactly([2, 1, 1])]}`, `[true,false,true,true]`},
	{`${input.tags.transformMap(k, v, k != "b", v * 2)}`, `{"a":2,"c":6}`}, {`${["a", "b"].transformList(i, v, v + string(i))}`, `["a0","b1"]`},
	{`${[5, 1].exists(i, v, i == v)}`, `true`}, {`${cel.bind(n, input.price, [n, n * 2])}`, `[19.90,39.80]`},

	{`${[{1: "one", true: "yes"}[1.0], 2 in {2: 0}, {3: 4}.transformList(k, v, k * v)]}`, `["one",true,[12]]`}, {`${[1].map(index, .index)}`, `[2]`},
	{`${[type(input.name) == string, type(input.tags) == list, type(input.note) == null_type]}`, `[true,false,true]`},
	{`${[math.greatest(1, input.price), math.round(-2.5), math.bitAnd(6, 3), math.bitShiftLeft(1, 4)]}`, `[19.90,-3,2,16]`},
	{`${[cidr("10.0.0.0/8").containsIP("10.1.2.3"), ip("2001:DB8::1"), isIP(saga.id)]}`, `[true,"2001:db8::1",false]`},

	{`${["2031-03-30T00:59:00Z", "2031-03-30T01:00:00Z"].map(t, timestamp(t).getHours("Europe/Berlin"))}`, `[1,3]`},
	{`${[timestamp("2030-01-01T00:10:00+01:00").getFullYear(), timestamp(0).getMinutes("-00:30"), duration("2d").getHours()]}`, `[2029,30,48]`},
}

var addedFaults = [][2]string{
	{`${div(1, 0)}`, `division by zero`}, {`${merge({}, input.note)}`, `a map is needed, not a null`}, {`${default(1 / 0, 1)}`, `division by zero`},
	{`${default(input.nope, input.neither)}`, `no field "neither"`}, {`${timestamp(input.id)}`, `divide milliseconds by 1000`},
	{`${input.?nope.value()}`, `input.nope has no value`}, {`${input.items.map(i, i.?n)}`, `orValue`}, {`${[?input.price]}`, `an optional such as`},
	{`${timestamp(0).getHours("Local")}`, `no time zone "Local"`}, {`${timestamp(0).getHours("../" + "UTC")}`, `no time zone`},
	{`${[1, "a"].sort()}`, `cannot be compared`}, {`${"%d".format([])}`, `more clauses than values`}, {`${uuid()}`, `uuid() is not available here`},
	{`${lists.rnage(1)}`, `did you mean "lists.range"?`}, {`${[1].slice(0, 2)}`, `has 1 items`}, {`${default(1)}`, `default(input.note`},
}

func compiled(t *testing.T, template any) *expr.Template {
	t.Helper()
	c, err := expr.Compile(template)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestOnlyWhatIsNewNeedsTheSecondEdition(t *testing.T) {
	for want, cases := range map[int][][2]string{edition.First: values, edition.Second: addedValues} {
		for _, c := range cases {
			if got := compiled(t, c[0]).Edition(); got != want {
				t.Errorf("%s has edition %d, want %d", c[0], got, want)
			}
		}
	}
}

type firstRules struct{ scope }

func (firstRules) Edition() int { return edition.First }

func TestWhatFailedUnderTheFirstRulesStillFailsThere(t *testing.T) {
	for _, c := range [][3]string{
		{`${timestamp(index)}`, `"1970-01-01T00:00:02Z"`, `timestamp: a string is needed, not a number`},
		{`${{index: "two"}[2]}`, `"two"`, `a map's key must be a string, not a number`},
		{`${duration("-" + string(index) + "s")}`, `"-2s"`, `duration: duration "-2s" is negative`},
	} {
		template := compiled(t, c[0])
		if got, err := template.Eval(sample()); string(got) != c[1] || template.Edition() != edition.First {
			t.Errorf("%s, of edition %d, = %s, %v", c[0], template.Edition(), got, err)
		}
		if _, err := template.Eval(firstRules{sample()}); err == nil || err.Error() != c[0]+": "+c[2] {
			t.Errorf("under the first rules: %v", err)
		}
	}
}

func TestAForgottenOrValueIsFoundWhenCompiling(t *testing.T) {
	for _, source := range []string{`input.?a.b`, `input.?a + 1`, `{"k": [input.l.first()]}`, `true ? 1 : input.?a`, `input.?a ? 1 : 2`, `size(input.?l)`, `input.?l.map(x, x)`} {
		if _, err := expr.Compile("${" + source + "}"); err == nil || !strings.Contains(err.Error(), "orValue") {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestDefaultTestsItsValueAndNotItsFallback(t *testing.T) {
	refs := compiled(t, `${default(steps.a.id, steps.b.id)}`).Refs()
	if len(refs) != 2 || refs[0] != (expr.Ref{Variable: "steps", Member: "a", Field: "id", Tested: true}) || refs[1].Tested {
		t.Errorf("got %+v", refs)
	}
}

func TestUUIDsDifferBySeedPlaceAndTurn(t *testing.T) {
	template := compiled(t, []string{"${uuid()}", "${uuid()} ${uuid()}", "${[0, 0].map(a, [0, 0].map(b, uuid()))}"})
	version4 := regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`)
	seen := map[string]bool{}
	for _, seed := range []string{`"a"`, `"b"`, `"a"`} {
		out, err := template.Eval(scope{expr.Seed: expr.NewValue([]byte(seed))})
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range version4.FindAllString(string(out), -1) {
			seen[id] = true
		}
	}
	if len(seen) != 2*7 {
		t.Errorf("two seeds gave %d different values, want 14", len(seen))
	}
}

func TestOnlyAQuotientThatReachesTheResultMayBeInexact(t *testing.T) {
	for source, want := range map[string]bool{
		`input.a / 3`: true, `input.a / input.b`: true, `[string(input.a / 1.2 + 1)]`: true, `input.a / 3 + round(input.b / 3, 2)`: true,
		`input.a / 100`: false, `input.a / 2.5 / -8`: false, `round(input.a / 3 * 2, 2)`: false, `input.a / 3 > 1 ? 1 : 2`: false, `ceil(input.a / 3)`: false,
	} {
		if got := compiled(t, "${"+source+"}").MayBeInexact(); got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}
