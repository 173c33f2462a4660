package saga

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/expr"
	"github.com/sagajet/sagajet/internal/text/duration"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/internal/text/suggest"
)

// maxConstantCost bounds the work of evaluating all of a file's constant expressions.
const maxConstantCost = 4 * expr.MaxCost

// unmarked matches text that looks like an expression in another tool's syntax, or in none.
var unmarked = regexp.MustCompile(`^(?:\$\.?|\{\{ *\.?|\{)?(?:input|steps|item|output|event)\.[\w.-]+(?: *\}\}?)?$`)

// sight says what a template can see. With no step and no event, it is the saga's output, which sees every step.
type sight struct {
	step                 *entry
	item, undoing, event bool
}

// template checks a value whose strings may hold expressions.
func (v *validator) template(at place, value any, s sight) (plain any, ok bool) {
	if value == nil {
		return nil, true
	}
	raw, err := jsonx.Marshal(value)
	if err == nil {
		err = events.CheckPayload("it", raw)
	}
	if err == nil {
		err = decodeExactly(raw, &plain)
	}
	if err != nil {
		v.mistake(at, "keep it to what JSON can hold, and small", "%s: %v", at.key(), err)
		return nil, false
	}
	v.walk(at, plain, s)
	return plain, true
}

func (v *validator) walk(at place, value any, s sight) {
	switch value := value.(type) {
	case string:
		v.expression(at, value, s)
	case []any:
		for i, item := range value {
			v.walk(place{at.path.at(i), at.owner}, item, s)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if hasExpression(key) {
				v.warn(at.to(key), "build the whole map in one expression", "the key %.80q is not evaluated", key)
			}
			v.walk(at.to(key), value[key], s)
		}
	}
}

// checked is a string's template and, if it reads no variable, its value.
type checked struct {
	*expr.Template
	constant json.RawMessage
}

// expression checks one string of a template. It returns nil if that has no expression, or a faulty one.
func (v *validator) expression(at place, text string, s sight) *checked {
	if !hasExpression(text) || v.full() {
		if unmarked.MatchString(text) {
			v.warn(at, "an expression is written ${"+strings.Trim(text, "${}. ")+"}", "%.80q is sent as text", text)
		}
		return nil
	}
	t, err := expr.Compile(text)
	c := &checked{Template: t}
	if err == nil && len(t.Refs()) == 0 {
		c.constant, err = v.evaluate(t)
	}
	if fault := (*expr.Error)(nil); errors.As(err, &fault) {
		if fault.Hint == "" {
			fault.Hint = "it would fail in every saga"
		}
		v.mistake(at, fault.Hint, "%s", fault.Cause())
		return nil
	} else if err != nil {
		v.mistake(at, "compute less in the definition", "%v", err)
		return nil
	}
	for _, ref := range distinct(t.Refs()) {
		v.reference(at, ref, s)
	}
	if strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}\n") && strings.Count(text, "${") == 1 {
		v.warn(at, "begin the block with >- or |- to get the expression's own value", "the line break at the end makes this value text")
	}
	return c
}

// distinct gives each reference once. One has(…) is taken to guard every use in the same string.
func distinct(refs []expr.Ref) []expr.Ref {
	var once []expr.Ref
	index := map[[2]string]int{}
	for _, ref := range refs {
		name := [2]string{ref.Variable, ref.Member}
		if i, seen := index[name]; seen {
			once[i].Tested = once[i].Tested || ref.Tested
		} else {
			index[name], once = len(once), append(once, ref)
		}
	}
	return once
}

func (v *validator) evaluate(t *expr.Template) (json.RawMessage, error) {
	if v.cost > maxConstantCost {
		return nil, errors.New("the constant expressions cost too much together")
	}
	value, cost, err := t.EvalConstant()
	if v.cost += cost; err != nil {
		return nil, err
	}
	return value, events.CheckPayload("the value", value)
}

// text checks a template that has to give text.
func (v *validator) text(at place, text string, s sight) *expr.Template {
	c := v.expression(at, text, s)
	if c == nil {
		if literal, err := expr.Compile(text); err == nil {
			return literal
		}
		return nil
	}
	if c.constant != nil && c.constant[0] != '"' {
		v.mistake(at, "use string(…)", "%s must give text", at.key())
	}
	return c.Template
}

func (v *validator) signal(at place, name string, s sight) {
	if name == "" {
		return
	}
	if v.text(at, name, s); !hasExpression(name) && events.CheckSignal(name, nil) != nil {
		v.mistake(at, "shorten it", "%v", events.CheckSignal(name, nil))
	}
}

func (v *validator) condition(at place, text string, s sight) {
	if text == "" {
		return
	}
	if !hasExpression(text) {
		v.mistake(at, "write ${"+clip(text)+"}", "when must be an expression")
		return
	}
	switch c := v.expression(at, text, s); {
	case c == nil:
	case !c.IsExpression():
		v.mistake(at, "put the whole condition inside one ${…}", "when gives text, not true or false")
	case c.constant != nil && string(c.constant) != "true" && string(c.constant) != "false":
		v.mistake(at, "compare it with something", "when must give true or false")
	}
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > 80 {
		return string(runes[:80]) + "…"
	}
	return text
}

