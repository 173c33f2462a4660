// Package expr evaluates the ${…} expressions of a definition.
//
// The syntax is CEL's, and cel-go parses it. Evaluation is done here, because cel-go computes with floats, visits a
// map's keys in no fixed order and keeps no value as it was written; a saga needs exact decimals and an exact replay.
package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Template is a JSON value whose strings may hold expressions. It is safe for concurrent use.
type Template struct {
	// whole is set if the template is exactly one expression. Otherwise pieces, in order, write its JSON.
	whole   *expression
	pieces  []piece
	refs    []Ref
	edition int
	names   []string
	uuids   int
	inexact bool
}

// piece is literal JSON, followed by one expression's value or by a string of interpolated text.
type piece struct {
	literal []byte
	value   *expression
	text    []*expression
}

type expression struct {
	source string
	eval   node
}

// Ref is a template's use of a variable.
type Ref struct {
	Variable string
	// Member is the field that is read, and Field the one inside that, as far as the expression names them.
	Member, Field string
	// Tested says that this use is in has(…), default(…) or an optional chain, where absence is no error.
	Tested bool
}

// Error is a fault in one expression, found when compiling or evaluating it.
type Error struct {
	Source string
	Err    error
	// Hint, if set, says what to try.
	Hint string
}

// Cause is the message without the hint.
func (e *Error) Cause() string {
	source := strings.Join(strings.Fields(e.Source), " ")
	if short := fmt.Sprintf("%.80s", source); short != source {
		source = short + "…"
	}
	return fmt.Sprintf("${%s}: %v", source, e.Err)
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Cause()
	}
	return e.Cause() + "; " + e.Hint
}

func (e *Error) Unwrap() error { return e.Err }

// Compile compiles any value that encoding/json can write. A string that is exactly one ${…} stands for that
// expression's value; in any other, expressions are interpolated as text. Keys are literal, and are written sorted.
// Names are further variables, which `as` has given.
func Compile(value any, names ...string) (*Template, error) {
	raw, err := jsonx.Marshal(value)
	if err != nil {
		return nil, err
	}
	if jsonx.Depth(raw) > events.MaxPayloadDepth {
		return nil, fmt.Errorf("%w: the value is nested more than %d deep", events.ErrLimit, events.MaxPayloadDepth)
	}
	t := &Template{pieces: make([]piece, 1), edition: edition.First, names: names}
	if err := t.add(written(raw)); err != nil {
		return nil, err
	}
	if first := t.pieces[0]; len(first.literal) == 0 {
		t.whole = first.value
	}
	return t, nil
}

func (t *Template) last() *piece { return &t.pieces[len(t.pieces)-1] }

func (t *Template) write(literal string) { t.last().literal = append(t.last().literal, literal...) }

func (t *Template) add(v *Value) error {
	switch v.kind {
	case kindString:
		return t.addString(v.text())
	case kindList:
		t.write("[")
		for i, item := range v.list() {
			if i > 0 {
				t.write(",")
			}
			if err := t.add(item); err != nil {
				return err
			}
		}
		t.write("]")
	case kindMap:
		t.write("{")
		for i, key := range v.object().keys() {
			if i > 0 {
				t.write(",")
			}
			t.write(string(appendQuoted(nil, key)) + ":")
			if err := t.add(v.object().fields[key]); err != nil {
				return err
			}
		}
		t.write("}")
	default:
		t.write(string(v.raw))
	}
	return nil
}

func (t *Template) addString(s string) error {
	segments, err := Split(s)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(segments, func(s Segment) bool { return s.Expression }) {
		t.write(string(appendQuoted(nil, strings.ReplaceAll(s, "$${", "${"))))
		return nil
	}
	text := make([]*expression, len(segments))
	refsBefore, ruleBound := len(t.refs), false
	for i, segment := range segments {
		if !segment.Expression {
			text[i] = &expression{source: segment.Text, eval: constant(stringValue(segment.Text))}
			continue
		}
		eval, c, err := compile(segment.Text, t)
		if err != nil {
			return err
		}
		text[i], t.refs, t.edition = &expression{source: segment.Text, eval: eval}, append(t.refs, c.refs...), max(t.edition, c.edition)
		t.inexact, ruleBound = t.inexact || c.inexact, ruleBound || c.ruleBound
	}
	if ruleBound && len(t.refs) == refsBefore && failsInFirstEdition(text) {
		t.edition = edition.Second
	}
	if len(text) == 1 {
		t.last().value = text[0]
	} else {
		t.last().text = text
	}
	t.pieces = append(t.pieces, piece{})
	return nil
}

