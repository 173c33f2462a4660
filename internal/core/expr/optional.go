package expr

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/sagajet/sagajet/internal/core/edition"
)

const optionalHint = "end it with .orValue(…) or .hasValue()"

var optionalFunctions = map[string]function{
	"optional.of":             {"optional.of(x)", 1, 1, func(_ *run, a []*Value) (*Value, error) { return optionalValue(a[0]), nil }},
	"optional.none":           {"optional.none()", 0, 0, func(*run, []*Value) (*Value, error) { return optionalValue(nil), nil }},
	"optional.ofNonZeroValue": {"optional.ofNonZeroValue(x)", 1, 1, ofNonZeroValue},
	"optional.unwrap":         {"optional.unwrap(list)", 1, 1, onList(unwrapAll)},
	"unwrapOpt":               {"list.unwrapOpt()", 1, 1, onList(unwrapAll)},
	"first":                   {"list.first()", 1, 1, onList(func(_ *run, l, _ []*Value) (*Value, error) { return itemAt(l, 0), nil })},
	"last":                    {"list.last()", 1, 1, onList(func(_ *run, l, _ []*Value) (*Value, error) { return itemAt(l, len(l)-1), nil })},
}

// optionalValue returns an optional that holds v, or nothing if v is nil.
func optionalValue(v *Value) *Value { return &Value{kind: kindOptional, data: v} }

func (v *Value) held() *Value { return v.data.(*Value) }

// entry gives what v adds to a list or a map: v itself or, after a ?, what it holds.
func (v *Value) entry(optional bool) (*Value, error) {
	switch {
	case !optional:
		return v, nil
	case v.kind != kindOptional:
		return nil, fmt.Errorf("an optional such as input.?note is needed, not a %s", v.kind)
	}
	return v.held(), nil
}

func itemAt(items []*Value, i int) *Value {
	if len(items) == 0 {
		return optionalValue(nil)
	}
	return optionalValue(items[i])
}

func ofNonZeroValue(r *run, args []*Value) (*Value, error) {
	v, zero := args[0], false
	switch v.kind {
	case kindNull:
		zero = true
	case kindBool:
		zero = !v.isTrue()
	case kindString:
		zero = v.text() == ""
	case kindList:
		zero = len(v.list()) == 0
	case kindMap:
		zero = len(v.object().fields) == 0
	case kindTimestamp:
		zero = v.time().IsZero()
	case kindDuration:
		zero = v.duration() == 0
	case kindNumber:
		n, err := r.number(v)
		if err != nil {
			return nil, err
		}
		zero = n.rat.Sign() == 0
	}
	if zero {
		v = nil
	}
	return optionalValue(v), nil
}

func unwrapAll(r *run, items, _ []*Value) (*Value, error) {
	return r.entries(items, func(int) bool { return true })
}

// entries makes a list, in which each optional item is replaced by what it holds, or left out.
func (r *run) entries(items []*Value, optional func(i int) bool) (*Value, error) {
	var kept []*Value
	for i, item := range items {
		v, err := item.entry(optional(i))
		if err != nil {
			return nil, err
		}
		if v != nil {
			kept = append(kept, v)
		}
	}
	return listValue(kept), r.spend(1 + len(items))
}

// optionalList compiles [a, ?b].
func (c *compiler) optionalList(list ast.ListExpr) node {
	c.edition = edition.Second
	optional := make([]bool, list.Size())
	for _, i := range list.OptionalIndices() {
		optional[i] = true
	}
	return c.apply(list.Elements(), func(r *run, items []*Value) (*Value, error) {
		return r.entries(items, func(i int) bool { return optional[i] })
	})
}

// hasOptionalLink reports whether e is a chain of selections with a .? or a [?] in it.
func hasOptionalLink(e ast.Expr) bool {
	operand, _, ok := selection(e)
	return ok && (isOptional(e) || hasOptionalLink(operand))
}

// optionalPath compiles a.?b.c where the optional itself is wanted.
func (c *compiler) optionalPath(e ast.Expr) node {
	c.edition = edition.Second
	return wrapped(c.path(e, true))
}

// wrapped makes an optional of what find gives, which may be nil.
func wrapped(find node) node {
	return func(r *run) (*Value, error) {
		v, err := find(r)
		return optionalValue(v), err
	}
}

// indexOptional selects from what an optional holds. The result is an optional too, unless the path is lenient.
func (r *run) indexOptional(optional, key *Value, lenient bool) (found *Value, err error) {
	if v := optional.held(); v != nil {
		found, err = r.index(v, key)
	}
	if lenient {
		return found, err
	}
	return optionalValue(found), err
}

// content compiles an optional to what it holds, or nil. Any chain of selections passes for one.
func (c *compiler) content(e ast.Expr) node {
	if hasOptionalLink(e) {
		return c.path(e, true)
	}
	_, _, isPath := selection(e)
	if !isPath {
		c.edition = edition.Second
	}
	find := c.path(e, true)
	return func(r *run) (*Value, error) {
		v, err := find(r)
		if v == nil || err != nil {
			return nil, err
		}
		return v.entry(v.kind == kindOptional || !isPath)
	}
}

var presenceUsage = map[string]string{
	"has": "has(input.note)", "hasValue": "input.?note.hasValue()", "value": "input.?note.value()",
	"orValue": `input.?note.orValue("")`, "or": "input.?note.or(input.?comment)",
}

