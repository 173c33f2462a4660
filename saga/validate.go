package saga

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/suggest"
)

// Validate reports every mistake in a definition. The error is of type [Problems].
func (d Definition) Validate() error { return mistakesIn(d.Lint()) }

// Lint returns the definition's mistakes and warnings.
func (d Definition) Lint() []Problem {
	r := new(report)
	validate(r, d, nil)
	return r.problems
}

type validator struct {
	*report
	Definition
	// source is the file's tree, if there is one.
	source *node
	// all holds the steps in the order written, each group before its children.
	all    []*entry
	byName map[string]*entry
}

// place is where a problem is: a path for the file's line, and an owner, such as `step pay`, for the message.
type place struct {
	path  path
	owner string
}

func (p place) to(keys ...string) place { return place{p.path.to(keys...), p.owner} }
func (p place) key() string             { return p.path[len(p.path)-1] }

func validate(r *report, d Definition, source *node) {
	v := &validator{report: r, Definition: d, source: source, byName: map[string]*entry{}}
	before := r.mistakes
	var top place
	if !v.index(nil, top.path.to("steps"), d.Steps) {
		return
	}
	if canonical, _ := d.MarshalJSON(); len(canonical) > MaxBytes {
		v.mistake(top, "pass large data in the saga's input", "the definition is larger than %d KiB", MaxBytes>>10)
		return
	}
	v.name(top.to("name"), "the saga's name", d.Name)
	v.duration(top.to("deadline"), d.Deadline)
	oneOf(v, top.to("rollback"), d.Rollback, Sequential, Parallel)
	v.defaults(place{path{"defaults"}, "defaults"})
	for i, t := range d.On {
		v.trigger(place{path{"on"}.at(i), fmt.Sprintf("trigger %d", i+1)}, t)
	}
	if len(d.Steps) == 0 {
		v.mistake(top.to("steps"), "list them under steps", "the saga has no steps")
	}
	for _, e := range v.all {
		v.step(e)
	}
	v.template(top.to("output"), d.Output, sight{})
	v.fanOut()
	if r.mistakes == before && (source == nil || !source.damaged()) {
		v.advise()
	}
}

func (v *validator) mistake(at place, hint, format string, args ...any) {
	v.note(at, Problem{Message: fmt.Sprintf(format, args...), Hint: hint})
}

func (v *validator) warn(at place, hint, format string, args ...any) {
	v.note(at, Problem{Message: fmt.Sprintf(format, args...), Hint: hint, Warning: true})
}

func (v *validator) note(at place, p Problem) {
	if v.full() || (p.Warning && v.warnings >= maxProblems) {
		return
	}
	if at.owner != "" {
		p.Message = at.owner + ": " + p.Message
	}
	if v.source != nil {
		position, reported := v.source.locate(at.path)
		if reported {
			return
		}
		p.Line, p.Column = position.line, position.column
	}
	v.add(p)
}

func (v *validator) name(at place, what, name string) bool {
	switch {
	case name == "":
		v.mistake(at, "add a name", "%s is missing", what)
	case events.CheckName(what, name) != nil:
		v.mistake(at, fmt.Sprintf("use 1 to %d of letters, digits, _ and -", events.MaxNameBytes), "%s cannot be %.80q", what, name)
	default:
		return true
	}
	return false
}

// serviceOf returns the service of a "service.action", or "" if the text is none.
func serviceOf(text string) string {
	service, action, _ := strings.Cut(text, ".")
	if events.CheckName("", service) != nil || events.CheckName("", action) != nil {
		return ""
	}
	return service
}

// action checks a "service.action", and returns the service if all is well.
func (v *validator) action(at place, text string) string {
	service := serviceOf(text)
	if service == "" {
		v.mistake(at, fmt.Sprintf("write service.action, each 1 to %d of letters, digits, _ and -", events.MaxNameBytes),
			"%.140q does not name an action", text)
	}
	return service
}

func (v *validator) duration(at place, d time.Duration) {
	if d < 0 {
		v.mistake(at, "leave it zero for the default", "%s is negative", at.key())
	}
}

func oneOf[T ~string](v *validator, at place, got T, choices ...T) {
	if got != "" && !slices.Contains(choices, got) {
		words := convert(choices, func(c T) string { return string(c) })
		v.mistake(at, suggest.Hint(string(got), words, "it may be"), "%s cannot be %.40q", at.key(), got)
	}
}