// failsInFirstEdition evaluates a string that reads no variable. The first release refused a definition in which that
// failed, so no stored definition changes its format by this.
func failsInFirstEdition(text []*expression) bool {
	r := &run{scope: firstEdition{}}
	return slices.ContainsFunc(text, func(e *expression) bool {
		_, err := e.eval(r)
		return err != nil
	})
}

// MayBeInexact reports whether the result may hold an unrounded quotient such as 100 / 3, which fails.
func (t *Template) MayBeInexact() bool { return t.inexact }

// Reads reports whether the template uses a variable, such as "item" or "steps".
func (t *Template) Reads(variable string) bool {
	return slices.ContainsFunc(t.refs, func(r Ref) bool { return r.Variable == variable })
}

// Edition returns the lowest edition that has everything that the template uses.
func (t *Template) Edition() int { return t.edition }

// Refs lists the template's uses of variables.
func (t *Template) Refs() []Ref { return t.refs }

// IsExpression reports whether the template is exactly one ${…}.
func (t *Template) IsExpression() bool { return t.whole != nil }

// Eval gives the template's value, which may share memory with the scope's values and must not be changed.
// The error wraps [events.ErrLimit] if the result would be far past any payload's limit.
func (t *Template) Eval(scope Scope) (json.RawMessage, error) {
	r := run{scope: scope}
	value, err := t.eval(&r)
	if meter, ok := scope.(Meter); ok {
		meter.Spent(r.spent + len(value)/bytesPerUnit)
	}
	return value, err
}

// Meter is a Scope that is told what each evaluation cost, the size of its result included.
type Meter interface{ Spent(cost int) }

// EvalConstant evaluates a template that reads no variable, and says what that cost.
func (t *Template) EvalConstant() (value json.RawMessage, cost int, err error) {
	var r run
	value, err = t.eval(&r)
	return value, r.spent, err
}

func (t *Template) eval(r *run) (out json.RawMessage, err error) {
	if t.whole != nil {
		return t.whole.appendValue(nil, r)
	}
	out = make([]byte, 0, 128)
	for _, p := range t.pieces {
		out = append(out, p.literal...)
		if p.value != nil {
			out, err = p.value.appendValue(out, r)
		} else if p.text != nil {
			out, err = appendInterpolated(out, p.text, r)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (e *expression) appendValue(dst []byte, r *run) ([]byte, error) {
	v, err := e.eval(r)
	if err == nil {
		if dst == nil && v.raw != nil {
			return slices.Clip(v.raw), nil
		}
		dst, err = r.appendJSON(dst, v)
	}
	if err != nil {
		return nil, &Error{Source: e.source, Err: err}
	}
	return dst, nil
}

func appendInterpolated(dst []byte, parts []*expression, r *run) ([]byte, error) {
	var text strings.Builder
	for _, e := range parts {
		s, err := e.text(r)
		if err == nil && len(dst)+text.Len()+len(s) > maxResultBytes {
			err = errTooLarge
		}
		if err != nil {
			return nil, &Error{Source: e.source, Err: err}
		}
		text.WriteString(s)
	}
	return appendQuoted(dst, text.String()), nil
}

func (e *expression) text(r *run) (string, error) {
	v, err := e.eval(r)
	if err != nil {
		return "", err
	}
	if v.kind == kindNull { // or every event with no order would belong to the saga "order-null"
		return "", errors.New(`the value is null, which cannot be put in text; string(x) gives "null"`)
	}
	return r.asText(v)
}