func (v *validator) computedDuration(at place, fixed time.Duration, text string, s sight) {
	if text == "" {
		return
	}
	if fixed != 0 || !hasExpression(text) {
		v.mistake(at, "set only the fixed duration, or only a template with ${…}", "%s is not one duration or one expression", at.key())
		return
	}
	if c := v.expression(at, text, s); c != nil && c.constant != nil {
		var value string
		_ = json.Unmarshal(c.constant, &value) // any other value fails as the empty text does
		if _, err := duration.Parse(value); err != nil {
			v.mistake(at, `it must give text such as "90s"`, "%s gives no duration", at.key())
		}
	}
}

// list checks a for_each, and returns how many items it has, or 1 if that depends on the saga.
func (v *validator) list(at place, value any, s sight) int {
	const hint = "write a list, or one expression such as ${input.items}"
	text, isText := value.(string)
	if isText && !hasExpression(text) {
		v.mistake(at, hint, "for_each must be a list")
		return 1
	}
	if !isText {
		plain, ok := v.template(at, value, s)
		items, isList := plain.([]any)
		if ok && !isList {
			v.mistake(at, hint, "for_each must be a list")
			return 1
		}
		return len(items)
	}
	c := v.expression(at, text, s)
	if c == nil || (c.IsExpression() && c.constant == nil) {
		return 1
	}
	items, isList := expr.NewValue(c.constant).Items()
	if !isList {
		v.mistake(at, hint, "for_each must give a list")
		return 1
	}
	return len(items)
}

func (v *validator) reference(at place, ref expr.Ref, s sight) {
	switch name := ref.Variable; {
	case s.event && name != "event":
		v.mistake(at, "a trigger sees only event, as in ${event.data.order}", "%s is not available here", name)
	case !s.event && name == "event":
		v.mistake(at, "the data of the event that started the saga is input", "event is available only in a trigger")
	case (name == "item" || name == "index") && !s.item:
		v.mistake(at, "add for_each to this step, or to a group around it", "%s is available only inside for_each", name)
	case (name == "output" || name == "cause") && !s.undoing:
		v.mistake(at, "a step's output is steps.NAME, and its handled error is errors.NAME", "%s is available only in a compensation's with", name)
	case ref.Member == "":
	case name == "saga":
		v.member(at, ref, "id", "name")
	case name == "cause":
		v.member(at, ref, "step", "code", "message", "details")
	case name == "steps" || name == "errors":
		v.stepReference(at, ref, s)
	}
}

func (v *validator) member(at place, ref expr.Ref, members ...string) {
	if !slices.Contains(members, ref.Member) {
		v.mistake(at, suggest.Hint(ref.Member, members, "it has"), "%s has no field %.80q", ref.Variable, ref.Member)
	}
}

func (v *validator) stepReference(at place, ref expr.Ref, s sight) {
	reader, target, read := s.step, v.byName[ref.Member], ref.Variable+"."+ref.Member
	switch {
	case v.full():
	case target == nil:
		v.mistake(at, suggest.Hint(ref.Member, slices.Sorted(maps.Keys(v.byName)), "the steps are"), "there is no step %.80q", ref.Member)
	case reader == target && s.undoing:
		v.mistake(at, "use output and cause", "a compensation cannot read %s, which is its own step", read)
	case reader != nil && target.holds(reader):
		v.mistake(at, "read a step that comes before this one", "%s cannot have ended yet", read)
	case reader != nil && reader.beside(target):
		v.mistake(at, "put the two in one steps group, or read it after the parallel", "%s is in another branch, and may not have run yet", read)
	case reader != nil && target.order > reader.order:
		v.mistake(at, "move "+target.Name+" before this step", "%s cannot have run yet", read)
	case ref.Variable == "errors" && target.OnError.Then == "":
		v.mistake(at, "add on_error to "+target.Name, "%s never exists, since that step's errors are not handled", read)
	case !ref.Tested && mayBeMissing(ref, target, reader):
		v.warn(at, "test for it with has("+read+")", "%s may be missing, which would fail the saga", read)
	}
}

// mayBeMissing reports whether a step that is read may leave nothing, while no condition protects its reader.
func mayBeMissing(ref expr.Ref, target, reader *entry) bool {
	apart := func(e, other *entry) bool { return other == nil || !e.holds(other) }
	if reader.within(func(g *entry) bool { return g.When != "" && apart(g, target) }) != nil {
		return false
	}
	missing := target.OnError.Then != ""
	for g := target; g != nil && apart(g, reader); g = g.parent {
		if g.ForEach != nil && ref.Variable == "steps" {
			missing = false // the list has null in its place
			if when, err := expr.Compile(g.When); err != nil || when.Reads("item") || when.Reads("index") {
				continue
			}
		}
		missing = missing || g.When != ""
	}
	return missing
}
