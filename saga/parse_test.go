package saga_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/sagajet/sagajet/internal/testkit/randsaga"
	"github.com/sagajet/sagajet/saga"
)

func parse(t testing.TB, filename, text string) saga.Definition {
	t.Helper()
	definitions, err := saga.Parse(filename, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return definitions[0]
}

func canonical(t testing.TB, d saga.Definition) string {
	t.Helper()
	data, err := d.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func checkout(t testing.TB) string {
	data, err := os.ReadFile("../examples/checkout/checkout.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

const transferYAML = `name: transfer
steps:
  - name: debit
    do: bank.debit
    with: {to: "Zoë", amount: 19.90, id: 9007199254740993, country: no}
    timeout: 90 seconds
    compensate: {do: bank.refund, recheck: off}
  - {name: credit, do: other.credit, pivot: true}
`

const transferJSON = `{
	"steps": [
		{"name": "debit", "do": "bank.debit", "timeout": "1m30s", "compensate": {"recheck": "off", "do": "bank.refund"},
		 "with": {"country": "no", "id": 9007199254740993, "amount": 19.90, "to": "Zo\u00eb"}},
		{"name": "credit", "do": "other.credit", "pivot": true}
	],
	"name": "transfer"
}`

func TestYAMLJSONAndGoGiveOneFormAndOneVersion(t *testing.T) {
	type payment struct {
		To      string      `json:"to"`
		Amount  json.Number `json:"amount"`
		ID      int64       `json:"id"`
		Country string      `json:"country"`
	}
	inGo := saga.Definition{Name: "transfer", Steps: []saga.Step{
		{Name: "debit", Do: "bank.debit", With: payment{"Zoë", "19.90", 9007199254740993, "no"}, Timeout: 90 * time.Second,
			Compensate: &saga.Compensation{Do: "bank.refund", Recheck: saga.RecheckOff}},
		{Name: "credit", Do: "other.credit", Pivot: true},
	}}
	// Sagas in flight find their definition by this version, so neither line may ever change.
	const version = "be941d522b5ae459"
	const form = `{"format":1,"name":"transfer","steps":[{"name":"debit","do":"bank.debit","with":{"amount":19.90,"country":"no",` +
		`"id":9007199254740993,"to":"Zoë"},"timeout":"1m30s","compensate":{"do":"bank.refund","recheck":"off"}},` +
		`{"name":"credit","do":"other.credit","pivot":true}]}`
	for _, d := range []saga.Definition{inGo, parse(t, "t.yml", transferYAML), parse(t, "t.json", transferJSON)} {
		if got := canonical(t, d); got != form || d.Version() != version {
			t.Errorf("version %s:\n%s", d.Version(), got)
		}
	}
	if got := parse(t, "c.yaml", strings.Replace(checkout(t), ", compensate: none}", "}", 1)).Version(); got != "1256184c4249f8ca" {
		t.Errorf("checkout has the version %s", got)
	}
}

func utf16Text(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesReadAsPeopleSaveThem(t *testing.T) {
	want := parse(t, "t.yaml", transferYAML).Version()
	swap := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	for name, text := range map[string]string{
		"bom.yaml":       "\uFEFF" + transferYAML,
		"crlf.yaml":      swap(transferYAML, "\n", "\r\n"),
		"utf16le.yaml":   utf16Text("\uFEFF"+transferYAML, binary.LittleEndian),
		"utf16be.json":   utf16Text(transferJSON, binary.BigEndian),
		"markers.yaml":   "# a comment\n---\nformat: 1\n" + transferYAML + "...\n---\n",
		"yes.yaml":       swap(transferYAML, "pivot: true", "pivot: yes", "recheck: off", "recheck: false"),
		"nulls.yaml":     transferYAML + "deadline: null\n",
		"anchors.yaml":   "x-undo: &undo {do: bank.other, recheck: off}\n" + swap(transferYAML, "recheck: off", "<<: *undo"),
		"comments.json":  "// the transfer\n" + swap(transferJSON, `"pivot": true}`, `"pivot": true, /* no way back */ },`),
		"editor.json":    swap(transferJSON, `"name": "transfer"`, `"$schema": "https:\/\/example.com//s.json", "name": "transfer"`),
		"list.json":      "[" + transferJSON + "]",
		"json-as.yaml":   transferJSON,
		"yaml-as.json":   transferYAML,
		"standard-input": transferJSON,
	} {
		t.Run(name, func(t *testing.T) {
			if d := parse(t, name, text); d.Version() != want {
				t.Errorf("got %s", canonical(t, d))
			}
		})
	}
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	for written, want := range map[string]string{
		`[no, on, Off, y, 12:30, 2030-01-31]`: `["no","on","Off","y","12:30","2030-01-31"]`,
		`[True, ~, .5, 1e3, -0.10, "007"]`:    `[true,null,0.5,1e3,-0.10,"007"]`,
		`[!!str 12, !!int "12", {}, []]`:      `["12",12,{},[]]`,
		`{on: 1, 2: b, "<<": "<&>"}`:          `{"2":"b","<<":"<&>","on":1}`,
		`null`:                                `null`,
	} {
		d := parse(t, "s.yaml", "name: s\nsteps:\n- name: a\n  do: a.b\n  with: "+written)
		if got := canonical(t, d); !strings.Contains(got, `"with":`+want+"}") {
			t.Errorf("%s gives %s", written, got)
		}
	}
}

func TestOnIsAKeyEvenAfterAToolRewroteItAsTrue(t *testing.T) {
	for _, key := range []string{"on", `"on"`, "true"} {
		d := parse(t, "s.yaml", "name: s\n"+key+`: [{subject: a, id: "${event.id}", start: on}]`+"\nsteps: [{name: a, sleep: 1s}]")
		if len(d.On) != 1 || !d.On[0].Start {
			t.Errorf("%s gives %+v", key, d.On)
		}
	}
}

func TestAFileHoldsSeveralSagasAndOneMistakeRefusesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sagas.yml")
	text := transferYAML + "---\n" + checkout(t)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if both, err := saga.ParseFile(path); err != nil || len(both) != 2 || both[1].Name != "checkout" {
		t.Fatalf("%d definitions, %v", len(both), err)
	}
	broken := []byte(strings.Replace(text, "90 seconds", "90", 1))
	var problems saga.Problems
	if none, err := saga.Parse("s.yml", broken); none != nil || !errors.As(err, &problems) || problems[0].Line != 6 {
		t.Errorf("%d definitions, %v", len(none), err)
	}
	if valid, _ := saga.Lint("s.yml", broken); len(valid) != 1 || valid[0].Name != "checkout" {
		t.Errorf("Lint gives %d definitions", len(valid))
	}
}

func checkRoundTrips(t *testing.T, d saga.Definition) {
	t.Helper()
	form := canonical(t, d)
	var stored saga.Definition
	if err := json.Unmarshal([]byte(form), &stored); err != nil || canonical(t, stored) != form {
		t.Fatalf("%s\nis stored as\n%s\n%v", form, canonical(t, stored), err)
	}
	if again := canonical(t, parse(t, "s.json", form)); again != form {
		t.Fatalf("%s\nis parsed as\n%s", form, again)
	}
}

func TestTheCanonicalFormReadsBackExactly(t *testing.T) {
	checkRoundTrips(t, parse(t, "c.yaml", checkout(t)))
	for seed := range uint64(200) {
		checkRoundTrips(t, randsaga.Definition(rand.New(rand.NewPCG(seed, 0)), "random"))
	}
}

func TestAStoredDefinitionIsNotValidatedButNeverMisread(t *testing.T) {
	var d saga.Definition
	if err := json.Unmarshal([]byte(`{"format":1,"name":"no longer valid","steps":[]}`), &d); err != nil || d.Validate() == nil {
		t.Errorf("got %v", err)
	}
	for stored, want := range map[string]string{
		`{"format":3,"steps":{}}`:                      "in format 3, was written by a newer",
		`{"format":1,"steps":[{"name":"a","spin":1}]}`: `"spin"`,
	} {
		if err := json.Unmarshal([]byte(stored), &d); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", stored, err)
		}
	}
}

func manySteps(count int, each string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "- {name: s%d, do: a.b%s}\n", i, each)
	}
	return "name: s\nsteps:\n" + text.String()
}

func ones(count int) string { return "[" + strings.Repeat("1,", count-1) + "1]" }

// hostile returns files that are past a limit, by what their refusal says.
func hostile() map[string][]string {
	bomb, merges := "x-0: &a0 [lol, lol]\n", "x-0: &a0 {k: v}\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d [*a%d, *a%[3]d, *a%[3]d]\n", i, i, i-1)
		merges += fmt.Sprintf("x-%d: &a%d {<<: [*a%d, *a%[3]d], k%[1]d: *a%[3]d}\n", i, i, i-1)
	}
	one := func(settings string) string { return manySteps(1, ", "+settings) }
	costly := `with: "${size(` + ones(200) + `.map(a, ` + ones(200) + `.map(b, ` + ones(200) + `)))}"`
	return map[string][]string{
		"once its aliases are expanded": {bomb + one("with: *a59"), merges + one("with: *a59")},
		"larger than 512 KiB":           {"x-a: &a " + strings.Repeat("x", 200<<10) + "\n" + manySteps(2, ", with: *a") + "output: " + strings.Repeat("x", 200<<10)},
		"larger than 4 MiB":             {strings.Repeat("#", 5<<20)},
		"keys and values":               {one("with: " + ones(40_000)), ones(1 << 20)},
		"inside its own anchor":         {one("with: &a [*a]")},
		"nested more than":              {strings.Repeat("[", 5000) + strings.Repeat("]", 5000), one("with: " + strings.Repeat("[", 65) + strings.Repeat("]", 65))},
		"1000 steps": {manySteps(1001, ""), manySteps(5000, ""), one("for_each: " + ones(1001)), one("for_each: " + ones(39_000)),
			"name: s\nsteps: [{name: a, for_each: " + ones(40) + ", steps: [{name: b, do: a.b, for_each: \"${" + ones(40) + "}\"}]}]"},
		"cost":                   {one(costly), manySteps(50, ", "+costly)},
		"more than 500 mistakes": {manySteps(1000, `, with: "${steps.sx99}"`), strings.Repeat("- 1\n", 39_000)},
	}
}

