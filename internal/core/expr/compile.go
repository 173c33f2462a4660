package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"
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
	fault   *Error
}

func compile(source string, names []string) (node, *compiler, error) {
	tree, fault := parse(source)
	if fault == nil {
		c := &compiler{names: names}
		eval := c.compile(tree)
		if fault = c.fault; fault == nil {
			return eval, c, nil
		}
	}
	fault.Source = source
	return nil, nil, fault
}

func parse(source string) (ast.Expr, *Error) {
	source = strings.TrimSpace(source)
	if source == "" {
		return nil, &Error{Err: errors.New("the expression is empty"), Hint: "write one like ${input.amount}"}
	}
	if plainPath.MatchString(source) {
		factory, names := ast.NewExprFactory(), strings.Split(source, ".")
		tree := factory.NewIdent(0, names[0])
		for _, name := range names[1:] {
			tree = factory.NewSelect(0, tree, name)
		}
		return tree, nil
	}
	p, err := celParser()
	if err != nil {
		return nil, &Error{Err: err}
	}
	tree, faults := p.Parse(common.NewTextSource(prepare(source)))
	if list := faults.GetErrors(); len(list) > 0 {
		return nil, &Error{Err: fmt.Errorf("%.200s", list[0].Message), Hint: "expressions are CEL, with ==, &&, ||, ! and a ? b : c"}
	}
	return tree.Expr(), nil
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
		return c.path(e, false)
	}
	switch e.Kind() {
	case ast.LiteralKind:
		return c.literal(e)
	case ast.CallKind:
		return c.call(e.AsCall())
	case ast.ListKind:
		if len(e.AsList().OptionalIndices()) > 0 {
			return c.fail("use filter, or a ? b : c", "a list cannot have optional elements")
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
	for _, entry := range m.Entries() {
		if entry.AsMapEntry().IsOptional() {
			return c.fail("use a ? b : c", "a map cannot have optional entries")
		}
		args = append(args, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
	}
	return c.apply(args, func(r *run, args []*Value) (*Value, error) {
		fields := make(map[string]*Value, len(args)/2)
		for i := 0; i < len(args); i += 2 {
			if args[i].kind != kindString {
				return nil, fmt.Errorf("a map's key must be a string, not a %s", args[i].kind)
			}
			key := args[i].text()
			if err := r.spendBytes(len(key)); err != nil {
				return nil, err
			}
			if fields[key] != nil {
				return nil, fmt.Errorf("the map has the key %.64q twice", key)
			}
			fields[key] = args[i+1]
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

func (c *compiler) call(call ast.CallExpr) node {
	name, args := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	switch name {
	case operators.LogicalAnd, operators.LogicalOr:
		return logical(name == operators.LogicalOr, c.compile(args[0]), c.compile(args[1]))
	case operators.Conditional:
		return conditional(c.compile(args[0]), c.compile(args[1]), c.compile(args[2]))
	case "has", "hasValue", "orValue":
		return c.presence(name, args)
	case "all", "exists", "exists_one", "map", "filter":
		return c.macro(name, args)
	}
	if operator := operatorFor(name); operator != nil {
		return c.apply(args, operator)
	}
	return c.function(name, args)
}
