package expr_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	celpb "cel.dev/expr"
	_ "cel.dev/expr/conformance/proto2" // the data names these messages
	_ "cel.dev/expr/conformance/proto3"
	conformance "cel.dev/expr/conformance/test"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/sagajet/sagajet/internal/core/expr"
)

// specCase is one case of the CEL spec's conformance data, which comes with the module cel.dev/expr.
type specCase struct {
	*conformance.SimpleTest
	path string
}

func specCases(t *testing.T) (cases []specCase) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "cel.dev/expr").Output()
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "tests/simple/testdata/*.textproto"))
	for _, path := range paths {
		var file conformance.SimpleTestFile
		data, err := os.ReadFile(path)
		if err = errors.Join(err, prototext.Unmarshal(data, &file)); err != nil {
			t.Fatal(path, err)
		}
		for _, section := range file.Section {
			for _, test := range section.Test {
				cases = append(cases, specCase{test, strings.TrimSuffix(filepath.Base(path), ".textproto") + "/" + section.Name + "/" + test.Name})
			}
		}
	}
	return cases
}

var (
	quoted        = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`)
	foreignSyntax = regexp.MustCompile(`\b(dyn|uint|bytes|google\.protobuf|\w*TestAllTypes|GlobalEnum|TestRequired|NullValue|proto[23]?)\b|\b(\d+|0x[[:xdigit:]]+)[uU]\b|\b[rR]?[bB][rR]?"`)
	foreignValue  = regexp.MustCompile(`\b(uint64_value|bytes_value|object_value|enum_value|message_type)\b`)
)

// applies leaves out what needs protobuf, uint, bytes or dyn, and what only tries a type checker.
func (c specCase) applies() bool {
	return !c.CheckOnly && !foreignSyntax.MatchString(quoted.ReplaceAllString(c.Expr, `""`)) && !foreignValue.MatchString(prototext.Format(c.SimpleTest))
}

// plainOf turns one of the spec's values into what encoding/json writes, if JSON can hold it.
func plainOf(v *celpb.Value) (_ any, ok bool) {
	switch v := v.GetKind().(type) {
	case *celpb.Value_NullValue:
		return nil, true
	case *celpb.Value_BoolValue:
		return v.BoolValue, true
	case *celpb.Value_StringValue:
		return v.StringValue, true
	case *celpb.Value_Int64Value:
		return v.Int64Value, true
	case *celpb.Value_DoubleValue:
		return v.DoubleValue, !math.IsNaN(v.DoubleValue) && !math.IsInf(v.DoubleValue, 0)
	case *celpb.Value_ListValue:
		items := make([]any, len(v.ListValue.Values))
		for i, item := range v.ListValue.Values {
			if items[i], ok = plainOf(item); !ok {
				return nil, false
			}
		}
		return items, true
	case *celpb.Value_MapValue:
		fields := map[string]any{}
		for _, entry := range v.MapValue.Entries {
			key, isText := entry.Key.Kind.(*celpb.Value_StringValue)
			value, ok := plainOf(entry.Value)
			if !ok || !isText {
				return nil, false
			}
			fields[key.StringValue] = value
		}
		return fields, true
	}
	return nil, false
}

// sameValue compares decoded JSON with a value of CEL's. A decimal is the same as the float that is nearest to it.
func sameValue(got, want any) bool {
	number, _ := got.(json.Number)
	switch want := want.(type) {
	case int64:
		n, ok := new(big.Rat).SetString(number.String())
		return ok && n.Cmp(big.NewRat(want, 1)) == 0
	case float64:
		f, err := number.Float64()
		return err == nil && f == want
	case []any:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(items, want, sameValue)
	case map[string]any:
		fields, ok := got.(map[string]any)
		return ok && maps.EqualFunc(fields, want, sameValue)
	}
	return got == want
}

// evalWith evaluates an expression over named variables, and decodes its value.
func evalWith(source string, variables scope) (got any, err error) {
	template, err := expr.Compile("${"+source+"\n}", slices.Collect(maps.Keys(variables))...)
	if err != nil {
		return nil, err
	}
	raw, err := template.Eval(variables)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(string(raw)))
	decoder.UseNumber()
	return got, decoder.Decode(&got)
}

// run reports whether the case gives the spec's value, or an error where the spec has one, and what it gave.
func (c specCase) run() (agrees bool, gave string) {
	variables := scope{}
	for name, binding := range c.Bindings {
		plain, ok := plainOf(binding.GetValue())
		if !ok {
			return false, "error: JSON cannot hold " + name
		}
		raw, _ := json.Marshal(plain)
		variables[name] = expr.NewValue(raw)
	}
	got, err := evalWith(c.Expr, variables)
	if err != nil {
		return c.GetEvalError() != nil || c.GetAnyEvalErrors() != nil, "error: " + errors.Unwrap(err).Error()
	}
	want, ok := any(true), c.ResultMatcher == nil
	if v := c.GetTypedResult().GetResult(); v != nil {
		want, ok = plainOf(v)
	} else if v := c.GetValue(); v != nil {
		want, ok = plainOf(v)
	}
	return ok && sameValue(got, want), fmt.Sprintf("value: %v", got)
}

// differences names, for each row of the table in docs/expressions.md, the spec's cases that show it.
var differences = map[string]string{
	"Numbers are exact":     `^(integer_math/.*(overflow|int64_min)|fp_math/.*(overflow|mod_not)|conversions/u?int/double_.*(precision|range)|math_ext/abs/)`,
	"No NaN or infinity":    `NaN|[_/]nan$|infinity|divide_zero|^math_ext/is(Inf|Finite)/`,
	"`int` of a fraction":   `^conversions/int/double_(round|truncate|half)`,
	"`type`":                `^conversions/type/|toType_|^network_ext/.*(type|parse_cidr_ipv4$)`,
	"A duration as text":    `toString_duration`,
	"Years":                 `^timestamps/timestamp_range/`,
	"Unknown names":         `unbound_is_runtime_error|^parse/receiver_function_names/`,
	"Names with dots":       `^namespace/|qualified_identifier_resolution`,
	"Addresses are strings": `^network_ext/.*(compile_error|invalid_overload)`,
	"Left out":              `^block_ext/`,
}

func differencesTable(t *testing.T) string {
	page, err := os.ReadFile("../../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTheSpecsCasesGiveItsValuesOrAreInTheTable(t *testing.T) {
	t.Parallel()
	var applicable, agreeing int
	shown := map[string]int{}
	for _, c := range specCases(t) {
		if !c.applies() {
			continue
		}
		applicable++
		agrees, gave := c.run()
		if agrees {
			agreeing++
			continue
		}
		listed := false
		for row, pattern := range differences {
			if regexp.MustCompile(pattern).MatchString(c.path) {
				shown[row], listed = shown[row]+1, true
			}
		}
		if !listed {
			t.Errorf("%s: %s gives the %s", c.path, c.Expr, gave)
		}
	}
	t.Logf("%d of %d cases agree; the others show: %v", agreeing, applicable, shown)
	if applicable < 1000 || agreeing*10 < applicable*9 {
		t.Errorf("only %d of %d cases agree", agreeing, applicable)
	}
	for row := range differences {
		if shown[row] == 0 || !strings.Contains(differencesTable(t), "\n| "+row+" |") {
			t.Errorf("the difference %q is shown by %d cases, and must be a row of the table", row, shown[row])
		}
	}
}
