// Package document reads YAML and JSON files, as people write them, into trees that know their lines. It reports every
// mistake in a file, each with a remedy. Definitions and service files are both read with it.
package document

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"

	"github.com/sagajet/sagajet/internal/text/textfile"
)

const (
	// MaxFileBytes leaves room for comments, indentation, UTF-16 and several definitions.
	MaxFileBytes = 4 << 20
	// MaxBytes is the most that aliases may add to a file, and the size of the largest definition.
	MaxBytes = 512 << 10
	// maxJSONEntries and maxYAMLEntries bound the memory that reading a file takes. YAML's reader needs far more of it.
	maxJSONEntries = 150_000
	maxYAMLEntries = 40_000
	maxDepth       = 160
)

// Read returns one tree for each document in the file. A list at the top is a list of documents.
func (r *Report) Read(data []byte) (documents []*Node) {
	if len(data) > MaxFileBytes {
		r.Refuse(Position{1, 1}, "pass large data in the saga's input", "the file is larger than %d MiB; a definition may have %d KiB",
			MaxFileBytes>>20, MaxBytes>>10)
		return nil
	}
	text, err := textfile.Decode(data)
	if notText := (*textfile.Error)(nil); errors.As(err, &notText) {
		r.Refuse(Position{notText.Line, 1}, "", "%s", notText.Cause)
		return nil
	}
	for _, top := range readTrees(r, text) {
		if top.Kind == List {
			documents = append(documents, top.Items...)
		} else if top.Kind != Null {
			documents = append(documents, top)
		}
	}
	return documents
}

// readTrees reads JSON as JSON, since YAML would forgive it a missing quote or colon and read something else.
func readTrees(r *Report, text []byte) []*Node {
	plain := blankJSONExtras(text)
	if first := bytes.TrimSpace(plain); len(first) > 0 && (first[0] == '{' || first[0] == '[') {
		if strings.HasPrefix(strings.ToLower(filepath.Ext(r.File)), ".json") || jsonFault(plain) == nil {
			return readJSON(r, plain)
		}
	}
	return readYAML(r, text)
}

// shallow refuses a value that is nested too deep.
func shallow(r *Report, n *Node) bool {
	if n.depth > maxDepth {
		r.Refuse(n.Position, "flatten it", "the definition is nested more than %d deep", maxDepth)
	}
	return n.depth <= maxDepth
}

// fewEntries refuses a file with too many keys and list items. It counts their marks, with no parsing.
func fewEntries(r *Report, text []byte, limit int) bool {
	count := 0
	for _, mark := range []string{",", ":", "[", "{", "? ", "?\n", "- ", "-\n", "?\t", "-\t"} {
		count += bytes.Count(text, []byte(mark))
	}
	if count > limit {
		r.Refuse(Position{1, 1}, "pass large data in the saga's input", "the file has more than %d keys and values", limit)
	}
	return count <= limit
}
