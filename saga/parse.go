package saga

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/text/textfile"
)

// MaxBytes is the largest size of a definition's canonical form, in which aliases are expanded.
const MaxBytes = 512 << 10

const (
	// maxFileBytes leaves room for comments, indentation, UTF-16 and several definitions.
	maxFileBytes = 4 << 20
	// maxJSONEntries and maxYAMLEntries bound the memory that reading a file takes. YAML's reader needs far more of it.
	maxJSONEntries = 150_000
	maxYAMLEntries = 40_000
	maxDepth       = 160
)

// Parse reads the definitions in a YAML or JSON file, and validates them. The file's name is for messages.
// The error is of type [Problems].
func Parse(filename string, data []byte) ([]Definition, error) {
	definitions, problems := Lint(filename, data)
	if err := mistakesIn(problems); err != nil {
		return nil, err
	}
	return definitions, nil
}

// ParseFile is [Parse] for the file at path.
func ParseFile(path string) ([]Definition, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Lint is [Parse] with warnings. It returns the definitions that have no mistake, and every problem in the order of
// the file.
func Lint(filename string, data []byte) ([]Definition, []Problem) {
	r := &report{file: filename}
	var valid []Definition
	defined := map[string]int{}
	for _, document := range readDocuments(r, data) {
		before := r.mistakes
		d, readable := decodeSaga(r, document)
		if !readable {
			continue
		}
		validate(r, d, document)
		if line, taken := defined[d.Name]; taken && d.Name != "" {
			at, _ := document.locate(path{"name"})
			r.refuse(at, "keep one, or rename it", "the saga %.80q is defined on line %d already", d.Name, line)
		} else {
			defined[d.Name] = document.line
		}
		if r.mistakes == before && !r.full() && !document.damaged() {
			valid = append(valid, d)
		}
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return valid, r.problems
}

// readDocuments returns one tree for each definition in the file.
func readDocuments(r *report, data []byte) []*node {
	start := position{1, 1}
	if len(data) > maxFileBytes {
		r.refuse(start, "pass large data in the saga's input", "the file is larger than %d MiB; a definition may have %d KiB",
			maxFileBytes>>20, MaxBytes>>10)
		return nil
	}
	text, err := textfile.Decode(data)
	if notText := (*textfile.Error)(nil); errors.As(err, &notText) {
		r.refuse(position{notText.Line, 1}, "", "%s", notText.Cause)
		return nil
	}
	var documents []*node
	for _, top := range readTrees(r, text) {
		if top.kind == listKind {
			documents = append(documents, top.items...)
		} else if top.kind != nullKind {
			documents = append(documents, top)
		}
	}
	if len(documents) == 0 && r.mistakes == 0 {
		r.refuse(start, "a saga needs a name and steps", "the file defines no saga")
	}
	return documents
}

// readTrees reads JSON as JSON, since YAML would forgive it a missing quote or colon and read something else.
func readTrees(r *report, text []byte) []*node {
	plain := blankJSONExtras(text)
	if first := bytes.TrimSpace(plain); len(first) > 0 && (first[0] == '{' || first[0] == '[') {
		if strings.HasPrefix(strings.ToLower(filepath.Ext(r.file)), ".json") || jsonFault(plain) == nil {
			return readJSON(r, plain)
		}
	}
	return readYAML(r, text)
}

// shallow refuses a value that is nested too deep.
func shallow(r *report, n *node) bool {
	if n.depth > maxDepth {
		r.refuse(n.position, "flatten it", "the definition is nested more than %d deep", maxDepth)
	}
	return n.depth <= maxDepth
}

// fewEntries refuses a file with too many keys and list items. It counts their marks, with no parsing.
func fewEntries(r *report, text []byte, limit int) bool {
	count := 0
	for _, mark := range []string{",", ":", "[", "{", "? ", "?\n", "- ", "-\n", "?\t", "-\t"} {
		count += bytes.Count(text, []byte(mark))
	}
	if count > limit {
		r.refuse(position{1, 1}, "pass large data in the saga's input", "the file has more than %d keys and values", limit)
	}
	return count <= limit
}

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
	if format := n.format(); format > edition.Newest {
		r.refuse(n.field("format").position, "upgrade sagajet", "the definition has format %d, and this build reads up to %d", format, edition.Newest)
		return d, false
	}
	// A tool that follows YAML 1.1 rewrites the key on as true.
	if f := n.field("true"); f != nil && n.field("on") == nil {
		f.key = "on"
	}
	v.withoutExtensions().fields("a saga", d.keys()...)
	return d, true
}

// withoutExtensions hides the keys that are for editors and for holding anchors.
func (v value) withoutExtensions() value {
	rest := *v.node
	rest.fields = slices.DeleteFunc(slices.Clone(rest.fields), func(f *field) bool { return f.key == "$schema" || strings.HasPrefix(f.key, "x-") })
	return value{v.report, &rest, v.name}
}

// format returns the format that a definition names, or zero.
func (n *node) format() (format int) {
	if f := n.field("format"); f != nil {
		format, _ = strconv.Atoi(f.value.text) // the key itself reports what is no number
	}
	return format
}
