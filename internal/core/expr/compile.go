package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"
	"github.com/sagajet/sagajet/internal/core/edition"
)

const maxNesting = 100

var celParser = sync.OnceValues(func() (*parser.Parser, error) {
	// With no macros, has, map and the like come back as plain calls.
	return parser.NewParser(parser.EnablePrattParser(true), parser.EnableIdentEscapeSyntax(true),
		parser.EnableOptionalSyntax(true), parser.MaxRecursionDepth(maxNesting), parser.ErrorReportingLimit(1))
})

var plainPath = regexp.MustCompile(`^(?:(?:steps|errors)\.[\w-]+|input|saga|item|index|output|cause|event)(?:\.[A-Za-z_]\w*){0,64}$`)

// compiler turns one expression's syntax tree into closures. It keeps the first fault that it meets.
type compiler struct {
	locals []string
	// names are the variables that `as` has given.
	names []string
	refs  []Ref
	// edition is the lowest that has everything met so far.
	edition int
	// ruleBound says that something is used that takes more under the second edition's rules.
	ruleBound bool
	// inexact says that the result may hold a quotient that no decimal can show.
	inexact bool
	// uuids counts the calls of uuid() in the whole template.
	uuids *int
	fault *Error
}

func compile(source string, t *Template) (node, *compiler, error) {
	tree, needs, fault := parse(source)
	if fault == nil {
		c := &compiler{names: t.names, uuids: &t.uuids, edition: needs}
		c.refuseOptionalsIn(tree)
		eval := c.compile(tree)
		if fault = c.fault; fault == nil {
			return eval, c, nil
		}
	}
	fault.Source = source
	return nil, nil, fault
}

// parse also gives the lowest edition that reads the source alike.
func parse(source string) (_ ast.Expr, needs int, _ *Error) {
	source, needs = strings.TrimSpace(source), edition.First
	if source == "" {
		return nil, 0, &Error{Err: errors.New("the expression is empty"), Hint: "write one like ${input.amount}"}
	}
	if plainPath.MatchString(source) {
		factory, names := ast.NewExprFactory(), strings.Split(source, ".")
		tree := factory.NewIdent(0, names[0])
		for _, name := range names[1:] {
			tree = factory.NewSelect(0, tree, name)
		}
		return tree, needs, nil
	}
	p, err := celParser()
	if err != nil {
		return nil, 0, &Error{Err: err}
	}
	prepared, added := prepare(source)
	if added {
		needs = edition.Second
	}
	tree, faults := p.Parse(common.NewTextSource(prepared))
	if list := faults.GetErrors(); len(list) > 0 {
		return nil, 0, &Error{Err: fmt.Errorf("%.200s", list[0].Message), Hint: "expressions are CEL, with ==, &&, ||, ! and a ? b : c"}
	}
	return tree.Expr(), needs, nil
}

func (c *compiler) fail(hint, format string, args ...any) node {
	if c.fault == nil {
		c.fault = &Error{Err: fmt.Errorf(format, args...), Hint: hint}
	}
	return nil
}

func constant(v *Value) node { return func(r *run) (*Value, error) { return v, r.spend(1) } }

func (c *compiler) compile(e ast.Expr) node {
	if _, _, ok := selection(e); ok || e.Kind() == ast.IdentKind {
		if hasOptionalLink(e) {
			return c.optionalPath(e)
		}
		return c.path(e, false)
	}
	switch e.Kind() {
	case ast.LiteralKind:
		return c.literal(e)
	case ast.CallKind:
		return c.call(e.AsCall())
	case ast.ListKind:
		if len(e.AsList().OptionalIndices()) > 0 {
			return c.optionalList(e.AsList())
		}
		return c.apply(e.AsList().Elements(), func(r *run, items []*Value) (*Value, error) {
			return listValue(items), r.spend(1)
		})
	case ast.MapKind:
		return c.mapLiteral(e.AsMap())
	default:
		return c.fail(`write a map as {"key": value}`, "there are no message types")
	}
}

func (c *compiler) literal(e ast.Expr) node {
	var digits string
	switch v := e.AsLiteral().(type) {
	case types.Null:
		return constant(null)
	case types.Bool:
		return constant(boolValue(bool(v)))
	case types.String:
		return constant(stringValue(string(v)))
	case types.Int:
		digits = strconv.FormatInt(int64(v), 10)
	case types.Uint:
		digits = strconv.FormatUint(uint64(v), 10)
	default:
		return c.fail("use a string or a decimal number", "JSON has no such literal")
	}
	n, _ := parseNumber(digits) // 64 bits are in range
	return constant(&Value{kind: kindNumber, raw: []byte(digits), data: n})
}

