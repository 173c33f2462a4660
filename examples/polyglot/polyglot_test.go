package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

func TestOneSagaRollsBackThroughThreeLanguagesInReverseOrder(t *testing.T) {
	t.Parallel()
	o, coordinator := newOutput(t), program(t, "coordinator")
	pybank, tsbank := o.startBank(python(t), "python/bank.py"), o.startBank("node", script(t, "bank.js"))
	// One bridge runs inside the coordinator, and the other beside its bank.
	o.start(coordinator, "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--sagas", "dinner.yaml",
		"--bridge", "pybank="+pybank)
	natsURL, api := o.await(`nats=(\S+) `, 1), o.await(`serving HTTP" http=(\S+)\n`, 1)
	sidecar := o.start(coordinator, "bridge", "-s", natsURL, "tsbank="+tsbank, "--health", "127.0.0.1:0")
	o.start(program(t, "polyglot"), natsURL)
	for _, url := range []string{api, o.await(`health checks" http=(\S+)\n`, 1)} {
		natstest.Eventually(t, url+" is ready", func() bool {
			response, err := http.Get(url + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}

	if got, _ := finish(t, "node", script(t, "start.js"), "dinner-1", "bistro", api); got != "completed" {
		t.Errorf("TypeScript's caller printed %s", got)
	}
	for _, caller := range [][]string{{python(t), "python/start.py"}, {"node", script(t, "start.js")}} {
		if got, _ := finish(t, caller[0], caller[1], "dinner-2", "closed", api); got != "compensated: step pay: account_closed" {
			t.Errorf("%s printed %s", caller[1], got)
		}
		if got, code := finish(t, caller[0], caller[1], "dinner-2", "other", api); code != 1 || !strings.Contains(got, "409") {
			t.Errorf("on a conflict, %s printed %s", caller[1], got)
		}
	}
	const debits = "debit ann 1990, debit bob 19.90, debit cat 1990, "
	want := debits + "credit bistro 5970, " + debits + "refund cat 1990, refund bob 19.90, refund ann 1990"
	if got := strings.Join(o.all(`^((?:debit|credit|refund) .*)$`), ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	// The check finds each compensation in the stored definition.
	for target, input := range map[string]string{"pybank.debit": `{"account":"test","amount":1}`, "tsbank.debit": `{"account":"test","cents":1}`} {
		args := []string{"check", "-s", natsURL, target, "--input", input}
		if got, code := finish(t, coordinator, args...); code != 2 || !strings.Contains(got, "real effects") {
			t.Errorf("with nobody to ask, the check ended with %d: %s", code, got)
		}
		if got, code := finish(t, coordinator, append(args, "--yes")...); code != 0 || strings.Count(got, "\npassed ") != 9 {
			t.Errorf("the check of %s ended with %d: %s", target, code, got)
		}
	}
	if got := strings.Join(o.all(`^(\w+) test 1$`), " "); got != "debit refund debit refund" {
		t.Errorf("the checks caused: %s", got)
	}
	must(t, sidecar.Process.Signal(syscall.SIGTERM))
	must(t, sidecar.Wait())
}

func checkNative(t *testing.T, main string) (site *sagarun.Site, o output, printed string, code int) {
	site, o = sagarun.New(t), newOutput(t)
	site.Coordinate("{name: evening, steps: [{name: table, do: tables.book, compensate: tables.release}, {name: rain, fail: {code: rain}}]}")
	o.start("node", main, site.URL)
	o.await(`^(serving) tables`, 1)
	printed, code = finish(t, program(t, "coordinator"), "check", "-s", site.URL, "tables.book", "--input", "{}", "--yes")
	return site, o, printed, code
}

func TestANativeTypeScriptParticipantPassesTheCheckAndTakesPartInASaga(t *testing.T) {
	t.Parallel()
	site, o, printed, code := checkNative(t, script(t, "native/main.js"))
	if code != 0 || strings.Count(printed, "\npassed ") != 9 {
		t.Errorf("the check ended with %d: %s", code, printed)
	}
	const party = `{"card":9007199254740993,"deposit":19.90,"notes":["\"},:\\",{"input":[]}]}`
	s := site.Run("evening", "Ünï *", json.RawMessage(party))
	if s.Status != events.Compensated || string(s.Step("table").Output) != `{"table":2,"party":`+party+`}` {
		t.Errorf("the saga ended as %+v", s)
	}
	if got := strings.Join(o.all(`^((?:book|release) .*)$`), ", "); got != "book 1, release 1, book 2, release 2" {
		t.Error(got)
	}
}

func TestWithItsTombstoneRemovedItFails(t *testing.T) {
	t.Parallel()
	sound, faulty := script(t, "native"), filepath.Join(built, "faulty")
	must(t, os.CopyFS(faulty, os.DirFS(sound)))
	defer os.RemoveAll(faulty)
	rules, err := os.ReadFile(filepath.Join(sound, "rules.js"))
	must(t, err)
	patched := strings.Replace(string(rules), `record.closed = "undo";`, `if (!neverRan(record)) record.closed = "undo";`, 1)
	must(t, os.WriteFile(filepath.Join(faulty, "rules.js"), []byte(patched), 0o600))

	_, _, printed, code := checkNative(t, filepath.Join(faulty, "main.js"))
	const want = `failed  a compensation before its command leaves a tombstone: the command was answered "succeeded", and must be answered "refused"`
	if code != 1 || !strings.Contains(printed, want) {
		t.Errorf("the check ended with %d: %s", code, printed)
	}
}
