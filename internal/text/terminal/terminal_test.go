package terminal_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/internal/text/terminal"
)

var awkward = []string{"", "plain-1", "a b", "it's", `"$HOME" \n *`, "Ünï/çode", "\x1b[2J\u009b\u202e\r\n\t\x7f1"}

func TestTextKeepsJSONTheSameValue(t *testing.T) {
	for _, want := range awkward {
		encoded, _ := json.Marshal(want)
		var got string
		shown := terminal.Text(string(encoded))
		if err := json.Unmarshal([]byte(shown), &got); err != nil || got != want || strings.ContainsAny(shown, "\x1b\u009b\u202e\r\n\x7f") {
			t.Errorf("%q became %q: %v", want, shown, err)
		}
	}
}

func TestAShellReadsAQuotedWordBack(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	for _, want := range awkward {
		word := terminal.Quote(want)
		got, err := exec.Command("bash", "-c", "printf '[%s]' "+word).Output()
		if err != nil || string(got) != "["+want+"]" || terminal.Text(word) != word {
			t.Errorf("%q was quoted as %q, and read as %q: %v", want, word, got, err)
		}
	}
}
