package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sagajet/sagajet/internal/text/duration"
)

const space = " \t\r\n"

// parts yields the elements of a valid JSON list, or the keys and values of an object in turn.
func parts(raw []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start, depth := 1, 0
		for i := 1; i < len(raw); i++ {
			switch c := raw[i]; {
			case c == '"':
				for i++; raw[i] != '"'; i++ {
					if raw[i] == '\\' {
						i++
					}
				}
			case c == '[' || c == '{':
				depth++
			case depth > 0:
				if c == ']' || c == '}' {
					depth--
				}
			case c == ',' || c == ':' || i == len(raw)-1:
				part := bytes.Trim(raw[start:i], space)
				if len(part) > 0 && !yield(part[:len(part):len(part)]) {
					return
				}
				start = i + 1
			}
		}
	}
}

func unquote(raw []byte) string {
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	var s string
	_ = json.Unmarshal(raw, &s) // raw is part of a valid value
	return s
}

func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// appendJSON writes v, copying whatever was only passed on.
func (r *run) appendJSON(dst []byte, v *Value) ([]byte, error) {
	if len(dst)+len(v.raw) > maxResultBytes {
		return nil, errTooLarge
	}
	if err := r.spend(1); err != nil {
		return nil, err
	}
	if v.raw != nil {
		return append(dst, v.raw...), nil
	}
	switch v.kind {
	case kindList:
		return r.appendList(dst, v.list())
	case kindMap:
		return r.appendMap(dst, v.object())
	}
	text, err := r.asText(v)
	if v.kind == kindNumber {
		return append(dst, text...), err
	}
	return appendQuoted(dst, text), err
}

func (r *run) appendList(dst []byte, items []*Value) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = r.appendJSON(dst, item); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func (r *run) appendMap(dst []byte, o *object) (_ []byte, err error) {
	if o.typed {
		return nil, errors.New("in a result, a map's key must be a string; string(x) converts")
	}
	dst = append(dst, '{')
	for i, key := range o.keys() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = r.appendJSON(append(appendQuoted(dst, key), ':'), o.fields[key]); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

// asText gives a string as it is, and any other value as JSON would show it.
func (r *run) asText(v *Value) (string, error) {
	switch {
	case v.kind == kindString:
		return v.text(), nil
	case v.kind == kindOptional:
		return "", errors.New("an optional is not a value; " + optionalHint)
	case v.kind == kindTimestamp:
		return v.time().UTC().Format(time.RFC3339Nano), nil
	case v.kind == kindDuration:
		return duration.Format(v.duration()), nil
	case v.kind == kindNumber && v.raw == nil:
		n, err := r.number(v)
		if err != nil {
			return "", err
		}
		return n.format()
	}
	raw, err := r.appendJSON(nil, v)
	if err != nil {
		return "", err
	}
	// Compacted, so that the text does not depend on how a sender spaced its JSON.
	var compact bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return "", err
	}
	return strings.ToValidUTF8(compact.String(), "\uFFFD"), r.spendBytes(len(raw))
}
