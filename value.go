package sagajet

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Value stands for a T that a running saga will have: its input, a step's output, or something made from them.
// Its zero value stands for null.
type Value[T any] struct{ term }

// Operand is a [Value] of any type.
type Operand interface{ operand() term }

// Const returns a value that is fixed when the saga is defined. It is written as encoding/json does, in up to 8 KiB.
func Const[T any](value T) Value[T] {
	raw, err := jsonx.Marshal(value)
	return Value[T]{term{source: string(raw), err: err}}
}

// SagaID stands for the id of the running saga.
func SagaID() Value[string] { return Value[string]{term{source: "saga.id"}} }

var placeholder = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\$\d+`)

// Expr returns the value of an expression, in which $1, $2, … stand for the operands. That it gives a T is not checked
// until the saga runs.
//
//	total := sagajet.Expr[json.Number]("$1 * $2", price, count)
func Expr[T any](expression string, operands ...Operand) Value[T] {
	var used []term
	source := placeholder.ReplaceAllStringFunc(expression, func(token string) string {
		if token[0] != '$' {
			return token
		}
		n, _ := strconv.Atoi(token[1:])
		if n < 1 || n > len(operands) || operands[n-1] == nil {
			used = append(used, term{err: fmt.Errorf("the expression %q has %s, and %d operands", expression, token, len(operands))})
			return "null"
		}
		used = append(used, operands[n-1].operand())
		return used[len(used)-1].expression()
	})
	return Value[T]{derive("("+source+")", used...)}
}

// Equals tests whether v is x.
func (v Value[T]) Equals(x T) Value[bool] { return v.compare("==", x) }

// Above tests whether v, a number or text, is greater than x.
func (v Value[T]) Above(x T) Value[bool] { return v.compare(">", x) }

// Below tests whether v, a number or text, is less than x.
func (v Value[T]) Below(x T) Value[bool] { return v.compare("<", x) }

// compare takes a time from a field for text, as it must for a saga that does so to keep its version.
func (v Value[T]) compare(operator string, x T) Value[bool] {
	if v.fromClock {
		return compare(v, operator, Const(x))
	}
	return Expr[bool]("$1 "+operator+" $2", v, Const(x))
}

// Present tests whether v is there. A step that was skipped or failed has no output, and leaves a gap in the list
// that [ForEach] gives. A field is there if its struct's JSON has it, even as null. Any other value is there unless it
// is null.
func (v Value[T]) Present() Value[bool] {
	sought := v.lookedFor("Present is false")
	if sought.selects() {
		return Expr[bool]("has($1)", sought)
	}
	return Expr[bool]("$1 != null", sought)
}

// Or gives v if it is [Value.Present], and otherwise the fallback.
func (v Value[T]) Or(fallback Value[T]) Value[T] {
	var zero T
	if fallback.source == Const(zero).source {
		v.zeroOmitted = "" // a zero that is replaced by a zero is no trap
	}
	sought := v.lookedFor("Or gives its fallback")
	if sought.selects() {
		return Expr[T]("$1.orValue($2)", sought, fallback)
	}
	return Expr[T]("$1 != null ? $1 : $2", sought, fallback)
}

// lookedFor returns the term to test for. Consequence is what the test makes of a zero that was left out.
func (t term) lookedFor(consequence string) term {
	sought := derive(cmp.Or(t.sought, t.source), t)
	if t.zeroOmitted == "" {
		return sought
	}
	return sought.warned("JSON leaves out "+t.zeroOmitted+" when it is false, 0 or empty, so "+consequence+" for that too",
		"make the field a pointer, or compare it with Equals")
}

// Failure stands for the error that [OnError] or [Try] handled, for the step or group whose output v is. Test it with
// [Value.Present].
func (v Value[T]) Failure() Value[events.Error] {
	if v.handler == "" {
		return Value[events.Error]{term{err: cmp.Or(v.err, fmt.Errorf("only a step's output has a Failure, and %s is none", v.plain()))}}
	}
	failure := &variable{text: "errors." + v.handler, flow: v.reads[0].flow}
	return Value[events.Error]{failure.term()}
}
