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
	for page, source := range map[string]string{"docs/go.md": "example_test.go", "README.md": "examples/transfer/main.go"} {
		snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(page), -1)
		if len(snippets) == 0 {
			t.Errorf("%s has no snippets", page)
		}
		for _, snippet := range snippets {
			if !strings.Contains(words(read(source)), words(snippet[1])) {
				t.Errorf("this is in %s, and not in %s:\n%s", page, source, snippet[1])
			}
		}
	}
}
