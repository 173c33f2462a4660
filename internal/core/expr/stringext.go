package expr

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"
)

// stringFunctions are the rest of CEL's string extensions. A position counts code points.
var stringFunctions = map[string]function{
	"charAt":        {"text.charAt(position)", 2, 2, charAt},
	"indexOf":       {"text.indexOf(part, from)", 2, 3, position(false)},
	"lastIndexOf":   {"text.lastIndexOf(part, from)", 2, 3, position(true)},
	"split":         {"text.split(separator), or with a limit after it", 3, 3, limited(splitAtMost)},
	"replace":       {"text.replace(old, new), or with a limit after them", 4, 4, limited(replaceAtMost)},
	"format":        {`"%s owes %.2f".format([name, amount])`, 2, 2, format},
	"strings.quote": {"strings.quote(text)", 1, 1, onStrings(quote)},
}

var errPosition = errors.New("the position is outside the string")

func (r *run) runes(v *Value) ([]rune, error) {
	text, err := r.texts([]*Value{v})
	if err == nil {
		err = r.spendBytes(4 * len(text[0]))
	}
	if err != nil {
		return nil, err
	}
	return []rune(text[0]), nil
}

func charAt(r *run, args []*Value) (*Value, error) {
	runes, errText := r.runes(args[0])
	at, errAt := r.integer(args[1])
	if at < 0 || at > len(runes) || errText != nil || errAt != nil {
		return nil, cmp.Or(errText, errAt, errPosition)
	}
	return stringValue(string(runes[at:min(at+1, len(runes))])), nil
}

// position finds the first match that begins at a position or after it or, backwards, the last one up to it.
func position(backwards bool) func(*run, []*Value) (*Value, error) {
	return func(r *run, args []*Value) (*Value, error) {
		runes, errText := r.runes(args[0])
		part, errPart := r.texts(args[1:2])
		from := 0
		if backwards {
			from = len(runes)
		}
		from, errFrom := r.integerOr(args[2:], from)
		if err := cmp.Or(errText, errPart, errFrom); err != nil || from < 0 || from > len(runes) {
			return nil, cmp.Or(err, errPosition)
		}
		search, skipped := strings.Index, from
		if backwards {
			search, skipped = strings.LastIndex, 0
			runes = runes[:min(from+utf8.RuneCountInString(part[0]), len(runes))]
		}
		text := string(runes[skipped:])
		at := search(text, part[0])
		if at >= 0 {
			at = skipped + utf8.RuneCountInString(text[:at])
		}
		return intValue(at), r.spend(numberCost)
	}
}

// limited gives f some strings and, from the last argument, a limit. One below zero is no limit.
func limited(f func(r *run, args []string, limit int) (*Value, error)) func(*run, []*Value) (*Value, error) {
	return func(r *run, args []*Value) (*Value, error) {
		texts, errTexts := r.texts(args[:len(args)-1])
		limit, errLimit := r.integer(args[len(args)-1])
		if err := cmp.Or(errTexts, errLimit); err != nil {
			return nil, err
		}
		if most := strings.Count(texts[0], texts[1]) + 1; limit < 0 || limit > most {
			limit = most
		}
		return f(r, texts, limit)
	}
}

func splitAtMost(r *run, args []string, limit int) (*Value, error) {
	if err := r.spend(2 * limit); err != nil {
		return nil, err
	}
	var items []*Value
	for _, part := range strings.SplitN(args[0], args[1], limit) {
		items = append(items, stringValue(part))
	}
	return listValue(items), nil
}

func replaceAtMost(r *run, args []string, limit int) (*Value, error) {
	if err := r.spendBytes(limit * (len(args[2]) + 1)); err != nil {
		return nil, err
	}
	return stringValue(strings.Replace(args[0], args[1], args[2], limit)), nil
}

var escapes = strings.NewReplacer("\a", `\a`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\v", `\v`, `\`, `\\`, `"`, `\"`)

func quote(r *run, args []string) (*Value, error) {
	if err := r.spendBytes(2 * len(args[0])); err != nil {
		return nil, err
	}
	return stringValue(`"` + escapes.Replace(args[0]) + `"`), nil
}
