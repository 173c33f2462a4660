package saga

import (
	"fmt"
	"slices"
)

// kind is one kind of step, bound to a Step that may or may not be of that kind.
type kind struct {
	// key makes a step this kind, and given says that the step has it.
	key
	given bool
	// settings names those of Step.settings that go with the kind.
	settings []string
	// check validates the key's value. It may be nil.
	check func(v *validator, at place, s sight)
	// children is set for a group. For any other kind, shape is how the graph draws it.
	children *[]Step
	shape    shape
}

// shape is a node of the graph: Mermaid's brackets, and what the step does in a few words.
type shape struct{ open, close, caption string }

// kinds is the table of the kinds of step.
func (s *Step) kinds() []kind {
	return []kind{s.doKind(), s.waitKind(), s.sleepKind(), s.emitKind(), s.failKind(), s.setKind(), s.sagaKind(), s.lockKind(),
		groupKind("steps", "Runs these one after another.", &s.Steps),
		groupKind("parallel", "Runs these at the same time.", &s.Parallel),
		groupKind("race", "Runs these at the same time; the first to succeed wins, and the others are compensated.", &s.Race).added(),
	}
}

func (k kind) added() kind {
	k.key = k.key.added()
	return k
}

// givenKinds returns the kinds whose key the step has. A valid step has one.
func (s *Step) givenKinds() []kind {
	return slices.DeleteFunc(s.kinds(), func(k kind) bool { return !k.given })
}

func (s *Step) doKind() kind {
	return kind{
		key: text("do", "Calls service.action.", &s.Do).described(defined("action")), given: s.Do != "",
		settings: []string{"with", "timeout", "deadline", "retry", "compensate", "on_error", "pivot", "await"},
		check:    func(v *validator, at place, _ sight) { v.action(at, s.Do) },
		shape:    shape{"[", "]", s.Do},
	}
}

func (s *Step) waitKind() kind {
	return kind{
		key: text("wait", "Waits for the signal of this name.", &s.Wait), given: s.Wait != "",
		settings: []string{"timeout", "compensate", "on_error", "consume"},
		check:    func(v *validator, at place, here sight) { v.signal(at, s.Wait, here) },
		shape:    shape{"[/", "/]", "wait for " + s.Wait},
	}
}

func (s *Step) sleepKind() kind {
	length := lengthOrTemplate("sleep", "Pauses for a while, or until a time.", &s.Sleep, &s.SleepExpr)
	until := section("sleep", length.doc, "sleep", func() []key {
		return []key{text("until", "The time when the pause ends.", &s.SleepUntil).require().added()}
	})
	k := kind{
		key: until.orShort(length.schema, length.read), given: s.Sleep != 0 || s.SleepExpr != "" || s.SleepUntil != "",
		check: func(v *validator, at place, here sight) {
			v.computedDuration(at, s.Sleep, s.SleepExpr, here)
			v.time(at.to("until"), s.SleepUntil, here)
			if s.SleepUntil != "" && length.write() != nil {
				v.mistake(at, "set one of them", "sleep has both a length and an end")
			}
		},
		shape: shape{"(", ")", "sleep until " + s.SleepUntil},
	}
	if s.SleepUntil == "" {
		k.write, k.shape.caption = length.write, fmt.Sprint("sleep ", length.write())
	}
	return k
}

func (s *Step) emitKind() kind {
	k := kind{
		key: optional("emit", "Publishes a CloudEvent.", "emit", &s.Emit, (*Emit).keys), given: s.Emit != nil,
		settings: []string{"with", "timeout", "deadline", "retry", "compensate", "on_error", "await"},
		check:    func(v *validator, at place, here sight) { v.emit(at, *s.Emit, here) },
	}
	if k.given {
		k.shape = shape{">", "]", "emit " + s.Emit.Type}
	}
	return k
}

func (s *Step) failKind() kind {
	k := kind{
		key: optional("fail", "Fails the saga. A lone value is the error's code.", "fail", &s.Fail, (*Fail).keys).
			orShort(jsonObject{"type": "string", "minLength": 1}, func(v value) { s.Fail = &Fail{Code: v.Word()} }),
		given: s.Fail != nil,
		check: func(v *validator, at place, here sight) {
			v.code(at.to("code"), s.Fail.Code)
			v.text(at.to("code"), s.Fail.Code, here)
			v.template(at.to("message"), s.Fail.Message, here)
			v.template(at.to("details"), s.Fail.Details, here)
		},
	}
	if k.given {
		k.shape = shape{"{{", "}}", "fail with " + s.Fail.Code}
	}
	return k
}

func (s *Step) setKind() kind {
	return kind{
		key: data("set", "Gives this value as the step's output.", &s.Set).added(), given: s.Set != nil,
		settings: []string{"compensate"},
		check:    func(v *validator, at place, here sight) { v.template(at, s.Set, here) },
		shape:    shape{"(", ")", "set a value"},
	}
}

func (s *Step) sagaKind() kind {
	return kind{
		key: text("saga", "Runs the saga of this name as a child.", &s.Saga).described(defined("name")).added(), given: s.Saga != "",
		settings: []string{"with", "compensate", "on_error"},
		check:    func(v *validator, at place, _ sight) { v.name(at, "the child's name", s.Saga) },
		shape:    shape{"[[", "]]", "saga " + s.Saga},
	}
}

func (s *Step) lockKind() kind {
	return kind{
		key: data("lock", "Takes a key, or a list of keys, until the saga has ended.", &s.Lock).
			described(jsonObject{"type": []string{"string", "number", "array"}}).added(),
		given:    s.Lock != nil,
		settings: []string{"timeout", "on_error", "permits"},
		check:    func(v *validator, at place, here sight) { v.lock(at, s.Lock, s.Permits, here) },
		shape:    shape{"[/", "/]", fmt.Sprint("lock ", s.Lock)},
	}
}

func groupKind(name, doc string, children *[]Step) kind {
	return kind{key: steps(name, doc, children), given: len(*children) > 0, settings: []string{"rollback", "on_error"}, children: children}
}
