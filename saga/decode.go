package saga

import (
	"strconv"
	"strings"
)

// decodeSaga reads as much of a definition as it can. It reports false if the rest would only yield noise.
func decodeSaga(r *report, n *node) (d Definition, readable bool) {
	v := value{r, n, "a saga"}
	if n.kind != mapKind {
		v.refuse("it needs a name and steps", "a saga is a map, not %s", n.kind)
		return d, false
	}
	if n.size > 2*MaxBytes {
		v.refuse("pass large data in the saga's input", "the definition is larger than %d KiB", MaxBytes>>10)
		return d, false
	}
	if f := n.field("format"); f != nil {
		if format, _ := strconv.Atoi(f.value.text); format > Format {
			r.refuse(f.position, "upgrade sagajet", "the definition has format %d, and this build reads up to %d", format, Format)
			return d, false
		}
	}
	// A tool that follows YAML 1.1 rewrites the key on as true.
	if f := n.field("true"); f != nil && n.field("on") == nil {
		f.key = "on"
	}
	v.withoutExtensions().fields("a saga",
		key{"format", func(v value) {
			if v.count() != Format {
				v.refuse("write format: 1, or leave it out", "there is no format %.20s", v.text)
			}
		}},
		text("name", &d.Name), length("deadline", &d.Deadline),
		key{"on", func(v value) { d.On = convert(v.list(), decodeTrigger) }},
		key{"defaults", func(v value) { d.Defaults = decodeDefaults(v) }},
		word("rollback", &d.Rollback), steps("steps", &d.Steps), data("output", &d.Output))
	return d, true
}

// withoutExtensions hides the keys that are for editors and for holding anchors.
func (v value) withoutExtensions() value {
	rest := *v.node
	rest.fields = nil
	for _, f := range v.node.fields {
		if f.key != "$schema" && !strings.HasPrefix(f.key, "x-") {
			rest.fields = append(rest.fields, f)
		}
	}
	return value{v.report, &rest, v.name}
}

func decodeTrigger(v value) (t Trigger) {
	v.fields("a trigger", text("subject", &t.Subject), text("type", &t.Type), text("id", &t.ID), condition("when", &t.When),
		data("with", &t.With), flag("start", &t.Start), text("signal", &t.Signal), flag("cancel", &t.Cancel),
		key{"from", func(v value) {
			from := strings.ToLower(v.string())
			if t.FromAll = from == "all"; !t.FromAll && from != "new" {
				v.refuse("write all or new", "from cannot be %.40q", v.text)
			}
		}})
	return t
}

func decodeDefaults(v value) (d Defaults) {
	v.fields("defaults", length("timeout", &d.Timeout), length("deadline", &d.Deadline), retry(&d.Retry),
		key{"compensate", func(v value) { v.fields("the defaults of compensations", compensationSettings(&d.Compensate)...) }})
	return d
}

func steps(name string, into *[]Step) key {
	return key{name, func(v value) { *into = append([]Step{}, convert(v.list(), decodeStep)...) }}
}

func decodeStep(v value) (s Step) {
	v.fields("a step", text("name", &s.Name), condition("when", &s.When),
		key{"for_each", func(v value) {
			if s.ForEach = v.data(); v.kind == textKind {
				s.ForEach = strings.TrimSpace(v.text)
			}
		}},
		count("concurrency", &s.Concurrency), text("do", &s.Do), text("wait", &s.Wait),
		lengthOrTemplate("sleep", &s.Sleep, &s.SleepExpr),
		key{"emit", func(v value) {
			s.Emit = new(Emit)
			v.fields("emit", text("subject", &s.Emit.Subject), text("type", &s.Emit.Type))
		}},
		key{"fail", func(v value) { s.Fail = decodeFail(v) }},
		steps("steps", &s.Steps), steps("parallel", &s.Parallel), data("with", &s.With),
		lengthOrTemplate("timeout", &s.Timeout, &s.TimeoutExpr), length("deadline", &s.Deadline), retry(&s.Retry),
		key{"compensate", func(v value) { s.Compensate = decodeCompensation(v) }},
		key{"on_error", func(v value) { s.OnError = decodeOnError(v) }},
		flag("pivot", &s.Pivot), word("rollback", &s.Rollback))
	return s
}

func decodeFail(v value) *Fail {
	if v.scalar() {
		return &Fail{Code: v.string()}
	}
	f := new(Fail)
	v.fields("fail", text("code", &f.Code), key{"message", func(v value) {
		if f.Message = v.text; !v.scalar() {
			v.string()
		}
	}}, data("details", &f.Details))
	return f
}

func retry(r *Retry) key {
	return key{"retry", func(v value) {
		if v.kind == numberKind {
			v.refuse("write retry: {attempts: N}, where N counts the first attempt too", "retry is a map, not a number")
		}
		v.fields("retry", count("attempts", &r.Attempts), length("delay", &r.Delay), word("backoff", &r.Backoff),
			length("max_delay", &r.MaxDelay))
	}}
}

func decodeCompensation(v value) *Compensation {
	c := new(Compensation)
	switch {
	case v.scalar() && strings.EqualFold(v.text, "none"):
		c.None = true
	case v.scalar():
		c.Do = v.string()
	default:
		v.fields("a compensation", append([]key{text("do", &c.Do), data("with", &c.With)}, compensationSettings(c)...)...)
	}
	return c
}

func compensationSettings(c *Compensation) []key {
	return []key{
		length("timeout", &c.Timeout), length("deadline", &c.Deadline), retry(&c.Retry),
		{"recheck", func(v value) {
			if on, isSwitch := switchWords[strings.ToLower(v.text)]; isSwitch && !on {
				c.Recheck = RecheckOff
			} else {
				c.Recheck = v.duration()
			}
		}},
		word("unknown", &c.Unknown), word("on_error", &c.OnError),
	}
}

func decodeOnError(v value) (e OnError) {
	if v.scalar() {
		return OnError{Then: Recovery(strings.ToLower(v.string()))}
	}
	v.fields("on_error", word("then", &e.Then), key{"codes", func(v value) {
		if e.Codes = convert(v.list(), value.string); len(e.Codes) == 0 {
			v.refuse("leave codes out to handle every error", "codes is empty")
		}
	}})
	if e.Then == "" && !v.damaged() {
		v.refuse("add then: continue or then: undo", "on_error does not say what to do")
	}
	return e
}
