package expr

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/text/suggest"
)

var variables = []string{"input", "saga", "steps", "errors", "item", "index", "output", "cause", "event"}

// addedVariables came with the second edition.
var addedVariables = []string{"now", "previous"}

// typeNames let CEL's type(x) == string be written. Its int and double are left out, since one kind here is both.
var typeNames = map[string]kind{
	"bool": kindBool, "string": kindString, "list": kindList, "map": kindMap, "null_type": kindNull, "optional_type": kindOptional,
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)

// FreeName reports whether a name can be given to a further variable.
func FreeName(name string) bool {
	tree, _, fault := parse(name)
	return identifier.MatchString(name) && fault == nil && tree.Kind() == ast.IdentKind && !slices.Contains(slices.Concat(variables, addedVariables), name)
}

// selection takes apart a.b, a[b] and their optional forms.
func selection(e ast.Expr) (operand, key ast.Expr, ok bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), ast.NewExprFactory().NewLiteral(0, types.String(e.AsSelect().FieldName())), true
	}
	if e.Kind() == ast.CallKind && (e.AsCall().FunctionName() == operators.Index || isOptional(e)) {
		return e.AsCall().Args()[0], e.AsCall().Args()[1], true
	}
	return nil, nil, false
}

func isOptional(e ast.Expr) bool {
	name := e.AsCall().FunctionName()
	return name == operators.OptSelect || name == operators.OptIndex
}

func stringLiteral(e ast.Expr) (string, bool) {
	s, ok := e.AsLiteral().(types.String)
	return string(s), ok
}

// describe names a path for an error.
func describe(e ast.Expr) string {
	operand, key, ok := selection(e)
	if !ok {
		if e.Kind() == ast.IdentKind {
			return e.AsIdent()
		}
		return "(…)"
	}
	if field, ok := stringLiteral(key); ok {
		return describe(operand) + "." + field
	}
	if index, ok := key.AsLiteral().(types.Int); ok {
		return fmt.Sprintf("%s[%d]", describe(operand), index)
	}
	return describe(operand) + "[…]"
}

// path compiles a variable and the selections from it. If lenient, whatever is absent gives nil, not an error.
func (c *compiler) path(e ast.Expr, lenient bool) node {
	if e.Kind() == ast.IdentKind {
		return c.variable(Ref{Variable: e.AsIdent(), Tested: lenient})
	}
	operand, key, ok := selection(e)
	if !ok {
		return c.compile(e)
	}
	var from node
	if name := operand.AsIdent(); operand.Kind() == ast.IdentKind && !slices.Contains(c.locals, name) {
		member, _ := stringLiteral(key)
		from = c.variable(Ref{Variable: name, Member: member, Tested: lenient})
		if name == "saga" && member == "started" { // apart from the map, so that ${saga} keeps its value
			c.edition = edition.Second
			return func(r *run) (*Value, error) { return r.required("saga.started") }
		}
		if name == "steps" || name == "errors" {
			return groupMember(name, c.compile(key), lenient)
		}
	} else {
		first := len(c.refs)
		from = c.path(operand, lenient)
		if root, _, ok := selection(operand); ok && first < len(c.refs) && c.refs[first].Variable == root.AsIdent() {
			c.refs[first].Field, _ = stringLiteral(key)
		}
	}
	keyOf := c.compile(key)
	return func(r *run) (*Value, error) {
		v, err := from(r)
		if v == nil || err != nil {
			return nil, err
		}
		k, err := keyOf(r)
		if err != nil {
			return nil, err
		}
		if v.kind == kindOptional {
			return r.indexOptional(v, k, lenient)
		}
		found, err := r.index(v, k)
		if found != nil || lenient || err != nil {
			return found, err
		}
		return nil, absence(describe(operand), v, k)
	}
}

// index gives nil if v has nothing under the key.
func (r *run) index(v, key *Value) (*Value, error) {
	switch {
	case v.kind == kindMap && key.kind == kindString:
		name := key.text()
		if v.object().folded {
			name = strings.ToLower(name)
		}
		return v.object().fields[name], r.spendBytes(len(name))
	case v.kind == kindMap && v.object().typed:
		if name, ok := keyText(key); ok {
			return v.object().fields[name], r.spend(numberCost)
		}
	case v.kind == kindList && key.kind == kindNumber:
		i, err := r.integer(key)
		if err != nil || i < 0 || i >= len(v.list()) {
			return nil, err
		}
		return v.list()[i], nil
	}
	return nil, nil
}

func absence(what string, v, key *Value) error {
	switch {
	case v.kind == kindMap && key.kind == kindString:
		return fmt.Errorf("%s has no field %.64q", what, key.text())
	case v.kind == kindMap && v.object().typed:
		return fmt.Errorf("%s has no such key", what)
	case v.kind == kindList && key.kind == kindNumber:
		return fmt.Errorf("the index is outside %s, which has %d items", what, len(v.list()))
	case v.kind == kindNull && key.kind == kindString:
		return fmt.Errorf("%s is null, so it has no field %.64q", what, key.text())
	case key.kind == kindString:
		return fmt.Errorf("%s is a %s, so it has no field %.64q", what, v.kind, key.text())
	}
	return fmt.Errorf("%s is a %s, which a %s cannot index", what, v.kind, key.kind)
}

func (c *compiler) variable(ref Ref) node {
	name := ref.Variable
	for i, local := range slices.Backward(c.locals) {
		if local == name {
			return func(r *run) (*Value, error) { return r.locals[i], r.spend(1) }
		}
	}
	if k, isType := typeNames[name]; isType && !slices.Contains(c.names, name) {
		c.edition = edition.Second
		return constant(stringValue(k.String()))
	}
	if outer, rooted := strings.CutPrefix(name, "."); rooted { // as in CEL, .input is not a macro's variable
		name, ref.Variable, c.edition = outer, outer, edition.Second
	}
	if slices.Contains(addedVariables, name) || slices.Contains(c.names, name) {
		c.edition = edition.Second
	} else if !slices.Contains(variables, name) {
		return c.fail(suggest.Hint(name, slices.Concat(variables, addedVariables, c.names, c.locals), "put text in quotes; the variables are"),
			"there is no variable %.64q", name)
	}
	c.refs = append(c.refs, ref)
	if name == "steps" || name == "errors" {
		return func(r *run) (*Value, error) { return r.group(name) }
	}
	return func(r *run) (*Value, error) {
		if !ref.Tested {
			return r.required(name)
		}
		v, err := r.lookup("", name)
		return v, cmp.Or(err, r.spend(1))
	}
}

// required gives a variable that must be there.
func (r *run) required(name string) (*Value, error) {
	v, err := r.lookup("", name)
	if v == nil && err == nil {
		return nil, fmt.Errorf("%s is not available here", name)
	}
	return v, cmp.Or(err, r.spend(1))
}

func groupMember(group string, nameOf node, lenient bool) node {
	return func(r *run) (*Value, error) {
		name, err := nameOf(r)
		if err != nil {
			return nil, err
		}
		if name.kind != kindString {
			return nil, fmt.Errorf("%s is indexed by a step's name, not by a %s", group, name.kind)
		}
		if err := r.spendBytes(len(name.text())); err != nil {
			return nil, err
		}
		v, err := r.lookup(group, name.text())
		switch {
		case v != nil || lenient || err != nil:
			return v, err
		case group == "errors":
			return nil, fmt.Errorf("errors.%.64s is missing: that step has no handled error", name.text())
		}
		return nil, fmt.Errorf("steps.%.64s is missing: that step was skipped, failed or has not run", name.text())
	}
}
