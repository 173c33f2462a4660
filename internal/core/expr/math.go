package expr

import (
	"cmp"
	"errors"
	"math"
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

	// CEL's math extension.
	"math.greatest": {"math.greatest(a, b)", 1, math.MaxInt, extreme(1)},
	"math.least":    {"math.least(a, b)", 1, math.MaxInt, extreme(-1)},
	"math.abs":      {"math.abs(x)", 1, 1, abs},
	"math.floor":    {"math.floor(x)", 1, 1, toWhole(floorOf)},
	"math.ceil":     {"math.ceil(x)", 1, 1, toWhole(ceilOf)},
	"math.trunc":    {"math.trunc(x)", 1, 1, toWhole(truncOf)},
	"math.round":    {"math.round(x)", 1, 1, toWhole(func(x *big.Rat) *big.Int { return number{rat: x}.round(0).rat.Num() })},
	"math.sign":     {"math.sign(x)", 1, 1, toWhole(func(x *big.Rat) *big.Int { return big.NewInt(int64(x.Sign())) })},
	"math.isFinite": {"math.isFinite(x)", 1, 1, ofEveryNumber(true)},
	"math.isInf":    {"math.isInf(x)", 1, 1, ofEveryNumber(false)},
	"math.isNaN":    {"math.isNaN(x)", 1, 1, ofEveryNumber(false)},

	"math.bitAnd":        {"math.bitAnd(a, b)", 2, 2, onBits(func(a, b int64) (int64, bool) { return a & b, true })},
	"math.bitOr":         {"math.bitOr(a, b)", 2, 2, onBits(func(a, b int64) (int64, bool) { return a | b, true })},
	"math.bitXor":        {"math.bitXor(a, b)", 2, 2, onBits(func(a, b int64) (int64, bool) { return a ^ b, true })},
	"math.bitNot":        {"math.bitNot(a)", 1, 1, onBits(func(a, _ int64) (int64, bool) { return ^a, true })},
	"math.bitShiftLeft":  {"math.bitShiftLeft(a, places)", 2, 2, onBits(func(a, b int64) (int64, bool) { return a << uint64(b), b >= 0 })},
	"math.bitShiftRight": {"math.bitShiftRight(a, places)", 2, 2, onBits(func(a, b int64) (int64, bool) { return int64(uint64(a) >> uint64(b)), b >= 0 })},
}

// ofEveryNumber answers what is the same for all numbers here, since none is NaN or infinite.
func ofEveryNumber(answer bool) func(*run, []*Value) (*Value, error) {
	return func(r *run, args []*Value) (*Value, error) {
		_, err := r.number(args[0])
		return boolValue(answer), err
	}
}

func onBits(f func(a, b int64) (result int64, ok bool)) func(*run, []*Value) (*Value, error) {
	return func(r *run, args []*Value) (*Value, error) {
		var operands [2]int64
		for i, arg := range args {
			n, err := r.number(arg)
			if err != nil || !n.rat.IsInt() || !n.rat.Num().IsInt64() {
				return nil, cmp.Or(err, errors.New("a whole number of 64 bits is needed"))
			}
			operands[i] = n.rat.Num().Int64()
		}
		result, ok := f(operands[0], operands[1])
		if !ok {
			return nil, errors.New("the shift is negative")
		}
		return r.whole(big.NewInt(result))
	}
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
