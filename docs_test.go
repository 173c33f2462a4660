package sagajet_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestThePagesQuoteCodeThatRuns(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	for page, source := range map[string]string{
		"docs/go.md": read("example_test.go") + read("example_language_test.go"), "README.md": read("examples/transfer/main.go"),
	} {
		snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(page), -1)
		if len(snippets) == 0 {
			t.Errorf("%s has no snippets", page)
		}
		for _, snippet := range snippets {
			if !strings.Contains(words(source), words(snippet[1])) {
				t.Errorf("this is in %s, and in no code that runs:\n%s", page, snippet[1])
			}
		}
	}
}
