package bridge

import (
	"encoding/json"
	"maps"
	"strings"
	"time"

	"github.com/sagajet/sagajet/internal/text/document"
)

// Schema returns the JSON Schema of a service file, for editors. [Lint] also checks what a schema cannot.
func Schema() []byte {
	schema := mapSchema(new(Config).keys())
	maps.Copy(schema, object{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "An HTTP service, for sagajet",
		"patternProperties": object{`^(x-|\$schema$)`: object{}},
		"anyOf":             []object{{"required": []string{"url", "actions"}}, {"required": []string{"webhook"}}},
	})
	text, _ := json.MarshalIndent(schema, "", "  ") // only maps, lists, text and numbers
	return append(text, '\n')
}

var textSchema = object{"type": "string", "minLength": 1}

func either(a, b object) object { return object{"anyOf": []object{a, b}} }

func mapSchema(keys []key) object {
	properties, required := object{}, []string{}
	for _, k := range keys {
		properties[k.name] = with(maps.Clone(k.schema), "description", any(k.doc))
		if k.required {
			required = append(required, k.name)
		}
	}
	return object{"type": "object", "additionalProperties": false, "properties": properties, "required": required}
}

// with sets an entry of a map that may be nil.
func with[M ~map[K]V, K comparable, V any](m M, key K, value V) M {
	if m == nil {
		m = M{}
	}
	m[key] = value
	return m
}

func (k key) require() key {
	k.required = true
	return k
}

func (k key) described(schema object) key {
	k.schema = schema
	return k
}

func readKeys(v document.Value, of string, keys []key) {
	var readers []document.Key
	for _, k := range keys {
		readers = append(readers, document.Key{Name: k.name, Read: k.read, TakesNull: k.isData})
	}
	v.Keys(of, readers...)
}

// eachField reads a map whose keys are the user's.
func eachField(v document.Value, of string, read func(name string, v document.Value)) {
	if v.Kind != document.Map {
		v.Refuse("write NAME: VALUE for each", "%s must be a map, not %s", of, v.Kind)
	}
	for _, f := range v.Fields {
		read(f.Key, v.Value(f.Value, "each value of "+of))
	}
}

func text(name, doc string, into *string) key {
	return key{name: name, doc: doc, schema: textSchema, read: func(v document.Value) { *into = v.Word() }}
}

func count(name, doc string, into *int) key {
	return key{name: name, doc: doc, schema: object{"type": "integer", "minimum": 1}, read: func(v document.Value) { *into = v.Count() }}
}

func length(name, doc string, into *time.Duration) key {
	return key{name: name, doc: doc, schema: textSchema, read: func(v document.Value) { *into = v.Duration() }}
}

// list takes a list, or one text with the items between separators.
func list(name, doc, separator string, into *[]string) key {
	return key{name: name, doc: doc, schema: either(textSchema, object{"type": "array", "items": textSchema}), read: func(v document.Value) {
		for _, item := range v.List() {
			for part := range strings.SplitSeq(item.Word(), separator) {
				*into = append(*into, strings.TrimSpace(part))
			}
		}
	}}
}

// texts is a map of names to text.
func texts(name, doc string, add func(name, value string)) key {
	schema := object{"type": "object", "additionalProperties": object{"type": []string{"string", "number", "boolean"}}}
	return key{name: name, doc: doc, schema: schema, read: func(v document.Value) {
		eachField(v, name, func(name string, v document.Value) { add(name, v.Word()) })
	}}
}

// data is a template. A null is kept apart from one that is left out.
func data(name, doc string, into *any) key {
	return key{name: name, doc: doc, schema: object{}, isData: true, read: func(v document.Value) {
		if *into = v.Plain(); *into == nil {
			*into = json.RawMessage("null")
		}
	}}
}

func section(name, doc string, keys []key) key {
	return key{name: name, doc: doc, schema: mapSchema(keys), read: func(v document.Value) { readKeys(v, name, keys) }}
}

// optional is a section that is held by a pointer.
func optional[T any](name, doc string, into **T, keys func(*T) []key) key {
	return key{name: name, doc: doc, schema: mapSchema(keys(new(T))), read: func(v document.Value) {
		*into = new(T)
		readKeys(v, name, keys(*into))
	}}
}