func (v *validator) policy(at place, timeout, deadline time.Duration, r Retry) {
	v.duration(at.to("timeout"), timeout)
	v.duration(at.to("deadline"), deadline)
	v.duration(at.to("retry", "delay"), r.Delay)
	v.duration(at.to("retry", "max_delay"), r.MaxDelay)
	oneOf(v, at.to("retry", "backoff"), r.Backoff, Exponential, Linear, Constant)
	if r.Attempts < 0 || r.Attempts > 1<<31-1 {
		v.mistake(at.to("retry", "attempts"), "leave it zero for the default", "attempts cannot be %d", r.Attempts)
	}
	if deadline > 0 && timeout > deadline {
		v.warn(at.to("timeout"), "timeout is for one attempt, and deadline for all together", "timeout is longer than deadline")
	}
	if r.MaxDelay > 0 && r.Delay > r.MaxDelay {
		v.warn(at.to("retry", "delay"), "raise max_delay, which wins", "delay is longer than max_delay")
	}
}

func (v *validator) compensationSettings(at place, c Compensation) {
	v.policy(at, c.Timeout, c.Deadline, c.Retry)
	if c.Recheck != RecheckOff {
		v.duration(at.to("recheck"), c.Recheck)
	}
	oneOf(v, at.to("unknown"), c.Unknown, Blind, Resolve)
	oneOf(v, at.to("on_error"), c.OnError, Continue)
}

func (v *validator) defaults(at place) {
	d := v.Defaults
	v.policy(at, d.Timeout, d.Deadline, d.Retry)
	v.compensationSettings(at.to("compensate"), d.Compensate)
	if d.Compensate.None || d.Compensate.Do != "" || d.Compensate.With != nil {
		v.mistake(at.to("compensate"), "give each step its own", "compensate may hold only settings here, not an action or data")
	}
}

func (v *validator) trigger(at place, t Trigger) {
	v.subject(at.to("subject"), t.Subject, true)
	v.eventType(at.to("type"), t.Type)
	event := sight{event: true}
	if t.ID == "" {
		v.mistake(at.to("id"), `add one like id: "order-${event.data.order}"`, "id is missing")
	} else if id := v.text(at.to("id"), t.ID, event); id != nil && len(id.Refs()) == 0 && t.Start {
		v.warn(at.to("id"), "take it from the event, as in ${event.id}", "id is the same for every event, so only the first starts a saga")
	}
	v.condition(at.to("when"), t.When, event)
	v.template(at.to("with"), t.With, event)
	v.signal(at.to("signal"), t.Signal, event)
	does := given(map[string]bool{"start": t.Start, "signal": t.Signal != "", "cancel": t.Cancel})
	switch {
	case len(does) == 0:
		v.mistake(at, "add start: true, signal: NAME or cancel: true", "it does nothing")
	case len(does) > 1:
		v.mistake(at.to(does[1]), "write one trigger for each", "it has both %s and %s", does[0], does[1])
	case t.Cancel && t.With != nil:
		v.mistake(at.to("with"), "leave it out", "a cancel carries no data")
	}
}

// given returns the keys that are set, sorted.
func given(keys map[string]bool) []string {
	var names []string
	for name, set := range keys {
		if set {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

func (v *validator) subject(at place, subject string, listening bool) {
	const maxBytes = 256
	tokens := strings.Split(subject, ".")
	wild := strings.ContainsAny(subject, "*>")
	misplaced := slices.Contains(tokens[:len(tokens)-1], ">") ||
		slices.ContainsFunc(tokens, func(t string) bool { return len(t) > 1 && strings.ContainsAny(t, "*>") })
	switch {
	case subject == "":
		v.mistake(at, "add a NATS subject, such as shop.orders", "subject is missing")
	case hasExpression(subject):
		v.mistake(at, "put what varies in the event's data", "a subject cannot hold an expression")
	case len(subject) > maxBytes || slices.Contains(tokens, "") || strings.Contains(subject, " ") || strings.ContainsFunc(subject, unprintable):
		v.mistake(at, "write words joined by dots, with no spaces, in up to 256 bytes", "%.80q is not a NATS subject", subject)
	case wild && !listening:
		v.mistake(at, "name one subject", "an event cannot be published to a wildcard")
	case misplaced:
		v.mistake(at, "* stands for one whole word, and > for all that follow", "%.80q has a misplaced wildcard", subject)
	case subject[0] == '$' || tokens[0] == "_INBOX" || (tokens[0] == "sagajet" && (!listening || len(tokens) < 4 || tokens[2] != "event")):
		v.mistake(at, "use a subject of your own or, in a trigger, sagajet.NAMESPACE.event.SAGA.CHANGE", "the subject %.80q is reserved", subject)
	}
}

func (v *validator) eventType(at place, eventType string) {
	const maxBytes = 256
	if hasExpression(eventType) || len(eventType) > maxBytes || strings.ContainsFunc(eventType, unprintable) {
		v.mistake(at, "write fixed text of up to 256 bytes, such as shop.order.placed", "%.80q is not an event's type", eventType)
	}
}
