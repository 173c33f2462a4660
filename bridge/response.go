package bridge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/participant"
)

const maxRetryAfter = 365 * 24 * time.Hour

type response struct {
	action string
	status int
	header http.Header
	// body has at most one byte more than a payload may. Cut is why it did not arrive whole.
	body []byte
	cut  error
}

func (r *response) String() string {
	return strings.TrimSpace(fmt.Sprintf("POST /%s answered %d %s", r.action, r.status, http.StatusText(r.status)))
}

func (r *response) huge() bool { return len(r.body) > events.MaxPayloadBytes }

// trimmed is the body as JSON is read from it.
func (r *response) trimmed() []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(r.body, []byte("\uFEFF")))
}

// verdict returns nil for a success, and the handler's error for any other meaning.
func (s *service) verdict(r *response, meaning Meaning) error {
	switch {
	case meaning == Unavailable:
		return participant.Unavailable(errors.New(r.String()), r.retryAfter())
	case meaning == Pending:
		return participant.Pending(r.retryAfter(), nil)
	case meaning == Retry:
		return &participant.Error{Outcome: events.Retry, Code: r.code(), Message: r.String(), Delay: r.retryAfter()}
	case r.cut != nil:
		return fmt.Errorf("%s, but its body did not arrive whole: %s", r, s.secrets.blank([]byte(r.cut.Error()), 0))
	case meaning == Declined:
		return s.refusal(r, events.Declined)
	case meaning == Failed:
		return s.refusal(r, events.Failed)
	}
	return nil
}

func (r *response) code() string { return "http_" + strconv.Itoa(r.status) }

func (s *service) refusal(r *response, outcome events.Outcome) error {
	var fields map[string]json.RawMessage
	var code, message string
	// Whatever is missing, or is not text, gets its default.
	_ = json.Unmarshal(s.secrets.blank(r.trimmed(), 0), &fields)
	_ = json.Unmarshal(fields["code"], &code)
	_ = json.Unmarshal(fields["message"], &message)
	refusal := &participant.Error{Outcome: outcome, Code: cmp.Or(code, r.code()), Message: cmp.Or(message, r.String())}
	if details, ok := compact(fields["details"]); ok {
		refusal.Details = details
	}
	return refusal
}

func compact(text []byte) (json.RawMessage, bool) {
	var buf bytes.Buffer
	ok := utf8.Valid(text) && json.Compact(&buf, text) == nil
	return buf.Bytes(), ok
}

func (s *service) output(r *response) (json.RawMessage, error) {
	if r.huge() {
		return nil, r.tooLarge()
	}
	text := s.secrets.blank(r.trimmed(), minSecretInOutput)
	if len(text) == 0 {
		return json.RawMessage("null"), nil
	}
	if output, ok := compact(text); ok {
		return output, nil
	}
	return jsonx.Marshal(string(s.secrets.blank(r.body, minSecretInOutput)))
}

func (r *response) tooLarge() error {
	return participant.Fail(events.CodeOutputTooLarge, fmt.Sprintf("%s with more than %d KiB", r, events.MaxPayloadBytes>>10))
}

// undone reads a compensation's success.
func (r *response) undone() (bool, error) {
	text := r.trimmed()
	if r.huge() && bytes.HasPrefix(text, []byte("{")) {
		return false, r.tooLarge() // the part that was not read may say that nothing was undone
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(text, &fields) // any other body means undone
	return string(fields["undone"]) != "false", nil
}

// retryAfter is zero if the response names no time. A date counts from the service's own clock, if it tells that.
func (r *response) retryAfter() time.Duration {
	value := r.header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return max(time.Duration(min(seconds, maxRetryAfter.Seconds())*float64(time.Second)), time.Millisecond)
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(r.header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(at.Sub(now), time.Millisecond), maxRetryAfter)
}
