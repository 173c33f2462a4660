package sagajet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Integer is a type that [Div] takes.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint16 | ~uint32 | ~uint64
}

// Number is a type that arithmetic takes. Whatever the type, a saga computes exactly, in decimals.
type Number interface {
	Integer | ~float32 | ~float64 | json.Number
}

// Add stands for a + b.
func Add[N Number](a, b Value[N]) Value[N] { return Expr[N]("$1 + $2", a, b) }

// Sub stands for a - b.
func Sub[N Number](a, b Value[N]) Value[N] { return Expr[N]("$1 - $2", a, b) }

// Mul stands for a * b.
func Mul[N Number](a, b Value[N]) Value[N] { return Expr[N]("$1 * $2", a, b) }

// Div stands for a / b, with the remainder dropped.
func Div[N Integer](a, b Value[N]) Value[N] { return Expr[N]("div($1, $2)", a, b) }

// Round stands for x, rounded to so many decimal places.
func Round[N Number](x Value[N], places int) Value[N] {
	return Expr[N]("round($1, $2)", x, Const(places))
}

// Floor stands for the greatest whole number that is not above x.
func Floor[N Number](x Value[N]) Value[int64] { return Expr[int64]("floor($1)", x) }

// Ceil stands for the least whole number that is not below x.
func Ceil[N Number](x Value[N]) Value[int64] { return Expr[int64]("ceil($1)", x) }

// Sum stands for the sum of a list.
func Sum[N Number](list Value[[]N]) Value[N] {
	return Expr[N]("sum($1)", orEmpty(Value[[]N]{list.allItemsRead()}))
}

// Len stands for the number of items in a list.
func Len[T any](list Value[[]T]) Value[int] { return Expr[int]("size($1)", orEmpty(list)) }

// Map stands for the list of what a function makes of each item. It adds no step.
func Map[Item, Out any](list Value[[]Item], each func(Value[Item]) Value[Out]) Value[[]Out] {
	tested := false
	mapped := overItems(list, "map", func(item Value[Item]) term {
		result := each(item).term
		tested = strings.Contains(result.source, item.source+" != null")
		return result
	})
	if !tested {
		mapped.warnings = append(mapped.warnings, list.allItemsRead().warnings...)
	}
	return Value[[]Out]{mapped}
}

// Filter stands for the items that pass a test.
//
//	booked := sagajet.Filter(rooms, sagajet.Value[Room].Present)
func Filter[Item any](list Value[[]Item], test func(Value[Item]) Value[bool]) Value[[]Item] {
	return Value[[]Item]{overItems(list, "filter", func(item Value[Item]) term { return test(item).term })}
}

func overItems[Item any](list Value[[]Item], macro string, each func(Value[Item]) term) term {
	item := &variable{text: itemText}
	body := each(Value[Item]{item.term()})
	// Those inside the body have lower numbers, so they do not hide this one.
	name, items := "x"+strconv.Itoa(body.depth+1), orEmpty(list)
	t := derive(fmt.Sprintf("%s.%s(%s, %s)", items.source, macro, name, strings.ReplaceAll(body.expression(), item.marker(), name)), items.term, body)
	t.reads = slices.DeleteFunc(t.reads, func(v *variable) bool { return v == item })
	t.neverNull, t.depth = true, max(t.depth, body.depth+1)
	return t
}

// orEmpty is needed because encoding/json writes a nil slice as null.
func orEmpty[T any](list Value[[]T]) Value[[]T] {
	if list.neverNull {
		return list
	}
	return Expr[[]T]("$1 == null ? [] : $1", list)
}

// List stands for a list of the values.
func List[T any](items ...Value[T]) Value[[]T] {
	inner := joined("", ", ", items)
	list := derive("["+inner.source+"]", inner)
	list.neverNull = true
	return Value[[]T]{list}
}

// Text stands for its parts, one after another. Each is text, a number or a bool.
func Text(parts ...Operand) Value[string] {
	texts := make([]Value[string], len(parts))
	for i, part := range parts {
		if text, isText := part.(Value[string]); isText {
			texts[i] = text
		} else {
			texts[i] = Expr[string]("string($1)", termOf(part))
		}
	}
	return Expr[string]("$1", joined(`""`, " + ", texts))
}

// joined writes values with a separator between them. With no values, it is the text empty.
func joined[T any](empty, separator string, values []Value[T]) term {
	if len(values) == 0 {
		return term{source: empty}
	}
	sources, terms := make([]string, len(values)), make([]term, len(values))
	for i, v := range values {
		sources[i], terms[i] = v.expression(), v.term
	}
	return derive(strings.Join(sources, separator), terms...)
}

// Not negates a condition.
func Not(condition Value[bool]) Value[bool] { return Expr[bool]("!$1", condition) }

// All tests whether every condition holds.
func All(conditions ...Value[bool]) Value[bool] {
	return Expr[bool]("$1", joined("true", " && ", conditions))
}

// Any tests whether one of the conditions holds.
func Any(conditions ...Value[bool]) Value[bool] {
	return Expr[bool]("$1", joined("false", " || ", conditions))
}

// If stands for one of two values. The other is not read, so it may be missing.
func If[T any](condition Value[bool], then, otherwise Value[T]) Value[T] {
	chosen := Expr[T]("$1 ? $2 : $3", condition, then, otherwise)
	chosen.gapsFrom = cmp.Or(then.gapsFrom, otherwise.gapsFrom)
	return chosen
}

// Equal tests whether two values are the same.
func Equal[T any](a, b Value[T]) Value[bool] { return compare(a, "==", b) }

// Less tests whether a comes before b. They are numbers, text or times.
func Less[T any](a, b Value[T]) Value[bool] { return compare(a, "<", b) }

func compare[T any](a Value[T], operator string, b Value[T]) Value[bool] {
	if reflect.TypeFor[T]() == reflect.TypeFor[time.Time]() {
		return Expr[bool]("timestamp($1) "+operator+" timestamp($2)", a, b)
	}
	return Expr[bool]("$1 "+operator+" $2", a, b)
}

// Now stands for the time at which the step that reads it begins.
func Now() Value[time.Time] { return Value[time.Time]{term{source: "string(now)", fromClock: true}} }

// Started stands for the time at which the saga began.
func Started() Value[time.Time] {
	return Value[time.Time]{term{source: "string(saga.started)", fromClock: true}}
}

// Later stands for the time that is a duration after another, or before it if the duration is negative.
func Later(t Value[time.Time], by Value[time.Duration]) Value[time.Time] {
	length := Expr[any](`duration(string(abs($1)) + "ns")`, by)
	later := Expr[time.Time]("string($2 < 0 ? timestamp($1) - $3 : timestamp($1) + $3)", t, by, length)
	later.fromClock = true
	return later
}

// UUID stands for an id that is always the same for one place in one step of one saga. To use one in several steps, [Let] it.
func UUID() Value[string] { return Value[string]{term{source: "uuid()"}} }
