package sagajet_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheGoPageQuotesCodeThatRuns(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	code := words(read("example_test.go"))
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("docs/go.md"), -1)
	if len(snippets) == 0 {
		t.Fatal("no snippets")
	}
	for _, snippet := range snippets {
		if !strings.Contains(code, words(snippet[1])) {
			t.Errorf("this is not in example_test.go:\n%s", snippet[1])
		}
	}
}