func TestFilesPastALimitAreRefusedInLittleMemory(t *testing.T) {
	for want, files := range hostile() {
		for i, text := range files {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := saga.Parse("s.yaml", []byte(text))
			runtime.ReadMemStats(&after)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, file %d: %.300v", want, i, err)
			}
			if grown := (int64(after.HeapSys) - int64(before.HeapSys)) >> 20; grown > 100 {
				t.Errorf("%s, file %d: the heap grew by %d MiB", want, i, grown)
			}
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	for want, files := range hostile() {
		for _, text := range files {
			b.Run(want, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					saga.Lint("s.yaml", []byte(text))
				}
			})
		}
	}
}

func TestADefinitionMayReachItsLimits(t *testing.T) {
	parse(t, "s.yaml", manySteps(1000, ""))
	parse(t, "s.yaml", manySteps(1, ", for_each: "+ones(1000)))
	d := parse(t, "s.yaml", manySteps(3, ", with: x"))
	d.Steps[0].With, d.Steps[1].With = strings.Repeat("x", 200<<10), strings.Repeat("x", 200<<10)
	d.Steps[2].With = strings.Repeat("x", 1+saga.MaxBytes-len(canonical(t, d)))
	parse(t, "s.json", canonical(t, d))
	if d.Name += "s"; d.Validate() == nil {
		t.Errorf("%d bytes pass", len(canonical(t, d)))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range append(mistakeSamples(f), transferYAML, transferJSON, checkout(f)) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"s.yaml", "s.json"} {
			definitions, problems := saga.Lint(name, []byte(text))
			if len(definitions)+len(problems) == 0 {
				t.Fatal("neither a definition nor a problem")
			}
			for _, p := range problems {
				if p.Line < 1 || strings.ContainsAny(p.String(), "\n\x1b") {
					t.Fatalf("%q", p)
				}
			}
			for _, d := range definitions {
				if err := d.Validate(); err != nil {
					t.Fatal(err)
				}
				checkRoundTrips(t, d)
				d.Mermaid()
			}
		}
	})
}
