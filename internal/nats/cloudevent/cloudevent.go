// Package cloudevent reads other services' CloudEvents from NATS messages, in structured or binary mode.
//
// Real producers bend the specification, and the SDK refuses a whole event for one flaw. Here only the four required
// attributes must be there; any other part is read as well as it can be.
package cloudevent

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"github.com/nats-io/nats.go"
)

// Event is a CloudEvent as it was sent.
type Event struct {
	// Attributes are by lower-case name. A value is a string, a bool or a json.RawMessage. One that was null is left out.
	Attributes map[string]any
	Data       []byte
	// Flaws say what is wrong with the parts that cannot be read: attributes, by their names, and "data".
	Flaws map[string]error

	base64 bool
}

// Read reads an event. A message with a ce-specversion header is in binary mode, unless its Content-Type says that it
// is structured. With an error, the event holds the attributes that could be read.
func Read(header nats.Header, body []byte) (*Event, error) {
	e := &Event{Attributes: map[string]any{}, Flaws: map[string]error{}}
	folded := map[string]string{}
	for name, values := range header {
		if len(values) > 0 {
			folded[strings.ToLower(name)] = values[0]
		}
	}
	if folded["ce-specversion"] != "" && !strings.HasPrefix(strings.ToLower(folded["content-type"]), "application/cloudevents") {
		e.readBinary(folded, body)
	} else if err := e.readStructured(bytes.TrimPrefix(body, []byte("\uFEFF"))); err != nil {
		return e, errors.New("not a CloudEvent: it has no ce-specversion header, and its body is not a JSON object")
	}
	for _, name := range []string{"specversion", "id", "source", "type"} {
		if strings.TrimSpace(e.Text(name)) == "" {
			return e, fmt.Errorf("not a CloudEvent: it has no %s", name)
		}
	}
	if version := e.Text("specversion"); version != event.CloudEventsVersionV03 && !strings.HasPrefix(version+".", "1.") {
		return e, fmt.Errorf("not a CloudEvent of a known version: specversion is %.20q", version)
	}
	return e, nil
}

func (e *Event) readBinary(header map[string]string, body []byte) {
	for name, value := range header {
		if name, ok := strings.CutPrefix(name, "ce-"); ok {
			// Many producers do not percent-encode, so a value that does not decode is meant as it stands.
			if decoded, err := url.PathUnescape(value); err == nil && utf8.ValidString(decoded) {
				value = decoded
			}
			e.set(name, value, utf8.ValidString(value))
		}
	}
	if e.Text("datacontenttype") == "" {
		e.set("datacontenttype", header["content-type"], true)
	}
	e.Data = body
}

func (e *Event) readStructured(body []byte) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(body, &members); err != nil {
		return err
	}
	for name, raw := range members {
		if name != "data" && name != "data_base64" && string(raw) != "null" {
			e.set(strings.ToLower(name), attributeValue(raw), utf8.Valid(raw))
		}
	}
	data, encoded := members["data"], members["data_base64"]
	if e.Text("specversion") == event.CloudEventsVersionV03 && e.Text("datacontentencoding") == event.Base64 {
		data, encoded = nil, data
		delete(e.Attributes, "datacontentencoding")
	}
	if (data == nil || string(data) == "null" || string(data) == `""`) && encoded != nil && string(encoded) != "null" {
		e.decode(encoded)
		return nil
	}
	e.Data = data
	// Data of any type but JSON comes as a string. So does JSON of a vendor's type, from some producers.
	media := e.MediaType()
	if text, ok := attributeValue(data).(string); ok && utf8.Valid(data) && media != "" && !strings.HasSuffix(media, "/json") &&
		(!strings.HasSuffix(media, "json") || json.Valid([]byte(text))) {
		e.Data = []byte(text)
	} else if string(data) == "null" && media != "" && !strings.HasSuffix(media, "json") {
		e.Data = nil
	}
	return nil
}

func attributeValue(raw json.RawMessage) any {
	var text string
	switch {
	case string(raw) == "true" || string(raw) == "false":
		return string(raw) == "true"
	case bytes.HasPrefix(raw, []byte(`"`)) && json.Unmarshal(raw, &text) == nil:
		return text
	}
	return raw
}

func (e *Event) set(name string, value any, isUTF8 bool) {
	if name == "data" || name == "data_base64" || (value == "" && isSpecified(name)) {
		return
	}
	if !isUTF8 {
		e.Flaws[name] = fmt.Errorf("the event's attribute %.80q is not UTF-8", name)
	}
	e.Attributes[name] = value
	if isSpecified(name) {
		e.Attributes[name] = e.Text(name)
	}
}

// isSpecified reports whether an attribute is the specification's own, and so a string.
func isSpecified(name string) bool {
	switch name {
	case "specversion", "id", "source", "type", "subject", "time", "datacontenttype", "dataschema":
		return true
	}
	return false
}

// decode takes base64 in either alphabet, padded or not.
func (e *Event) decode(raw json.RawMessage) {
	text, isText := attributeValue(raw).(string)
	data, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(text, "=\r\n")))
	if !isText || err != nil {
		e.Data, e.Flaws["data"] = raw, errors.New("the event's data_base64 is not base64")
		return
	}
	e.Data, e.base64 = data, true
}

// Text returns an attribute as text, or "" if the event has none of that name.
func (e *Event) Text(name string) string {
	switch value := e.Attributes[name].(type) {
	case string:
		return value
	case bool:
		return strconv.FormatBool(value)
	case json.RawMessage:
		return string(value)
	}
	return ""
}

// MediaType returns the data's type in lower case, without parameters.
func (e *Event) MediaType() string {
	media, _, _ := strings.Cut(e.Text("datacontenttype"), ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// SDK returns the event in the form of the CloudEvents SDK. A time or a schema that does not parse is left out.
func (e *Event) SDK() event.Event {
	optional := func(name string) *string {
		if text := e.Text(name); text != "" {
			return &text
		}
		return nil
	}
	attributes := &event.EventContextV1{
		ID: e.Text("id"), Type: e.Text("type"), Source: types.URIRef{URL: url.URL{Opaque: e.Text("source")}},
		Subject: optional("subject"), DataContentType: optional("datacontenttype"), DataSchema: types.ParseURI(e.Text("dataschema")),
	}
	if source := types.ParseURIRef(e.Text("source")); source != nil {
		attributes.Source = *source
	}
	if at, err := types.ParseTimestamp(e.Text("time")); err == nil {
		attributes.Time = at
	}
	for name, value := range e.Attributes {
		if isSpecified(name) {
			continue
		}
		if raw, ok := value.(json.RawMessage); ok { // the SDK knows no value but text, bools and 32-bit integers
			value = string(raw)
			if n, err := strconv.ParseInt(string(raw), 10, 32); err == nil {
				value = int32(n)
			}
		}
		if attributes.Extensions == nil {
			attributes.Extensions = map[string]any{}
		}
		attributes.Extensions[name] = value
	}
	converted := event.Event{Context: attributes, DataEncoded: e.Data, DataBase64: e.base64}
	if e.Text("specversion") == event.CloudEventsVersionV03 {
		if schema := types.ParseURI(e.Text("schemaurl")); schema != nil {
			attributes.DataSchema = schema
			delete(attributes.Extensions, "schemaurl")
		}
		converted.Context = attributes.AsV03()
	}
	return converted
}