func (c *compiler) mapLiteral(m ast.MapExpr) node {
	var args []ast.Expr
	optional := make([]bool, m.Size())
	for i, entry := range m.Entries() {
		if optional[i] = entry.AsMapEntry().IsOptional(); optional[i] {
			c.edition = edition.Second
		}
		if _, literal := stringLiteral(entry.AsMapEntry().Key()); !literal {
			c.ruleBound = true
		}
		args = append(args, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
	}
	return c.apply(args, func(r *run, args []*Value) (*Value, error) {
		fields := make(map[string]*Value, len(args)/2)
		for i := 0; i < len(args); i += 2 {
			key, ok := keyText(args[i])
			if !ok || args[i].kind != kindString && r.firstRules() {
				return nil, fmt.Errorf("a map's key must be a string, not a %s", args[i].kind)
			}
			if err := r.spendBytes(len(key)); err != nil {
				return nil, err
			}
			if fields[key] != nil {
				return nil, fmt.Errorf("the map has the key %.64q twice", strings.TrimPrefix(key, typedKey))
			}
			value, err := args[i+1].entry(optional[i/2])
			if err != nil {
				return nil, err
			}
			if value != nil {
				fields[key] = value
			}
		}
		return mapValue(fields), r.spend(12 + len(args))
	})
}

// apply evaluates the arguments in order, and then calls f.
func (c *compiler) apply(args []ast.Expr, f func(*run, []*Value) (*Value, error)) node {
	nodes := make([]node, len(args))
	for i, arg := range args {
		nodes[i] = c.compile(arg)
	}
	return func(r *run) (_ *Value, err error) {
		if err := r.spend(1 + len(nodes)/4); err != nil {
			return nil, err
		}
		values := make([]*Value, len(nodes))
		for i, eval := range nodes {
			if values[i], err = eval(r); err != nil {
				return nil, err
			}
		}
		return f(r, values)
	}
}

// callee gives a call's function and arguments. It takes a.f(b) as f(a, b), unless a.f is a name like lists.range.
func (c *compiler) callee(call ast.CallExpr) (string, []ast.Expr) {
	name, args := call.FunctionName(), call.Args()
	if !call.IsMemberFunction() {
		return name, args
	}
	prefix := call.Target().AsIdent()
	if slices.Contains(namespaces, prefix) && !slices.Contains(c.locals, prefix) && !slices.Contains(c.names, prefix) {
		return prefix + "." + name, args
	}
	return name, append([]ast.Expr{call.Target()}, args...)
}

var namespaces = []string{"cel", "ip", "lists", "math", "optional", "strings"}

// specialForms are the functions that are not simply given the values of their arguments.
var specialForms = []string{
	"has", "hasValue", "orValue", "or", "value", "optMap", "optFlatMap", "default", "uuid", "cel.bind",
	"all", "exists", "exists_one", "existsOne", "filter", "map", "sortBy", "transformList", "transformMap",
}

func (c *compiler) call(call ast.CallExpr) node {
	name, args := c.callee(call)
	defer c.trackDivision(name, args)()
	switch name {
	case operators.LogicalAnd, operators.LogicalOr:
		c.refuseOptionals(args...)
		return logical(name == operators.LogicalOr, c.compile(args[0]), c.compile(args[1]))
	case operators.Conditional:
		c.refuseOptionals(args[0])
		return conditional(c.compile(args[0]), c.compile(args[1]), c.compile(args[2]))
	case "has", "hasValue", "orValue", "or", "value":
		return c.presence(name, args)
	case "optMap", "optFlatMap":
		return c.optMap(name, args)
	case "default":
		return c.orDefault(args, false)
	case "uuid":
		return c.uuid(args)
	case "cel.bind":
		return c.bind(args)
	case "all", "exists", "exists_one", "existsOne", "map", "filter", "sortBy", "transformList", "transformMap":
		return c.macro(name, args)
	}
	if !takesOptionals(name) {
		c.refuseOptionals(args...)
	}
	if operator := operatorFor(name); operator != nil {
		return c.apply(args, operator)
	}
	return c.function(name, args)
}

func (c *compiler) wrongCount(name, usage string) node {
	return c.fail("write it like "+usage, "%s has the wrong number of arguments", name)
}
