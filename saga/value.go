package saga

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagajet/sagajet/internal/text/duration"
	"github.com/sagajet/sagajet/internal/text/suggest"
)

// value is a node that is being read as part of a definition. After a mistake its methods give a stand-in, so that
// the rest can still be checked.
type value struct {
	*report
	*node
	// name is the key that holds it.
	name string
}

// elsewhere gives our word for what other tools call otherwise.
var elsewhere = map[string]string{
	"action": "do", "call": "do", "run": "do", "undo": "compensate", "compensation": "compensate", "if": "when",
	"condition": "when", "input": "with", "args": "with", "params": "with", "data": "with", "retries": "retry",
	"max_attempts": "attempts", "maxAttempts": "attempts", "interval": "delay", "each": "for_each", "triggers": "on",
	"catch": "on_error", "id": "name", "topic": "subject",
}

var switchWords = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// nullMeansAbsent holds the keys that take data, but for which a null in a file means that they are left out.
var nullMeansAbsent = map[string]bool{"for_each": true, "details": true}

func (v value) refuse(hint, format string, args ...any) {
	if !v.faulty {
		v.report.refuse(v.position, hint, format, args...)
	}
	v.faulty = true
}

func (v value) fields(of string, keys ...key) {
	if v.kind != mapKind {
		v.refuse("its keys are "+strings.Join(namesOf(keys), ", "), "%s must be a map, not %s", of, v.kind)
		return
	}
	for _, f := range v.node.fields {
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == f.key })
		if i < 0 {
			if i = v.unknown(f, of, namesOf(keys)); i < 0 {
				continue
			}
		}
		child := value{v.report, f.value, f.key}
		switch {
		case child.kind == nullKind && (child.text == "" || f.key == "compensate"):
			// An undo that is missing by accident loses money, so nothing is assumed.
			child.faulty = true
			v.report.refuse(f.position, "give it one, or leave the key out", "%s has no value", f.key)
			keys[i].read(child)
		case child.kind != nullKind || (keys[i].isData && (v.canonical || !nullMeansAbsent[f.key])):
			keys[i].read(child)
		}
	}
}

func namesOf(keys []key) []string { return convert(keys, func(k key) string { return k.name }) }

// unknown reports a key, and returns the index of the one that it will be taken for, or -1.
func (v value) unknown(f *field, of string, names []string) int {
	if v.full() {
		return -1
	}
	meant := elsewhere[f.key]
	if !slices.Contains(names, meant) {
		meant = suggest.Closest(f.key, names)
	}
	hint := `did you mean "` + meant + `"?`
	if meant == "" {
		hint = "the keys are " + strings.Join(names, ", ")
	}
	v.report.refuse(f.position, hint, "%.80q is not a key of %s", f.key, of)
	if meant == "" || v.field(meant) != nil {
		f.value = &node{position: f.position, kind: nullKind, faulty: true}
		return -1
	}
	// Another tool's word may come with that tool's kind of value, which is not a second mistake.
	guessed := *f.value
	guessed.miskeyed, guessed.faulty = true, guessed.faulty || elsewhere[f.key] == meant
	f.key, f.value = meant, &guessed
	return slices.Index(names, meant)
}

// list takes a lone value for a list of one.
func (v value) list() []value {
	if v.kind != listKind {
		return []value{v}
	}
	return convert(v.items, func(n *node) value { return value{v.report, n, "an item of " + v.name} })
}

func (v value) string() string {
	switch {
	case !v.scalar():
		v.refuse("quote it, if it is meant as text", "%s must be text, not %s", v.name, v.kind)
	case v.trimmed() == "" && !v.canonical:
		v.refuse("give it a value, or leave the key out", "%s is empty", v.name)
	default:
		return v.trimmed()
	}
	return "?"
}

func (v value) count() int {
	whole, fraction, _ := strings.Cut(v.text, ".")
	n, err := strconv.ParseInt(whole, 10, 32)
	if err != nil || n < 1 || whole[0] == '0' || (fraction != "" && fraction != "0") {
		v.refuse("write plain digits, or leave it out for the default", "%s must be a whole number from 1 up", v.name)
		return 1
	}
	return int(n)
}

func (v value) duration() time.Duration {
	if !v.scalar() || hasExpression(v.text) {
		v.refuse("write one like 500ms, 1h30m, 2d or 30 seconds", "%s must be a fixed duration", v.name)
		return time.Second
	}
	d, err := duration.Parse(v.text)
	if err != nil {
		cause, hint, _ := strings.Cut(err.Error(), "; ")
		if hint == "" {
			hint = "write one like 500ms, 1h30m, 2d or 30 seconds"
		}
		v.refuse(hint, "%s: %s", v.name, cause)
		return time.Second
	}
	if d == 0 {
		v.refuse("give a length, or leave it out", "%s must be more than zero", v.name)
		return time.Second
	}
	return d
}

// data returns a template. A null is kept apart from one that is left out.
func (v value) data() any {
	if plain := v.plain(); plain != nil {
		return plain
	}
	return null
}

func (v value) plain() any {
	switch v.kind {
	case boolKind:
		return strings.EqualFold(v.text, "true")
	case numberKind:
		if bareFraction.MatchString(v.text) {
			return json.Number(strings.Replace(v.text, ".", "0.", 1))
		}
		return json.Number(v.text)
	case textKind:
		if v.doubt != "" {
			v.refuse("quote it, or write a plain decimal number", "%.40s %s", v.text, v.doubt)
		}
		return v.text
	case listKind:
		return append([]any{}, convert(v.list(), value.plain)...)
	case mapKind:
		object := make(map[string]any, len(v.node.fields))
		for _, f := range v.node.fields {
			object[f.key] = value{v.report, f.value, v.name}.plain()
		}
		return object
	}
	return nil
}

func (v value) flag() bool {
	on, known := switchWords[strings.ToLower(v.text)]
	if !known {
		v.refuse("write "+v.name+": true", "%s must be true or false", v.name)
	}
	return on || !known
}

func (v value) condition() string {
	if v.kind == boolKind {
		return "${" + strings.ToLower(v.text) + "}"
	}
	return v.string()
}

// prose is text that keeps its spaces, and may be empty.
func (v value) prose() string {
	if v.scalar() {
		return v.text
	}
	return v.string()
}

// trimmed drops the spaces that a person left around a value. The canonical form has none but those that are meant.
func (v value) trimmed() string {
	if v.canonical {
		return v.text
	}
	return strings.TrimSpace(v.text)
}
