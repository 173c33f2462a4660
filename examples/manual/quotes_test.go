package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

// A test may have more lines between those of a snippet, such as the checks of errors. The snippet of a migration is in
// sagatest, beside its export.
func TestEachPageQuotesItsTests(t *testing.T) {
	for _, page := range []string{"participant", "repair", "testing"} {
		snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/"+page+".md"), -1)
		if len(snippets) == 0 {
			t.Errorf("%s.md has no snippets", page)
		}
		for _, snippet := range snippets {
			rest, found := words(read(t, page+"_test.go")+read(t, "../../sagatest/migrate_test.go")), false
			for line := range strings.Lines(snippet[1]) {
				if _, rest, found = strings.Cut(rest, words(line)); !found {
					t.Errorf("%s_test.go lacks this line of %[1]s.md: %s", page, line)
					break
				}
			}
		}
	}
}
