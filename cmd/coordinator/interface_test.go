package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var record = flag.Bool("record", false, "add new commands and flags to testdata/interface.txt")

// commandLineInterface lists all that a script can depend on: commands, aliases, arguments, flags and variables.
func commandLineInterface() (lines []string) {
	var visit func(path string, node *kong.Node)
	visit = func(path string, node *kong.Node) {
		add := func(format string, args ...any) { lines = append(lines, path+fmt.Sprintf(format, args...)) }
		add("")
		for _, alias := range node.Aliases {
			add(" is also %s", alias)
		}
		for i := range node.Positional {
			add(" takes argument %d", i+1)
		}
		for _, f := range node.Flags {
			if f.IsBool() {
				add(" --%s", f.Name)
			} else {
				add(" --%s VALUE", f.Name)
			}
			if f.Short != 0 {
				add(" --%s is also -%c", f.Name, f.Short)
			}
			if f.Tag.Negatable != "" {
				add(" --no-%s", f.Name)
			}
			for _, variable := range f.Envs {
				add(" --%s is also %s", f.Name, variable)
			}
		}
		for _, child := range node.Children {
			visit(path+" "+child.Name, child)
		}
	}
	visit("coordinator", newParser(new(cli)).Model.Node)
	return lines
}

func TestNoCommandOrFlagDisappears(t *testing.T) {
	const path = "testdata/interface.txt"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised, today := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), commandLineInterface()
	for _, line := range promised {
		if !slices.Contains(today, line) {
			t.Errorf("this is gone, and scripts may depend on it: %s", line)
		}
	}
	added := slices.DeleteFunc(today, func(line string) bool { return slices.Contains(promised, line) })
	if *record {
		all := slices.Sorted(slices.Values(append(promised, added...)))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Errorf("%s lacks %q: run `go test ./cmd/coordinator -run Disappears -record`", path, added)
	}
}
