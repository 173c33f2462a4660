package expr

import (
	"cmp"
	"fmt"

	"cel.dev/cel-go/common/ast"
)

// macro compiles list.all(x, …), exists, exists_one, filter and map. Over a map they visit its keys, sorted.
func (c *compiler) macro(name string, args []ast.Expr) node {
	fits := len(args) == 3 || len(args) == 4 && name == "map"
	if !fits || args[1].Kind() != ast.IdentKind {
		return c.fail(fmt.Sprintf("write it like input.items.%s(x, x.field)", name), "%s needs a variable and an expression", name)
	}
	over := c.compile(args[0])
	slot := len(c.locals)
	c.locals = append(c.locals, args[1].AsIdent())
	var l loop
	if name == "map" {
		l.transform = c.compile(args[len(args)-1])
	}
	if name != "map" || len(args) == 4 {
		l.test = c.compile(args[2])
	}
	c.locals = c.locals[:slot]

	return func(r *run) (*Value, error) {
		items, err := r.elements(over(r))
		if err != nil {
			return nil, err
		}
		r.locals = append(r.locals, nil)
		defer func() { r.locals = r.locals[:slot] }()
		if name == "all" || name == "exists" {
			return l.search(r, items, name == "exists")
		}
		kept, err := l.collect(r, items)
		if name == "exists_one" {
			return boolValue(len(kept) == 1), err
		}
		return listValue(kept), err
	}
}

func (r *run) elements(v *Value, err error) ([]*Value, error) {
	switch {
	case err != nil:
		return nil, err
	case v.kind == kindList:
		return v.list(), nil
	case v.kind != kindMap:
		return nil, fmt.Errorf("a list or a map is needed, not a %s", v.kind)
	}
	keys := make([]*Value, len(v.object().fields))
	for i, key := range v.object().keys() {
		keys[i] = stringValue(key)
	}
	return keys, r.spend(2 * len(keys))
}

// loop is a macro's body. Its variable is the run's last local.
type loop struct{ test, transform node }

// search looks for an item whose test gives decisive. Finding one outweighs an error in another.
func (l loop) search(r *run, items []*Value, decisive bool) (*Value, error) {
	var failure error
	for _, item := range items {
		r.locals[len(r.locals)-1] = item
		b, err := truth(l.test(r))
		if err == nil && b == decisive {
			return boolValue(decisive), nil
		}
		if err != nil {
			if err := r.spend(failureCost); err != nil {
				return nil, err
			}
			failure = cmp.Or(failure, err)
		}
	}
	return boolValue(!decisive), failure
}

func (l loop) collect(r *run, items []*Value) (kept []*Value, err error) {
	for _, item := range items {
		r.locals[len(r.locals)-1] = item
		if l.test != nil {
			keep, err := truth(l.test(r))
			if err != nil {
				return nil, err
			}
			if !keep {
				continue
			}
		}
		if l.transform != nil {
			if item, err = l.transform(r); err != nil {
				return nil, err
			}
		}
		kept = append(kept, item)
	}
	return kept, r.spend(2)
}
