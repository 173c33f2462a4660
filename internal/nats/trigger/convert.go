// Package trigger connects a definition's `on` to other services' streams, and turns their events into requests.
package trigger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/cloudevent"
	"github.com/sagajet/sagajet/internal/nats/request"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Convert returns what a message asks of the saga with the given name, or nil if the trigger passes it over.
func Convert(name string, t *plan.Trigger, header nats.Header, body []byte) (*request.Request, error) {
	e, err := cloudevent.Read(header, body)
	if err != nil || (t.Source.Type != "" && e.Type() != t.Source.Type) {
		return nil, err
	}
	data, err := dataOf(e)
	if err != nil {
		return nil, err
	}
	s, err := newScope(e, data)
	if err != nil {
		return nil, err
	}
	if wanted, err := s.wanted(t.When); !wanted {
		return nil, err
	}
	id, err := s.text(t.ID, "id")
	if err != nil {
		return nil, err
	}
	if t.With != nil {
		if data, err = t.With.Eval(s); err != nil {
			return nil, fmt.Errorf("with: %w", err)
		}
	}
	r := &request.Request{}
	r.TraceParent, _ = e.Extensions()["traceparent"].(string)
	r.TraceState, _ = e.Extensions()["tracestate"].(string)
	switch {
	case t.Source.Start:
		r.Start = &events.Start{Saga: id, Name: name, Input: data}
	case t.Source.Cancel:
		r.Operation = &events.Operation{Saga: id, Name: name, Verb: events.VerbCancel, By: e.Source(), Reason: "cancelled by event " + e.Type()}
	default:
		r.Signal = &events.Signal{Saga: id, Name: name, Data: data}
		if r.Signal.Signal, err = s.text(t.Signal, "signal"); err != nil {
			return nil, err
		}
	}
	return r, r.Check()
}

// dataOf returns the event's data as JSON. Data of another type becomes a string.
func dataOf(e event.Event) (json.RawMessage, error) {
	data, media := bytes.TrimSpace(e.Data()), strings.ToLower(e.DataMediaType())
	switch {
	case len(data) == 0:
		return json.RawMessage("null"), nil
	case !utf8.Valid(data):
		return nil, errors.New("the event's data is neither JSON nor text")
	case strings.HasSuffix(media, "json") || (media == "" && json.Valid(data)):
		return data, events.CheckPayload("the event's data", data)
	}
	return jsonx.Marshal(string(e.Data()))
}

// scope has one variable, event: its attributes and its data.
type scope struct{ event *expr.Value }

func newScope(e event.Event, data json.RawMessage) (scope, error) {
	fields := map[string]any{"specversion": e.SpecVersion(), "id": e.ID(), "source": e.Source(), "type": e.Type(), "data": data}
	for name, value := range e.Extensions() {
		fields[name] = value
	}
	for name, value := range map[string]string{"subject": e.Subject(), "datacontenttype": e.DataContentType(), "dataschema": e.DataSchema()} {
		if value != "" {
			fields[name] = value
		}
	}
	if !e.Time().IsZero() {
		fields["time"] = e.Time().Format(time.RFC3339Nano)
	}
	raw, err := jsonx.Marshal(fields)
	return scope{expr.NewValue(raw)}, err
}

func (s scope) Var(name string) (*expr.Value, bool)     { return s.event, name == "event" }
func (scope) Member(string, string) (*expr.Value, bool) { return nil, false }
func (scope) Members(string) []string                   { return nil }

func (s scope) wanted(when *expr.Template) (bool, error) {
	if when == nil {
		return true, nil
	}
	raw, err := when.Eval(s)
	if err != nil {
		return false, fmt.Errorf("when: %w", err)
	}
	if string(raw) != "true" && string(raw) != "false" {
		return false, errors.New("when must give true or false")
	}
	return string(raw) == "true", nil
}

// text takes a number as it is written, since ids often are numbers.
func (s scope) text(t *expr.Template, field string) (text string, err error) {
	raw, err := t.Eval(s)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", field, err)
	case raw[0] == '"':
		err = json.Unmarshal(raw, &text)
		return text, err
	case raw[0] == '-' || (raw[0] >= '0' && raw[0] <= '9'):
		return string(raw), nil
	}
	return "", fmt.Errorf("%s must give text or a number", field)
}
