package replay_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/replay"
)

func sample() string { return string(must(os.ReadFile(lateCharge))) }

func TestEachLineOfAnExportIsAValidCloudEvent(t *testing.T) {
	for line := range strings.Lines(sample()) {
		var e event.Event
		if err := errors.Join(json.Unmarshal([]byte(line), &e), e.Validate()); err != nil {
			t.Errorf("%v: %s", err, line)
		}
	}
}

func TestAnExportReadsTheSameHoweverItIsSaved(t *testing.T) {
	file := sample()
	var indented bytes.Buffer
	must(0, json.Indent(&indented, []byte("["+strings.ReplaceAll(strings.TrimSpace(file), "\n", ",")+"]"), "", "\t"))
	for name, saved := range map[string]string{
		"BOM and CRLF":       "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n"),
		"UTF-16":             string(must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+file))))),
		"blank lines":        strings.ReplaceAll(file, "\n", "\n\n"),
		"no last line end":   strings.TrimSpace(file),
		"an indented array":  indented.String(),
		"escaped characters": strings.ReplaceAll(file, "/", `\/`),
	} {
		h, err := replay.Load(strings.NewReader(saved))
		if err == nil {
			err = h.Verify()
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnExportThatIsCutAnywhereIsRefused(t *testing.T) {
	file := strings.TrimSpace(sample())
	for size := 1; size < len(file); size++ {
		if size%37 != 0 && file[size] != '\n' && file[size-1] != '\n' && size != len(file)-1 {
			continue
		}
		if _, err := replay.Load(strings.NewReader(file[:size])); !errors.Is(err, replay.ErrDamaged) || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("cut to %d bytes: %v", size, err)
		}
	}
}

func TestAnEditedExportIsRefusedWithItsLine(t *testing.T) {
	lines := slices.Collect(strings.Lines(sample()))
	join := func(parts ...[]string) string { return strings.Join(slices.Concat(parts...), "") }
	for edited, want := range map[string]string{
		strings.Replace(sample(), "19.90", "1.990", 1):         "line 2: the export was edited",
		strings.Replace(sample(), `"3s"`, `"9s"`, 1):           "line 1: the export was edited",
		join(lines[:3], lines[4:]):                             "line 4: the export was edited",
		join(lines[:3], lines[2:]):                             "line 4: the export was edited",
		join(lines[:2], []string{"oops\n"}, lines[2:]):         "line 3: not a CloudEvent",
		join(lines, lines):                                     fmt.Sprintf("line %d: something follows", len(lines)+1),
		join(lines[1:]):                                        "not a sagajet export",
		strings.Replace(sample(), "export.v1", "export.v2", 1): "upgrade",
		"": "not a sagajet export",
	} {
		if _, err := replay.Load(strings.NewReader(edited)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestCompareFindsWhereAnEditedDefinitionFirstDecidesOtherwise(t *testing.T) {
	h := must(replay.LoadFile(lateCharge))
	for settings, want := range map[string]string{
		"timeout: 3s, retry: {attempts: 1}, compensate: bank.reverse":                             "",
		"timeout: 3s, retry: {attempts: 1}, compensate: {do: bank.reverse, recheck: 1h}":          "",
		"timeout: 3s, retry: {attempts: 1}, compensate: bank.reverse, with: {amount: 1}":          "entry 1 in the data of charge.amount: recorded 19.90; replayed 1",
		"timeout: 3s, retry: {attempts: 1}, compensate: {do: bank.reverse, with: {all: true}}":    "entry 2 in the data of the compensation of charge",
		"timeout: 3s, retry: {attempts: 2}, compensate: bank.reverse":                             "entry 2 in the decision",
		"timeout: 1m, retry: {attempts: 1}, compensate: bank.reverse":                             "replayed [ignored: nothing is due]",
		"timeout: 100ms, retry: {attempts: 1}, compensate: bank.reverse":                          "entry 2 in its timers",
		"timeout: 3s, retry: {attempts: 1}, compensate: bank.reverse, when: '${input.amount>20}'": "charge: skipped",
	} {
		err := h.Compare(sagarun.Parse(t, "{name: late, steps: [{name: charge, do: bank.charge, "+settings+"}]}")[0])
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: want %q, got %v", settings, want, err)
		}
	}
}

// FuzzLoad also mends the sums, so that edits reach the machine.
func FuzzLoad(f *testing.F) {
	f.Add([]byte(sample()))
	f.Add(export(f, must(must(replay.LoadFile(lateCharge)).WithoutPayloads())))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, replay.Resum(data)} {
			h, err := replay.Load(bytes.NewReader(file))
			if err != nil {
				continue
			}
			if timeline, err := h.Replay(); err == nil && (len(timeline.Entries) != h.Len() || timeline.Saga == nil) {
				t.Errorf("a part of the history passes for the whole: %+v", timeline)
			}
			_, _, _ = h.Verify(), h.Compare(h.Definition()), h.Export(io.Discard)
			_, _ = h.WithoutPayloads()
		}
	})
}
