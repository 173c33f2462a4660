package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxSourceBytes = 8 << 10

// Segment is a piece of a template's string: literal text, or the source of an expression.
type Segment struct {
	Text       string
	Expression bool
}

// Split cuts a string at its ${…} expressions. "$${" stands for a literal "${".
func Split(s string) ([]Segment, error) {
	var segments []Segment
	for s != "" {
		before, after, found := strings.Cut(s, "${")
		if found && strings.HasSuffix(before, "$") {
			segments, s = append(segments, Segment{Text: before + "{"}), after
			continue
		}
		if before != "" {
			segments = append(segments, Segment{Text: before})
		}
		if !found {
			break
		}
		end := closingBrace(after)
		if end < 0 {
			return nil, &Error{Source: after, Err: errors.New("the expression has no closing }"),
				Hint: `check its braces and quotes; in YAML's {…} and […], quote the whole "${…}"; write $${ for a literal ${`}
		}
		if end > maxSourceBytes {
			return nil, &Error{Source: after, Err: fmt.Errorf("the expression is longer than %d KiB", maxSourceBytes>>10)}
		}
		segments, s = append(segments, Segment{Text: after[:end], Expression: true}), after[end+1:]
	}
	return segments, nil
}

func closingBrace(s string) int {
	depth := 0
	for i := 0; i < len(s); i = max(i+1, skipOpaque(s, i)) {
		switch s[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

// skipOpaque returns the end of the string literal, quoted name or comment that begins at i, or i if none does.
func skipOpaque(s string, i int) int {
	if strings.HasPrefix(s[i:], "//") {
		if end := strings.IndexByte(s[i:], '\n'); end >= 0 {
			return i + end
		}
		return len(s)
	}
	if s[i] != '"' && s[i] != '\'' && s[i] != '`' {
		return i
	}
	quote := s[i : i+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(s[i:], triple) {
		quote = triple
	}
	raw := i > 0 && s[i-1]|0x20 == 'r'
	for i += len(quote); i < len(s); i++ {
		if strings.HasPrefix(s[i:], quote) {
			return i + len(quote)
		}
		if s[i] == '\\' && !raw {
			i++
		}
	}
	return len(s)
}

var (
	memberToken = regexp.MustCompile(`^((?:steps|errors)\.\??)([\w-]+)`)
	wordToken   = regexp.MustCompile(`^(?:[A-Za-z_]\w*|0[xX]\w*|\d+[uU])`)
	numberToken = regexp.MustCompile(`^(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?`)
)

// prepare rewrites the two things that CEL's parser would misread: a decimal literal, which it would make a float,
// and a step's name, which may hold a hyphen or begin with a digit.
// It reports whether such a name follows a .?, which the first edition could not read.
func prepare(source string) (prepared string, added bool) {
	const maxPlainDigits = 18
	var out strings.Builder
	for i := 0; i < len(source); {
		rest := source[i:]
		token := source[i:skipOpaque(source, i)]
		if token != "" {
			out.WriteString(token)
		} else if m := memberToken.FindStringSubmatch(rest); m != nil && (i == 0 || source[i-1] != '.') && !strings.HasPrefix(rest[len(m[0]):], "(") {
			token = m[0]
			added = added || strings.HasSuffix(m[1], "?") && !plainName(m[2])
			out.WriteString(m[1] + "`" + m[2] + "`")
		} else if token = wordToken.FindString(rest); token != "" {
			out.WriteString(token)
		} else if token = numberToken.FindString(rest); len(token) > maxPlainDigits || strings.ContainsAny(token, ".eE") {
			out.WriteString(` decimal("` + token + `")`)
		} else {
			token = rest[:max(len(token), 1)]
			out.WriteString(token)
		}
		i += len(token)
	}
	return out.String(), added
}

// plainName reports whether CEL's parser reads a step's name as it is.
func plainName(name string) bool {
	return wordToken.FindString(name) == name && name[0] > '9' && !slices.Contains([]string{"in", "true", "false", "null"}, name)
}
