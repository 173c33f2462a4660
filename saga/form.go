package saga

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/sagajet/sagajet/internal/text/duration"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// The types in this file are the canonical form. Versions are hashes of it, so the order and spelling of what they
// write never change; a new field is omitted when it is zero.

type sagaForm struct {
	Format   int           `json:"format"`
	Name     string        `json:"name"`
	Deadline span          `json:"deadline,omitzero"`
	On       []triggerForm `json:"on,omitempty"`
	Defaults defaultsForm  `json:"defaults,omitzero"`
	Rollback Order         `json:"rollback,omitempty"`
	Steps    []stepForm    `json:"steps"`
	Output   template      `json:"output,omitzero"`
}

type defaultsForm struct {
	Timeout    span             `json:"timeout,omitzero"`
	Deadline   span             `json:"deadline,omitzero"`
	Retry      retryForm        `json:"retry,omitzero"`
	Compensate compensationForm `json:"compensate,omitzero"`
}

type triggerForm struct {
	Subject string   `json:"subject"`
	Type    string   `json:"type,omitempty"`
	ID      string   `json:"id"`
	When    string   `json:"when,omitempty"`
	With    template `json:"with,omitzero"`
	Start   bool     `json:"start,omitempty"`
	Signal  string   `json:"signal,omitempty"`
	Cancel  bool     `json:"cancel,omitempty"`
	From    string   `json:"from,omitempty"`
}

func newTriggerForm(t Trigger) triggerForm {
	f := triggerForm{t.Subject, t.Type, t.ID, t.When, template{t.With}, t.Start, t.Signal, t.Cancel, ""}
	if t.FromAll {
		f.From = "all"
	}
	return f
}

func (f triggerForm) get() Trigger {
	return Trigger{f.Subject, f.Type, f.ID, f.When, f.With.value, f.Start, f.Signal, f.Cancel, f.From == "all"}
}

type stepForm struct {
	Name        string            `json:"name"`
	When        string            `json:"when,omitempty"`
	ForEach     template          `json:"for_each,omitzero"`
	Concurrency int               `json:"concurrency,omitempty"`
	Do          string            `json:"do,omitempty"`
	Wait        string            `json:"wait,omitempty"`
	Sleep       spanOrTemplate    `json:"sleep,omitzero"`
	Emit        *emitForm         `json:"emit,omitempty"`
	Fail        *failForm         `json:"fail,omitempty"`
	With        template          `json:"with,omitzero"`
	Timeout     spanOrTemplate    `json:"timeout,omitzero"`
	Deadline    span              `json:"deadline,omitzero"`
	Retry       retryForm         `json:"retry,omitzero"`
	Compensate  *compensationForm `json:"compensate,omitempty"`
	OnError     onErrorForm       `json:"on_error,omitzero"`
	Pivot       bool              `json:"pivot,omitempty"`
	Rollback    Order             `json:"rollback,omitempty"`
	Steps       []stepForm        `json:"steps,omitempty"`
	Parallel    []stepForm        `json:"parallel,omitempty"`
}

func newStepForm(s Step) stepForm {
	f := stepForm{
		Name: s.Name, When: s.When, ForEach: template{s.ForEach}, Concurrency: s.Concurrency, Do: s.Do, Wait: s.Wait,
		Sleep: spanOrTemplate{s.Sleep, s.SleepExpr}, Emit: (*emitForm)(s.Emit), With: template{s.With},
		Timeout: spanOrTemplate{s.Timeout, s.TimeoutExpr}, Deadline: span(s.Deadline), Retry: newRetryForm(s.Retry),
		Compensate: (*compensationForm)(s.Compensate), OnError: onErrorForm(s.OnError), Pivot: s.Pivot,
		Rollback: s.Rollback, Steps: convert(s.Steps, newStepForm), Parallel: convert(s.Parallel, newStepForm),
	}
	if s.Fail != nil {
		f.Fail = &failForm{s.Fail.Code, s.Fail.Message, template{s.Fail.Details}}
	}
	return f
}

func (f stepForm) get() Step {
	s := Step{
		Name: f.Name, When: f.When, ForEach: f.ForEach.value, Concurrency: f.Concurrency, Do: f.Do, Wait: f.Wait,
		Sleep: f.Sleep.fixed, SleepExpr: f.Sleep.template, Emit: (*Emit)(f.Emit), With: f.With.value,
		Timeout: f.Timeout.fixed, TimeoutExpr: f.Timeout.template, Deadline: f.Deadline.get(), Retry: f.Retry.get(),
		Compensate: (*Compensation)(f.Compensate), OnError: OnError(f.OnError), Pivot: f.Pivot,
		Rollback: f.Rollback, Steps: convert(f.Steps, stepForm.get), Parallel: convert(f.Parallel, stepForm.get),
	}
	if f.Fail != nil {
		s.Fail = &Fail{f.Fail.Code, f.Fail.Message, f.Fail.Details.value}
	}
	return s
}

