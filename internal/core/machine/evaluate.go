package machine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

var null = json.RawMessage("null")

func orNull(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 {
		return null
	}
	return raw
}

// fits reports whether a value that is known to be JSON is within the limits.
func fits(raw json.RawMessage) bool {
	return len(raw) <= events.MaxPayloadBytes && utf8.Valid(raw) &&
		(len(raw) <= events.MaxPayloadDepth || jsonx.Depth(raw) <= events.MaxPayloadDepth)
}

func evalPayload(t *expr.Template, s *scope, field string) (json.RawMessage, error) {
	s.field = field
	raw, err := t.Eval(s)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	if !fits(raw) {
		return nil, events.CheckPayload("the value of "+field, raw)
	}
	return raw, nil
}

func evalAs[T any](t *expr.Template, s *scope, field, want string) (value T, err error) {
	s.field = field
	raw, err := t.Eval(s)
	if err != nil {
		return value, fmt.Errorf("%s: %w", field, err)
	}
	if bytes.Equal(raw, null) || json.Unmarshal(raw, &value) != nil {
		return value, fmt.Errorf("%s must give %s", field, want)
	}
	return value, nil
}
