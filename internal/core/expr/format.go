package expr

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const defaultPrecision = 6

var formatClause = regexp.MustCompile(`^(?:\.(\d{1,2}))?([sdfebxXo])`)

// format is CEL's text.format(list).
func format(r *run, args []*Value) (*Value, error) {
	pattern, err := r.texts(args[:1])
	if err != nil {
		return nil, err
	}
	if args[1].kind != kindList {
		return nil, fmt.Errorf("a list of values is needed, not a %s", args[1].kind)
	}
	var out []byte
	for rest, values := pattern[0], args[1].list(); ; {
		before, after, found := strings.Cut(rest, "%")
		if out = append(out, before...); !found {
			return stringValue(string(out)), nil
		}
		if strings.HasPrefix(after, "%") {
			out, rest = append(out, '%'), after[1:]
			continue
		}
		clause := formatClause.FindStringSubmatch(after[:min(len(after), len(".99f"))])
		if clause == nil {
			return nil, errors.New("a % must begin one of %s, %d, %f, %.2f, %e, %b, %o, %x, %X or %%")
		}
		if len(values) == 0 {
			return nil, errors.New("there are more clauses than values")
		}
		precision := defaultPrecision
		if clause[1] != "" {
			precision, _ = strconv.Atoi(clause[1])
		}
		if out, err = r.appendClause(out, clause[2][0], precision, values[0]); err != nil {
			return nil, err
		}
		rest, values = after[len(clause[0]):], values[1:]
	}
}

var bases = map[byte]int{'b': 2, 'o': 8, 'x': 16, 'X': 16}

func (r *run) appendClause(out []byte, verb byte, precision int, v *Value) (_ []byte, err error) {
	var text string
	switch {
	case verb == 's' || verb == 'd' && v.kind == kindNumber:
		return r.appendShown(out, v)
	case verb == 'b' && v.kind == kindBool && v.isTrue():
		text = "1"
	case verb == 'b' && v.kind == kindBool:
		text = "0"
	case bases[verb] == 16 && v.kind == kindString:
		text = hex.EncodeToString([]byte(v.text()))
	default:
		if text, err = r.formatNumber(verb, precision, v); err != nil {
			return nil, err
		}
	}
	if verb == 'X' {
		text = strings.ToUpper(text)
	}
	return append(out, text...), r.spend(4 + len(text)/bytesPerUnit)
}

func (r *run) formatNumber(verb byte, precision int, v *Value) (string, error) {
	n, err := r.number(v)
	if err == nil {
		err = r.spend(20 + precision)
	}
	switch {
	case err != nil:
		return "", err
	case verb == 'f':
		return fixed(n.rat, precision), nil
	case verb == 'e':
		return scientific(n.rat, precision), nil
	case !n.rat.IsInt():
		return "", fmt.Errorf("%%%c needs a whole number", verb)
	}
	return n.rat.Num().Text(bases[verb]), nil
}

// timesTen multiplies by a power of ten.
func timesTen(x *big.Rat, exponent int) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(exponent, -exponent))), nil))
	if exponent < 0 {
		power.Inv(power)
	}
	return power.Mul(power, x)
}

// fixed rounds halves to the even digit, as CEL's format does.
func fixed(x *big.Rat, precision int) string {
	scaled := timesTen(x, precision)
	if towardsZero := truncOf(scaled); scaled.Denom().Cmp(big.NewInt(2)) == 0 && towardsZero.Bit(0) == 0 {
		if towardsZero.Sign() == 0 {
			return timesTen(x, -1).FloatString(precision) // zero, with its sign
		}
		x = timesTen(new(big.Rat).SetInt(towardsZero), -precision)
	}
	return x.FloatString(precision)
}

func scientific(x *big.Rat, precision int) string {
	if x.Sign() == 0 {
		return fixed(x, precision) + "e+00"
	}
	// This estimate is right, or too low by one or two.
	exponent := len(new(big.Int).Abs(x.Num()).String()) - len(x.Denom().String()) - 1
	for ; ; exponent++ {
		mantissa := fixed(timesTen(x, -exponent), precision)
		if whole, _, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), "."); len(whole) == 1 {
			return fmt.Sprintf("%se%+03d", mantissa, exponent)
		}
	}
}

// appendShown writes a value as %s does: no quotes, and a duration in seconds.
func (r *run) appendShown(out []byte, v *Value) (_ []byte, err error) {
	if err := r.spend(2); err != nil {
		return nil, err
	}
	var text string
	switch v.kind {
	case kindList:
		return r.appendEach(out, "[]", len(v.list()), func(i int) (string, *Value) { return "", v.list()[i] })
	case kindMap:
		shown := func(key string) string { return strings.TrimPrefix(key, typedKey) }
		keys := v.object().keys()
		if v.object().typed {
			keys = slices.SortedStableFunc(slices.Values(keys), func(a, b string) int { return strings.Compare(shown(a), shown(b)) })
		}
		return r.appendEach(out, "{}", len(keys), func(i int) (string, *Value) {
			return shown(keys[i]) + ": ", v.object().fields[keys[i]]
		})
	case kindDuration:
		text, err = number{rat: big.NewRat(int64(v.duration()), int64(time.Second))}.format()
		text += "s"
	default:
		text, err = r.asText(v)
	}
	if err != nil {
		return nil, err
	}
	return append(out, text...), r.spendBytes(len(text))
}

func (r *run) appendEach(out []byte, brackets string, count int, part func(i int) (label string, v *Value)) (_ []byte, err error) {
	out = append(out, brackets[0])
	for i := range count {
		if i > 0 {
			out = append(out, ", "...)
		}
		label, v := part(i)
		if err := r.spendBytes(len(label)); err != nil {
			return nil, err
		}
		if out, err = r.appendShown(append(out, label...), v); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}