type emitForm struct {
	Subject string `json:"subject"`
	Type    string `json:"type"`
}

type failForm struct {
	Code    string   `json:"code"`
	Message string   `json:"message,omitempty"`
	Details template `json:"details,omitzero"`
}

type retryForm struct {
	Attempts int     `json:"attempts,omitempty"`
	Delay    span    `json:"delay,omitzero"`
	Backoff  Backoff `json:"backoff,omitempty"`
	MaxDelay span    `json:"max_delay,omitzero"`
}

func newRetryForm(r Retry) retryForm {
	return retryForm{r.Attempts, span(r.Delay), r.Backoff, span(r.MaxDelay)}
}

func (f retryForm) get() Retry { return Retry{f.Attempts, f.Delay.get(), f.Backoff, f.MaxDelay.get()} }

// compensationForm is "none", an action's name, or a longCompensation.
type compensationForm Compensation

type longCompensation struct {
	Do       string    `json:"do,omitempty"`
	With     template  `json:"with,omitzero"`
	Timeout  span      `json:"timeout,omitzero"`
	Deadline span      `json:"deadline,omitzero"`
	Retry    retryForm `json:"retry,omitzero"`
	Recheck  span      `json:"recheck,omitzero"`
	Unknown  Unknown   `json:"unknown,omitempty"`
	OnError  Recovery  `json:"on_error,omitempty"`
}

func (f compensationForm) MarshalJSON() ([]byte, error) {
	switch {
	case f.None:
		return jsonx.Marshal("none")
	case f.With == nil && f == compensationForm{Do: f.Do}:
		return jsonx.Marshal(f.Do)
	}
	return jsonx.Marshal(longCompensation{
		f.Do, template{f.With}, span(f.Timeout), span(f.Deadline), newRetryForm(f.Retry), span(f.Recheck), f.Unknown, f.OnError,
	})
}

func (f *compensationForm) UnmarshalJSON(data []byte) error {
	var l longCompensation
	if json.Unmarshal(data, &l.Do) != nil {
		if err := decodeStrictly(data, &l); err != nil {
			return err
		}
	} else if l.Do == "none" {
		*f = compensationForm{None: true}
		return nil
	}
	*f = compensationForm{
		false, l.Do, l.With.value, l.Timeout.get(), l.Deadline.get(), l.Retry.get(), l.Recheck.get(), l.Unknown, l.OnError,
	}
	return nil
}

// onErrorForm is a Recovery, or a longOnError.
type onErrorForm OnError

type longOnError struct {
	Then  Recovery `json:"then"`
	Codes []string `json:"codes"`
}

func (f onErrorForm) IsZero() bool { return f.Then == "" && len(f.Codes) == 0 }

func (f onErrorForm) MarshalJSON() ([]byte, error) {
	if len(f.Codes) == 0 {
		return jsonx.Marshal(f.Then)
	}
	return jsonx.Marshal(longOnError(f))
}

func (f *onErrorForm) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &f.Then) == nil {
		return nil
	}
	return decodeStrictly(data, (*longOnError)(f))
}

// span is a duration as people write it, or "off".
type span time.Duration

func (s span) get() time.Duration { return time.Duration(s) }

func (s span) String() string {
	if s.get() == RecheckOff {
		return "off"
	}
	return duration.Format(s.get())
}

func (s span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s *span) UnmarshalText(text []byte) error {
	if string(text) == "off" {
		*s = span(RecheckOff)
		return nil
	}
	d, err := duration.Parse(string(text))
	*s = span(d)
	return err
}

type spanOrTemplate struct {
	fixed    time.Duration
	template string
}

func (s spanOrTemplate) String() string { return cmp.Or(s.template, span(s.fixed).String()) }

func (s spanOrTemplate) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s *spanOrTemplate) UnmarshalText(text []byte) error {
	if hasExpression(string(text)) {
		s.template = string(text)
		return nil
	}
	return (*span)(&s.fixed).UnmarshalText(text)
}

func hasExpression(text string) bool { return strings.Contains(text, "${") }

// template is any JSON value, written with its keys sorted and its numbers as they were given.
type template struct{ value any }

// null is a template that is given as null, as against one that is left out.
var null = json.RawMessage("null")

func (t template) MarshalJSON() ([]byte, error) {
	plain, err := t.plain()
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(plain)
}

// plain returns the value as maps, slices, strings, booleans and json.Numbers.
func (t template) plain() (any, error) {
	data, err := jsonx.Marshal(t.value)
	if err != nil {
		return nil, err
	}
	var plain any
	err = decodeStrictly(data, &plain)
	return plain, err
}

func (t *template) UnmarshalJSON(data []byte) error {
	err := decodeStrictly(data, &t.value)
	if t.value == nil {
		t.value = null
	}
	return err
}
