// Package cloudevent reads other services' CloudEvents from NATS messages, in structured or binary mode.
package cloudevent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Read reads and validates an event. A message with ce- headers is in binary mode, unless its Content-Type says that
// it is structured.
func Read(header nats.Header, body []byte) (e event.Event, err error) {
	attributes, contentType, err := readHeader(header)
	switch {
	case err != nil:
	case len(attributes) == 0 || strings.HasPrefix(strings.ToLower(contentType), "application/cloudevents"):
		e, err = structured(bytes.TrimPrefix(body, []byte("\uFEFF")))
	default:
		e, err = binary(attributes, contentType, body)
	}
	if err != nil {
		return event.Event{}, fmt.Errorf("not a CloudEvent: %.300s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return e, nil
}

func readHeader(header nats.Header) (attributes map[string]string, contentType string, err error) {
	attributes = map[string]string{}
	for name, values := range header {
		name = strings.ToLower(name)
		attribute, ok := strings.CutPrefix(name, "ce-")
		switch {
		case len(values) == 0:
		case name == "content-type":
			contentType = values[0]
		case ok:
			value, err := url.PathUnescape(values[0])
			if err != nil || !utf8.ValidString(value) {
				return nil, "", fmt.Errorf("header %q is not percent-encoded UTF-8", name)
			}
			attributes[attribute] = value
		}
	}
	return attributes, contentType, nil
}

func structured(body []byte) (e event.Event, err error) {
	const maxDepth = 128
	if jsonx.Depth(body) > maxDepth || !json.Valid(body) || !utf8.Valid(body) {
		return e, errors.New("it has no ce- headers, and its body is not JSON, or is nested too deep")
	}
	if err := e.UnmarshalJSON(body); err != nil {
		return e, err
	}
	return e, e.Validate()
}

func binary(attributes map[string]string, contentType string, body []byte) (event.Event, error) {
	if attributes["datacontenttype"] == "" && contentType != "" {
		attributes["datacontenttype"] = contentType
	}
	delete(attributes, "data")
	delete(attributes, "data_base64")
	envelope, err := json.Marshal(attributes)
	if err != nil {
		return event.Event{}, err
	}
	e, err := structured(envelope)
	e.DataEncoded = body
	return e, err
}
