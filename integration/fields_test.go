package integration

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var recordFields = flag.Bool("record-fields", false, "add today's JSON fields to testdata/fields.txt")

// formatPackages hold the types that are stored, sent, or printed as JSON.
var formatPackages = []string{
	"client", "events", "httpapi", "replay", "saga", "internal/access", "internal/bank", "internal/catalog", "internal/doctor", "internal/guard",
	"internal/machine", "internal/members", "internal/parked", "internal/record",
}

// jsonFields returns "package Type field" for each tagged field of a named type.
func jsonFields(t *testing.T) map[string]bool {
	fields := map[string]bool{}
	for _, dir := range formatPackages {
		paths, err := filepath.Glob(filepath.Join("..", dir, "*.go"))
		must(t, err)
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			must(t, err)
			for node := range ast.Preorder(file) {
				named, ok := node.(*ast.TypeSpec)
				if !ok {
					continue
				}
				for inner := range ast.Preorder(named.Type) {
					if field, ok := inner.(*ast.Field); ok && field.Tag != nil {
						if name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ","); name != "" && name != "-" {
							fields[dir+" "+named.Name.Name+" "+name] = true
						}
					}
				}
			}
		}
	}
	return fields
}

// A sample can show that old data opens, but not that no rare field of it is dropped.
func TestNoStoredOrSentFieldIsRenamedOrRemoved(t *testing.T) {
	const path = "testdata/fields.txt"
	text, err := os.ReadFile(path)
	must(t, err)
	fields := jsonFields(t)
	unrecorded := maps.Clone(fields)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); !fields[line] {
			t.Errorf("%q is gone, and users' data has it; if only the Go type was renamed or moved, edit %s", line, path)
		}
		delete(unrecorded, line)
	}
	if *recordFields && !t.Failed() {
		must(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(maps.Keys(fields)), "\n")+"\n"), 0o644))
	} else if len(unrecorded) > 0 {
		t.Errorf("new fields are promises too: record %v with -record-fields", slices.Sorted(maps.Keys(unrecorded)))
	}
}
