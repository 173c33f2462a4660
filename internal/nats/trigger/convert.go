package trigger

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/cloudevent"
	"github.com/sagajet/sagajet/internal/nats/request"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Convert returns what a message asks of the saga with the given name, or nil if the trigger passes it over.
// A flaw in the event is an error only if the trigger reads that part.
func Convert(name string, t *plan.Trigger, header nats.Header, body []byte) (*request.Request, error) {
	e, err := cloudevent.Read(header, body)
	if sent := e.Text("type"); sent != "" && t.Source.Type != "" && sent != t.Source.Type {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s, err := newScope(name, e)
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
	data := s.data
	if t.With != nil {
		if data, err = s.eval(t.With, "with"); err != nil {
			return nil, fmt.Errorf("with: %w", err)
		}
	} else if flaw := e.Flaws["data"]; flaw != nil && !t.Source.Cancel {
		return nil, flaw
	}
	r := &request.Request{TraceParent: e.Text("traceparent"), TraceState: e.Text("tracestate")}
	switch {
	case t.Source.Start:
		r.Start = &events.Start{Saga: id, Name: name, Input: data}
	case t.Source.Cancel:
		r.Operation = &events.Operation{Saga: id, Name: name, Verb: events.VerbCancel, By: brief(e.Text("source")), Reason: "cancelled by event " + brief(e.Text("type"))}
	case t.Step != nil:
		r.Completion = &events.Completion{Saga: id, Name: name, Output: data}
		if t.Source.Decline != "" {
			r.Completion.Output, r.Completion.Error = nil, declineOf(data)
		}
		if r.Completion.Step, err = s.text(t.Step, "the step"); err != nil {
			return nil, err
		}
	default:
		identity := sha256.Sum256([]byte(e.Text("source") + " " + e.Text("id")))
		r.Signal = &events.Signal{Saga: id, Name: name, Data: data, ID: hex.EncodeToString(identity[:16])}
		if r.Signal.Signal, err = s.text(t.Signal, "signal"); err != nil {
			return nil, err
		}
	}
	return r, r.Check()
}

// declineOf reads an error from a trigger's data: {code, message, details}, or text for its code. Any other data is
// kept as the details.
func declineOf(data json.RawMessage) *events.Error {
	var given struct{ Code, Message, Details json.RawMessage }
	asText := func(raw json.RawMessage) (text string) {
		if json.Unmarshal(raw, &text) != nil {
			return string(raw)
		}
		return text
	}
	switch {
	case data[0] == '"':
		given.Code = data
	case json.Unmarshal(data, &given) != nil || (given.Code == nil && given.Message == nil && given.Details == nil):
		given.Details = data
	}
	if string(given.Details) == "null" {
		given.Details = nil
	}
	return (&events.Error{Code: cmp.Or(asText(given.Code), events.CodeDeclined), Message: asText(given.Message), Details: given.Details}).Fit()
}

// brief keeps a long or flawed attribute from making a note that would be refused.
func brief(text string) string { return fmt.Sprintf("%.400s", strings.ToValidUTF8(text, "\uFFFD")) }

// dataOf returns the event's data as JSON. Data of another type becomes a string.
func dataOf(e *cloudevent.Event) (json.RawMessage, error) {
	data, media := bytes.TrimSpace(bytes.TrimPrefix(e.Data, []byte("\uFEFF"))), e.MediaType()
	switch {
	case e.Flaws["data"] != nil:
		return nil, e.Flaws["data"]
	case len(data) == 0:
		return json.RawMessage("null"), nil
	case !utf8.Valid(data):
		return nil, errors.New("the event's data is neither JSON nor text")
	case !strings.HasSuffix(media, "json") && (media != "" || !json.Valid(data)):
		return jsonx.Marshal(string(e.Data))
	case !json.Valid(data) || jsonx.Depth(data) > events.MaxPayloadDepth:
		return nil, events.CheckPayload("the event's data", data)
	}
	return data, nil // its size counts only if it is passed on whole
}

// scope has one variable, event: its attributes and its data, without the parts that have flaws.
type scope struct {
	event *expr.Value
	data  json.RawMessage
	flaws map[string]error
	// saga, source, id and field seed uuid(), so that an event which comes again gives the same values.
	saga, source, id, field string
}

func newScope(saga string, e *cloudevent.Event) (scope, error) {
	data, err := dataOf(e)
	if err != nil {
		e.Flaws["data"] = err
	}
	fields := maps.Clone(e.Attributes)
	fields["data"] = data
	// These two are normalized where they parse, since ids are made from them.
	if at, err := time.Parse(time.RFC3339Nano, e.Text("time")); err == nil {
		fields["time"] = at.Format(time.RFC3339Nano)
	}
	if source, err := url.Parse(e.Text("source")); err == nil {
		fields["source"] = source.String()
	}
	if schema, ok := fields["schemaurl"]; ok && e.Text("specversion") == "0.3" {
		fields["dataschema"] = schema
	}
	for name, value := range e.Attributes {
		if raw, ok := value.(json.RawMessage); ok && jsonx.Depth(raw) > events.MaxPayloadDepth {
			e.Flaws[name] = fmt.Errorf("the event's attribute %.80q is nested too deep", name)
		}
	}
	for name := range e.Flaws {
		delete(fields, name)
	}
	raw, err := jsonx.Marshal(fields)
	return scope{event: expr.NewValue(raw), data: data, flaws: e.Flaws, saga: saga, source: e.Text("source"), id: e.Text("id")}, err
}

// eval fails if the template names a part that has a flaw, or takes the event whole while any part has one.
func (s scope) eval(t *expr.Template, field string) (json.RawMessage, error) {
	for _, ref := range t.Refs() {
		for _, name := range slices.Sorted(maps.Keys(s.flaws)) {
			if ref.Variable == "event" && (ref.Member == "" || ref.Member == name) {
				return nil, s.flaws[name]
			}
		}
	}
	s.field = field
	return t.Eval(s)
}

func (s scope) Var(name string) (*expr.Value, bool) {
	if name == expr.Seed {
		seed, err := jsonx.Marshal([]string{s.saga, s.source, s.id, s.field})
		return expr.NewValue(seed), err == nil && s.id != ""
	}
	return s.event, name == "event"
}

func (scope) Member(string, string) (*expr.Value, bool) { return nil, false }
func (scope) Members(string) []string                   { return nil }

func (s scope) wanted(when *expr.Template) (bool, error) {
	if when == nil {
		return true, nil
	}
	raw, err := s.eval(when, "when")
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
	raw, err := s.eval(t, field)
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
