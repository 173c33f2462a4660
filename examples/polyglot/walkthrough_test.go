package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheWalkthroughOfTheBridgePageEndsAsItSays(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/bridge.md")
	must(t, err)
	block := func(language string) string {
		return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)[1])
	}
	o, coordinator, definition := newOutput(t), program(t, "coordinator"), filepath.Join(t.TempDir(), "order.yaml")
	must(t, os.WriteFile(definition, []byte(block("yaml")), 0o600))
	local := strings.NewReplacer("order.yaml", definition, "http://127.0.0.1:8081", o.startBank(python(t), "python/bank.py"), "'", "")
	arguments := func(line string, more ...string) (args []string) {
		for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(strings.TrimPrefix(line, "$ "), -1)[1:] {
			args = append(args, local.Replace(word))
		}
		return append(args, more...)
	}

	commands := strings.Split(block("sh"), "\n")
	o.start(coordinator, arguments(commands[0], "--data", t.TempDir(), "--listen", "127.0.0.1:0")...)
	server := o.await(`nats=(\S+) `, 1)
	o.await(`msg=(ready)`, 1)
	if printed, code := finish(t, coordinator, arguments(commands[1], "-s", server)...); code != 3 || !strings.Contains(printed, "is compensated") {
		t.Errorf("the start ended with %d: %s", code, printed)
	}
	if got := strings.Join(o.all(`^((?:debit|refund) .*)$`), ", "); got != "debit ann 19.90, refund ann 19.90" {
		t.Errorf("the bank did: %s", got)
	}

	check, transcript, _ := strings.Cut(block("console"), "\n")
	want := strings.TrimSpace(strings.Replace(transcript, "Go ahead? [y/N] y\n", "", 1))
	if printed, _ := finish(t, coordinator, arguments(check, "-s", server, "--yes")...); printed != want {
		t.Errorf("the check printed:\n%s", printed)
	}
}
