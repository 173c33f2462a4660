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

// term is an expression, with what limits where it can be used.
type term struct {
	source string
	// step names the step whose whole output this is.
	step string
	// sought is the field itself, if source gives a zero in place of a missing one.
	sought string
	// needs holds the flows that the expression means something in.
	needs []need
	err   error
}

// need is a saga's own flow or the body of a ForEach. Item says that the expression reads that ForEach's item or
// index, which one further inside would hide.
type need struct {
	flow *Flow
	item bool
}

func (t term) operand() term { return t }

func (t term) expression() string { return cmp.Or(t.source, "null") }

func (t term) template() string { return "${" + t.expression() + "}" }

// derive returns a term that is made from others.
func derive(source string, from ...term) term {
	t := term{source: source}
	for _, part := range from {
		t.needs, t.err = append(t.needs, part.needs...), cmp.Or(t.err, part.err)
	}
	return t
}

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
func (v Value[T]) Equals(x T) Value[bool] { return Expr[bool]("$1 == $2", v, Const(x)) }

// Above tests whether v, a number or text, is greater than x.
func (v Value[T]) Above(x T) Value[bool] { return Expr[bool]("$1 > $2", v, Const(x)) }

// Below tests whether v, a number or text, is less than x.
func (v Value[T]) Below(x T) Value[bool] { return Expr[bool]("$1 < $2", v, Const(x)) }

// Not negates a condition.
func Not(condition Value[bool]) Value[bool] { return Expr[bool]("!$1", condition) }

// Present tests whether v, a step's output or a field, exists. A step that was skipped or failed has no output.
func (v Value[T]) Present() Value[bool] { return Expr[bool]("has($1)", v.unguarded()) }

// Or gives v, a step's output or a field, if it is present, and otherwise the fallback.
func (v Value[T]) Or(fallback Value[T]) Value[T] {
	return Expr[T]("$1.orValue($2)", v.unguarded(), fallback)
}

func (t term) unguarded() term { return derive(cmp.Or(t.sought, t.source), t) }

// Failure stands for the error that [OnError] handled, for the step whose output v is. Test it with [Value.Present].
func (v Value[T]) Failure() Value[events.Error] {
	t := derive("errors."+v.step, v.term)
	if v.step == "" {
		t.err = cmp.Or(t.err, fmt.Errorf("only a step's output has a Failure, and %s is none", v.expression()))
	}
	return Value[events.Error]{t}
}
