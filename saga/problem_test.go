package saga_test

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/saga"
)

var update = flag.Bool("update", false, "rewrite what testdata expects; read the diff before you commit it")

// In this file, "== NAME" begins a file to check, and the lines with "!" are what is said of it.
const problemsFile = "testdata/problems.txt"

func problemCases(t testing.TB) (names, texts []string) {
	data, err := os.ReadFile(problemsFile)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if name, ok := strings.CutPrefix(line, "== "); ok {
			names, texts = append(names, strings.TrimSpace(name)), append(texts, "")
		} else if !strings.HasPrefix(line, "! ") && line != "\n" {
			texts[len(texts)-1] += line
		}
	}
	return names, texts
}

func mistakeSamples(t testing.TB) []string {
	_, texts := problemCases(t)
	return texts
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil || got != string(want) {
		t.Errorf("%s differs (%v); got:\n%s", path, err, got)
	}
}

func TestEveryProblemIsReportedWithItsLineAndAHint(t *testing.T) {
	names, texts := problemCases(t)
	var cases []string
	for i, name := range names {
		_, problems := saga.Lint(name, []byte(texts[i]))
		got := "== " + name + "\n" + texts[i]
		for _, p := range problems {
			if got += "! " + p.String() + "\n"; p.Line < 1 || p.Hint == "" {
				t.Errorf("no line or no hint: %s", p)
			}
		}
		cases = append(cases, got)
	}
	golden(t, problemsFile, strings.Join(cases, "\n"))
}

func TestTheCheckoutExampleHasNoWarning(t *testing.T) {
	if _, problems := saga.Lint("c.yaml", []byte(checkout(t))); len(problems) > 0 {
		t.Error(saga.Problems(problems))
	}
}

func TestMistakesThatOnlyGoCanMakeAreRefused(t *testing.T) {
	endless := []saga.Step{{Name: "a"}}
	endless[0].Steps = endless
	for want, step := range map[string]saga.Step{
		"step a: timeout is negative":       {Name: "a", Do: "a.b", Timeout: -5},
		"step a: attempts cannot be -1":     {Name: "a", Do: "a.b", Retry: saga.Retry{Attempts: -1}},
		"unsupported type: func()":          {Name: "a", Do: "a.b", With: func() {}},
		"not one duration or one":           {Name: "a", SleepExpr: "5 seconds"},
		"is None, and has settings too":     {Name: "a", Do: "a.b", Compensate: &saga.Compensation{None: true, With: []int{1}}},
		"on_error does not say what to do":  {Name: "a", Do: "a.b", OnError: saga.OnError{Codes: []string{"x"}}},
		"groups are nested more than 32":    endless[0],
		`step 1: the name cannot be "\x1b"`: {Name: "\x1b", Do: "a.b"},
	} {
		err := saga.Definition{Name: "s", Steps: []saga.Step{step}}.Validate()
		if problems := (saga.Problems{}); !errors.As(err, &problems) || len(problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestAProblemIsSafeOnATerminal(t *testing.T) {
	_, err := saga.Parse("s\x1b.yaml", []byte(`{name: s, steps: [{name: a, do: a.b, when: "\e[2J\nboo"}]}`))
	if err == nil || strings.ContainsAny(err.Error(), "\x1b\n") {
		t.Errorf("got %q", err)
	}
}

func TestMermaidDrawsEveryKindOfStep(t *testing.T) {
	golden(t, "testdata/checkout.mmd", parse(t, "c.yaml", checkout(t)).Mermaid())
}

func TestMermaidKeepsUsersTextAsText(t *testing.T) {
	chart := saga.Definition{Name: "s", Steps: []saga.Step{{Name: "end", Wait: "\"]\nclick n1 <script>`$$%%#"}}}.Mermaid()
	want := `n2[/"end<br/>wait for #34;#93; click n1 #60;script#62;#96;#36;#36;#37;#37;#35;"/]`
	if !strings.Contains(chart, want) {
		t.Errorf("got\n%s", chart)
	}
}