// presence compiles has(a.b), and the methods that look into an optional.
func (c *compiler) presence(name string, args []ast.Expr) node {
	count := 1
	if name == "orValue" || name == "or" || name == "hasValue" && len(args) == 2 {
		count = 2
	}
	if len(args) != count {
		return c.wrongCount(name, presenceUsage[name])
	}
	_, _, isPath := selection(args[0])
	if variable := args[0].AsIdent(); !isPath && (name == "has" || variable != "" && !slices.Contains(c.locals, variable)) {
		return c.fail("write it like "+presenceUsage[name], "%s needs a field to look for", name)
	}
	if name == "has" {
		return isThere(c.path(args[0], true))
	}
	find := c.content(args[0])
	switch {
	case name == "orValue":
		return orElse(find, c.compile(args[1]))
	case name == "hasValue" && count == 1:
		return isThere(find)
	}
	c.edition = edition.Second
	switch name {
	case "or":
		return wrapped(orElse(find, c.content(args[1])))
	case "value":
		return orElse(find, func(*run) (*Value, error) { return nil, fmt.Errorf("%s has no value", describe(args[0])) })
	}
	return holds(find, c.compile(args[1]))
}

func isThere(find node) node {
	return func(r *run) (*Value, error) {
		v, err := find(r)
		return boolValue(v != nil), err
	}
}

func orElse(find, fallback node) node {
	return func(r *run) (*Value, error) {
		if v, err := find(r); v != nil || err != nil {
			return v, err
		}
		return fallback(r)
	}
}

func holds(find, wanted node) node {
	return func(r *run) (*Value, error) {
		v, err := find(r)
		if err != nil {
			return nil, err
		}
		want, err := wanted(r)
		if v == nil || err != nil {
			return falseValue, err
		}
		same, err := r.equal(v, want)
		return boolValue(same), err
	}
}

// orDefault compiles default(value, fallback). If lenient, the fallback may be missing too, and that gives nil.
func (c *compiler) orDefault(args []ast.Expr, lenient bool) node {
	if len(args) != 2 {
		return c.wrongCount("default", `default(input.note, "")`)
	}
	c.edition = edition.Second
	if lenient {
		return orElse(c.unlessNull(args[0]), c.unlessNull(args[1]))
	}
	return orElse(c.unlessNull(args[0]), c.compile(args[1]))
}

// unlessNull compiles an expression that gives nil for a missing field, an empty optional and null.
func (c *compiler) unlessNull(e ast.Expr) node {
	if name, args := c.callee(e.AsCall()); name == "default" {
		return c.orDefault(args, true)
	}
	find := c.path(e, true)
	return func(r *run) (*Value, error) {
		v, err := find(r)
		if err == nil && v != nil && v.kind == kindOptional {
			v = v.held()
		}
		if err != nil || v == nil || v.kind == kindNull {
			return nil, err
		}
		return v, nil
	}
}

// optMap compiles optional.optMap(x, …) and optFlatMap.
func (c *compiler) optMap(name string, args []ast.Expr) node {
	if len(args) != 3 || args[1].Kind() != ast.IdentKind {
		return c.fail(fmt.Sprintf("write it like input.?note.%s(x, …)", name), "%s needs a variable and an expression", name)
	}
	c.edition = edition.Second
	find, body := c.content(args[0]), c.with(args[1], args[2])
	return wrapped(func(r *run) (*Value, error) {
		v, err := find(r)
		if v == nil || err != nil {
			return nil, err
		}
		if v, err = body(r, v); err != nil {
			return nil, err
		}
		return v.entry(name == "optFlatMap")
	})
}

func takesOptionals(function string) bool {
	return slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In, "type", "optional.of", "optional.ofNonZeroValue"}, function)
}

// givesOptional reports whether an expression is known to give an optional, before it is evaluated.
func (c *compiler) givesOptional(e ast.Expr) bool {
	if operand, _, ok := selection(e); ok {
		return isOptional(e) || c.givesOptional(operand)
	}
	name, _ := c.callee(e.AsCall())
	return slices.Contains([]string{"optional.of", "optional.none", "optional.ofNonZeroValue", "or", "optMap", "optFlatMap", "first", "last"}, name)
}

// refuseOptionals finds a forgotten orValue when the definition is read, and not in a running saga.
func (c *compiler) refuseOptionals(values ...ast.Expr) {
	if slices.ContainsFunc(values, c.givesOptional) {
		c.fail(optionalHint, "an optional is not a value")
	}
}

// refuseOptionalsIn looks through the parts of an expression that become its result.
func (c *compiler) refuseOptionalsIn(result ast.Expr) {
	c.refuseOptionals(result)
	for i, item := range result.AsList().Elements() {
		if !result.AsList().IsOptional(int32(i)) {
			c.refuseOptionalsIn(item)
		}
	}
	for _, entry := range result.AsMap().Entries() {
		if !entry.AsMapEntry().IsOptional() {
			c.refuseOptionalsIn(entry.AsMapEntry().Value())
		}
	}
	if call := result.AsCall(); call.FunctionName() == operators.Conditional {
		c.refuseOptionalsIn(call.Args()[1])
		c.refuseOptionalsIn(call.Args()[2])
	}
}
