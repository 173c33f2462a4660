package expr

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

type kind uint8

const (
	kindUnchecked kind = iota
	kindInvalid
	kindNull
	kindBool
	kindNumber
	kindString
	kindList
	kindMap
	kindTimestamp
	kindDuration
	kindOptional
)

func (k kind) String() string {
	return [...]string{"unchecked", "invalid", "null", "bool", "number", "string", "list", "map", "timestamp", "duration", "optional"}[k]
}

// Value is a JSON value that is parsed only as far as it is read, and only once. One goroutine may use it at a time.
type Value struct {
	kind kind
	// raw is the value as it was written. A computed value has none.
	raw []byte
	// data is the parsed form: a bool, number, string, []*Value, *object, time.Time, time.Duration or, in an
	// optional, a *Value that may be nil.
	// Constants, which goroutines share, have it from the start.
	data any
}

type object struct {
	fields map[string]*Value
	sorted []string
	// typed says that a key is a number or a bool. folded says that keys are in lower case, and found in any.
	typed, folded bool
}

var (
	null       = &Value{kind: kindNull, raw: []byte("null")}
	trueValue  = &Value{kind: kindBool, raw: []byte("true"), data: true}
	falseValue = &Value{kind: kindBool, raw: []byte("false"), data: false}
)

// NewValue wraps raw, which must not change afterwards. Empty means null.
func NewValue(raw json.RawMessage) *Value {
	if raw = bytes.Trim(raw, space); len(raw) == 0 {
		return &Value{kind: kindNull, raw: []byte("null")}
	}
	return &Value{raw: raw}
}

// TimeValue returns a timestamp.
func TimeValue(t time.Time) *Value { return &Value{kind: kindTimestamp, data: t} }

// TextValue returns a string. Bytes that are not UTF-8 are replaced.
func TextValue(s string) *Value { return stringValue(strings.ToValidUTF8(s, "\uFFFD")) }

// HeaderValue returns a map of strings in which a key is found however it is capitalized.
func HeaderValue(header map[string]string) *Value {
	fields := make(map[string]*Value, len(header))
	for name, text := range header {
		fields[strings.ToLower(name)] = TextValue(text)
	}
	return &Value{kind: kindMap, data: &object{fields: fields, folded: true}}
}

// Raw returns the value as it was written.
func (v *Value) Raw() json.RawMessage { return v.raw }

// Items returns a list's elements as they were written. It reports false for any other value.
func (v *Value) Items() ([]json.RawMessage, bool) {
	if !v.valid() || v.kind != kindList {
		return nil, false
	}
	items := make([]json.RawMessage, len(v.list()))
	for i, item := range v.list() {
		items[i] = item.raw
	}
	return items, true
}

// valid checks a value from outside once, so that everything that splits it can trust it.
func (v *Value) valid() bool {
	if v.kind == kindUnchecked {
		v.kind = kindInvalid
		if json.Valid(v.raw) {
			v.kind = kindOf(v.raw)
		}
	}
	return v.kind != kindInvalid
}

func kindOf(raw []byte) kind {
	switch raw[0] {
	case 'n':
		return kindNull
	case 't', 'f':
		return kindBool
	case '"':
		return kindString
	case '[':
		return kindList
	case '{':
		return kindMap
	}
	return kindNumber
}

func written(raw []byte) *Value { return &Value{kind: kindOf(raw), raw: raw} }

func boolValue(b bool) *Value {
	if b {
		return trueValue
	}
	return falseValue
}

func stringValue(s string) *Value     { return &Value{kind: kindString, data: s} }
func listValue(items []*Value) *Value { return &Value{kind: kindList, data: items} }

func mapValue(fields map[string]*Value) *Value {
	o := &object{fields: fields}
	for key := range fields {
		o.typed = o.typed || strings.HasPrefix(key, typedKey)
	}
	return &Value{kind: kindMap, data: o}
}

// typedKey begins a map's key that is a whole number or a bool, as in a table to look things up in. No text begins so,
// since it is not UTF-8.
const typedKey = "\xff"

func keyText(v *Value) (key string, ok bool) {
	switch v.kind {
	case kindString:
		return v.text(), true
	case kindBool:
		return typedKey + string(v.raw), true
	case kindNumber:
		var free run
		if n, err := free.number(v); err == nil && n.rat.IsInt() && n.rat.Num().IsInt64() {
			return typedKey + n.rat.Num().String(), true
		}
	}
	return "", false
}

func keyValue(key string) *Value {
	if raw, typed := strings.CutPrefix(key, typedKey); typed {
		return written([]byte(raw))
	}
	return stringValue(key)
}

func (v *Value) isTrue() bool            { return v.raw[0] == 't' }
func (v *Value) time() time.Time         { return v.data.(time.Time) }
func (v *Value) duration() time.Duration { return v.data.(time.Duration) }

func (v *Value) text() string {
	if v.data == nil {
		v.data = unquote(v.raw)
	}
	return v.data.(string)
}

func (v *Value) list() []*Value {
	if v.data == nil {
		var items []*Value
		for raw := range parts(v.raw) {
			items = append(items, written(raw))
		}
		v.data = items
	}
	return v.data.([]*Value)
}

func (v *Value) object() *object {
	if v.data == nil {
		fields := map[string]*Value{}
		var key []byte
		for raw := range parts(v.raw) {
			if key == nil {
				key = raw
				continue
			}
			fields[unquote(key)], key = written(raw), nil
		}
		v.data = &object{fields: fields}
	}
	return v.data.(*object)
}

// keys are sorted, so that a replay meets them in the same order.
func (o *object) keys() []string {
	if o.sorted == nil {
		o.sorted = slices.Sorted(maps.Keys(o.fields))
	}
	return o.sorted
}
