package expr

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const (
	// maxDigits bounds what is computed with, on each side of the point. A number that is only passed on has no bound.
	maxDigits = 400
	maxBits   = 2 * maxDigits * 10 / 3
)

var (
	errRange   = fmt.Errorf("a number has more than %d digits, which is too many to compute with", maxDigits)
	errInexact = errors.New("a division has no exact decimal result; put it in round(x, places)")
	errByZero  = errors.New("division by zero")

	decimalSyntax = regexp.MustCompile(`^[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`)
)

// number is exact. It is a fraction, so that round(a / b * c, 2) rounds only once.
type number struct {
	rat *big.Rat
	// places is the least number of decimals to write, so that 19.90 * 2 is 39.80.
	places int
}

func intValue(i int) *Value {
	return &Value{kind: kindNumber, data: number{rat: big.NewRat(int64(i), 1)}}
}

func numberValue(n number) (*Value, error) {
	if n.rat.Num().BitLen() > maxBits || n.rat.Denom().BitLen() > maxBits {
		return nil, errRange
	}
	n.places = min(n.places, maxDigits)
	return &Value{kind: kindNumber, data: n}, nil
}

// parseNumber reads text of decimalSyntax. It looks at the exponent before it expands anything.
func parseNumber(text string) (number, error) {
	if len(text) > 2*maxDigits {
		return number{}, errRange
	}
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number{rat: new(big.Rat).SetInt64(i)}, nil
	}
	mantissa, power, scientific := strings.Cut(strings.ToLower(text), "e")
	exponent := 0
	if scientific {
		var err error
		if exponent, err = strconv.Atoi(power); err != nil || exponent > maxDigits || exponent < -maxDigits {
			return number{}, errRange
		}
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	rat, ok := new(big.Rat).SetString(text)
	if !ok || len(strings.TrimLeft(whole, "+-"))+exponent > maxDigits || len(fraction)-exponent > maxDigits {
		return number{}, errRange
	}
	return number{rat: rat, places: max(len(fraction)-exponent, 0)}, nil
}

// number gives v's value, and charges for one operation on it.
func (r *run) number(v *Value) (number, error) {
	if v.kind != kindNumber {
		return number{}, fmt.Errorf("a number is needed, not a %s", v.kind)
	}
	if v.data == nil {
		n, err := parseNumber(string(v.raw))
		if err != nil {
			return number{}, err
		}
		v.data = n
	}
	n := v.data.(number)
	return n, r.spend(1 + (n.rat.Num().BitLen()+n.rat.Denom().BitLen()+n.places)/16)
}

func (r *run) integer(v *Value) (int, error) {
	n, err := r.number(v)
	if err != nil {
		return 0, err
	}
	if !n.rat.IsInt() || n.rat.Num().BitLen() > 31 {
		return 0, errors.New("a small whole number is needed")
	}
	return int(n.rat.Num().Int64()), nil
}

func (n number) format() (string, error) {
	needed, exact := n.rat.FloatPrec()
	if !exact {
		return "", errInexact
	}
	return n.rat.FloatString(max(needed, n.places)), nil
}

// round rounds halves away from zero.
func (n number) round(places int) number {
	rat, _ := new(big.Rat).SetString(n.rat.FloatString(places))
	return number{rat: rat, places: places}
}

func (r *run) arithmetic(op byte, a, b *Value) (*Value, error) {
	x, err := r.number(a)
	if err != nil {
		return nil, err
	}
	y, err := r.number(b)
	if err != nil {
		return nil, err
	}
	if (op == '/' || op == '%') && y.rat.Sign() == 0 {
		return nil, errByZero
	}
	z := number{rat: new(big.Rat), places: max(x.places, y.places)}
	switch op {
	case '+':
		z.rat.Add(x.rat, y.rat)
	case '-':
		z.rat.Sub(x.rat, y.rat)
	case '*':
		z.rat.Mul(x.rat, y.rat)
		z.places = x.places + y.places
	case '/':
		z.rat.Quo(x.rat, y.rat)
		z.places = max(x.places-y.places, 0)
	case '%':
		z.rat.Quo(x.rat, y.rat)
		z.rat.SetInt(new(big.Int).Quo(z.rat.Num(), z.rat.Denom()))
		z.rat.Sub(x.rat, z.rat.Mul(z.rat, y.rat))
	}
	return numberValue(z)
}

// integerOr reads an argument that may be left out.
func (r *run) integerOr(args []*Value, absent int) (int, error) {
	if len(args) == 0 {
		return absent, nil
	}
	return r.integer(args[0])
}
