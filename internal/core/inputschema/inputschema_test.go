package inputschema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestAnInputThatDoesNotFitIsNamedByItsPath(t *testing.T) {
	schema, err := Compile(json.RawMessage(`{"type": "object", "required": ["customer", "items"], "$defs": {"cents": {"type": "integer", "minimum": 1}},
		"properties": {"items": {"type": "array", "items": {"properties": {"cents": {"$ref": "#/$defs/cents"}}}}, "id": {"maximum": 9007199254740992}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for input, want := range map[string]string{
		`{"customer": 1, "items": [{"cents": 5}]}`: "<nil>",
		`{"items": []}`: "input.customer is missing",
		``:              "input: got null, want object",
		`{"customer": 1, "items": [{}, {"cents": "5"}]}`:                           "input.items[1].cents: got string, want integer",
		`{"customer": 1, "items": [], "id": 9007199254740993}`:                     "input.id: maximum",
		`{"customer": 1, "items": [{"cents": 1e999999999}]}`:                       "input.items[0].cents: the number's exponent",
		`{"customer": 1, "items": [` + strings.Repeat(`{"cents": 0},`, 9) + `{}]}`: "and 4 more",
	} {
		if got := fmt.Sprint(schema.Check(json.RawMessage(input))); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", input, got)
		}
	}
}

func TestASchemaNeverLeavesItsDefinition(t *testing.T) {
	for _, schema := range []string{
		`{"$ref": "other.json"}`, `{"items": {"$ref": "file:///nothing.json"}}`, `{"$dynamicRef": "urn:x"}`, `{"$schema": "file:///nothing.json"}`,
		`{"$ref": "#/$defs/missing"}`, `{"type": "text"}`, `{"minimum": 1e99999}`,
	} {
		if _, err := Compile(json.RawMessage(schema)); err == nil {
			t.Errorf("%s is taken", schema)
		}
	}
}
