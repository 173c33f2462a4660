package expr

import (
	"math/big"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// numberCost is charged for making a number, which takes more memory than other values.
const numberCost = 3

var mathFunctions = map[string]function{
	"div":   {"div(a, b)", 2, 2, div},
	"floor": {"floor(x)", 1, 1, toWhole(floorOf)},
	"ceil":  {"ceil(x)", 1, 1, toWhole(ceilOf)},
}

// floorOf relies on Div rounding down when the divisor is positive, as a denominator is.
func floorOf(x *big.Rat) *big.Int { return new(big.Int).Div(x.Num(), x.Denom()) }
func truncOf(x *big.Rat) *big.Int { return new(big.Int).Quo(x.Num(), x.Denom()) }

func ceilOf(x *big.Rat) *big.Int {
	n := floorOf(new(big.Rat).Neg(x))
	return n.Neg(n)
}

func (r *run) whole(n *big.Int) (*Value, error) {
	if err := r.spend(numberCost); err != nil {
		return nil, err
	}
	return numberValue(number{rat: new(big.Rat).SetInt(n)})
}

func toWhole(f func(*big.Rat) *big.Int) func(*run, []*Value) (*Value, error) {
	return func(r *run, args []*Value) (*Value, error) {
		n, err := r.number(args[0])
		if err != nil {
			return nil, err
		}
		return r.whole(f(n.rat))
	}
}

// div rounds towards zero, so that div(a, b) * b + a % b is a.
func div(r *run, args []*Value) (*Value, error) {
	quotient, err := r.arithmetic('/', args[0], args[1])
	if err != nil {
		return nil, err
	}
	return toWhole(truncOf)(r, []*Value{quotient})
}

// takeAnyQuotient are the calls whose result can be written even if an argument is a fraction such as 1/3.
var takeAnyQuotient = []string{
	"round", "floor", "ceil", "div", "format", "size", "timestamp", "sortBy",
	"math.round", "math.floor", "math.ceil", "math.trunc", "math.sign",
	operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals, operators.Equals, operators.NotEquals, operators.In,
}

// trackDivision keeps c.inexact up to date. It is called before a call's arguments are compiled, and its result after.
func (c *compiler) trackDivision(name string, args []ast.Expr) (done func()) {
	before := c.inexact
	return func() {
		if slices.Contains(takeAnyQuotient, name) {
			c.inexact = before
		} else if name == operators.Divide && !dividesExactly(args[1]) {
			c.inexact = true
		}
	}
}

// dividesExactly reports whether e is a number, such as 100 or 2.5, by which any decimal gives a decimal.
func dividesExactly(e ast.Expr) bool {
	divisor := new(big.Rat)
	if n, ok := e.AsLiteral().(types.Int); ok {
		divisor.SetInt64(int64(n))
	} else if call := e.AsCall(); call.FunctionName() == "decimal" && len(call.Args()) == 1 {
		text, _ := stringLiteral(call.Args()[0])
		if n, err := parseNumber(text); err == nil {
			divisor = n.rat
		}
	}
	if divisor.Sign() == 0 {
		return false
	}
	_, exact := divisor.Inv(divisor).FloatPrec()
	return exact
}
