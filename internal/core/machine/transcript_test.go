package machine_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/broker"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/text/duration"
)

var update = flag.Bool("update", false, "rewrite what the transcripts in testdata expect; read the diff before you commit it")

// TestTranscripts plays the files in testdata, whose README explains them.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) { playFile(t, file) })
	}
}

func playFile(t *testing.T, file string) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	cases := strings.Split(string(text), "\n== ")
	p := new(player)
	p.play(t, cases[0])
	for i, want := range cases[1:] {
		title, _, _ := strings.Cut(want, "\n")
		t.Run(title, func(t *testing.T) {
			if cases[i+1] = p.play(t, want); cases[i+1] != want && !*update {
				t.Errorf("got:\n%s\nwant:\n%s", cases[i+1], want)
			}
		})
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(file, []byte(strings.Join(cases, "\n== ")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

type player struct {
	t *testing.T
	*driver
	source  string
	sent    []sent
	limited []string
	out     []string
}

// play returns a case with what follows each input written anew.
func (p *player) play(t *testing.T, script string) string {
	p.t, p.driver, p.sent, p.out, p.limited = t, nil, nil, nil, nil
	defining := false
	for line := range strings.SplitSeq(script, "\n") {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		p.out = append(p.out, line)
		definition, isDefinition := strings.CutPrefix(line, "| ")
		if isDefinition && !defining {
			p.source = ""
		}
		if defining = isDefinition; defining {
			p.source += definition + "\n"
		} else if command, ok := strings.CutPrefix(line, "> "); ok {
			p.command(command)
		}
	}
	return strings.Join(p.out, "\n")
}

func (p *player) say(format string, args ...any) {
	p.out = append(p.out, "    "+fmt.Sprintf(format, args...))
}

// request is one input line: plain words, key=value options, and JSON at the end.
type request struct {
	words   []string
	options map[string]string
	json    string
}

func parseRequest(line string) request {
	r := request{options: map[string]string{}}
	for line != "" && !strings.ContainsAny(line[:1], `{["`) {
		var word string
		word, line, _ = strings.Cut(line, " ")
		if key, value, ok := strings.Cut(word, "="); ok {
			r.options[key] = value
		} else {
			r.words = append(r.words, word)
		}
	}
	r.json = line
	return r
}

func (r request) has(word string) bool { return slices.Contains(r.words, word) }

func (p *player) length(text string) time.Duration {
	d, err := duration.Parse(text)
	if err != nil {
		p.t.Fatal(err)
	}
	return d
}

func (p *player) command(line string) {
	r := parseRequest(line)
	var in machine.Input
	switch verb := r.words[0]; verb {
	case "load":
		source, err := os.ReadFile(r.words[1])
		if err != nil {
			p.t.Fatal(err)
		}
		p.source = string(source)
		return
	case "show":
		p.show()
		return
	case "after":
		p.pass(p.length(r.words[1]))
		return
	case "down":
		p.now = p.now.Add(p.length(r.words[1]))
		return
	case "start":
		if p.driver == nil {
			rules, _ := strconv.Atoi(r.options["rules"])
			p.driver = newDriver(compile(p.t, p.source).WithRules(rules))
		}
		in = startInput(cmp.Or(r.options["name"], p.plan.Name), cmp.Or(r.json, "{}"))
	case "timer":
		in = timerInput()
	case "signal":
		in.Signal = &events.Signal{Signal: r.words[1], Data: raw(r.json), Name: r.options["name"], ID: r.options["id"]}
	case "complete":
		in.Completion = &events.Completion{Step: r.words[1], Output: raw(r.json)}
	case "decline":
		in.Completion = &events.Completion{Step: r.words[1], Error: &events.Error{Code: r.options["code"]}}
	case "limit":
		p.limited = r.words[1:]
		return
	case "grant", "deadlock":
		id, _ := strconv.Atoi(r.words[1])
		in.Grant = &broker.Reply{Instance: p.Instance, ID: id}
		if verb == "deadlock" {
			in.Grant.Deadlock = "a circle"
		}
	case "child":
		in.Report = p.report(r)
	case "parent":
		in = p.order(r)
	case "migrate":
		in.Target = compile(p.t, p.source)
		in.Operation = &events.Operation{Verb: events.VerbMigrate, Version: in.Target.Version}
	case "undo", "cancel", "pause", "resume", "retry", "skip", "abandon":
		revision, _ := strconv.Atoi(r.options["revision"])
		in.Operation = &events.Operation{Verb: events.Verb(verb), Step: r.options["step"], Output: raw(r.json),
			Force: r.has("force"), Now: r.has("now"), Revision: revision, By: r.options["by"], Instance: r.options["instance"]}
	default:
		in = p.answer(r)
	}
	if ago := r.options["stored"]; ago != "" {
		in.Stored = p.now.Time().Add(-p.length(strings.TrimPrefix(ago, "-")))
	}
	p.feed(in)
}

// report makes the next report of a step's child.
func (p *player) report(r request) *machine.Report {
	child := p.Step(r.words[1]).Child
	report := &machine.Report{Instance: p.Instance, Step: r.words[1], Child: child.ID, Number: child.Reports + 1,
		Status: events.Status(r.words[2]), Output: raw(r.json), UndoRefused: r.has("refuses")}
	failure := &events.Error{Code: r.options["code"]}
	if r.words[2] == "refused" {
		report.Refusal = failure
	} else if report.Status == events.Compensated {
		report.Error = failure
	}
	if r.has("final") || report.UndoRefused {
		report.Final = &machine.Final{Why: "it is final"}
	}
	return report
}

// order makes a parent's order to start the saga, or to undo it.
func (p *player) order(r request) machine.Input {
	if p.driver == nil {
		p.driver = newDriver(compile(p.t, p.source))
	}
	in := startInput(p.plan.Name, "{}")
	in.Parent = &machine.Parent{Saga: "up", Instance: cmp.Or(r.options["instance"], "0-0"), Step: "s", Ancestors: []string{"0-0"}}
	if r.has("undo") {
		in.Parent.Undo = &events.Error{Code: "no_funds"}
	}
	return in
}

func (p *player) pass(d time.Duration) {
	end := p.now.Add(d)
	for p.Due != 0 && p.Due <= end {
		p.now = max(p.now, p.Due)
		p.say("-- at %s", duration.Format(p.now.Time().Sub(epoch.Time())))
		p.feed(timerInput())
	}
	p.now = end
}

// answer makes the result for the latest message that fits the request.
func (p *player) answer(r request) machine.Input {
	var to sent
	for _, s := range p.sent {
		name, run := s.Step, 0
		if s.phase != events.PhaseDo {
			name += "/" + string(s.phase)
		}
		if s.Undo != nil {
			run = s.Undo.Run
		}
		fits := name == r.words[0]
		for key, value := range map[string]int{"attempt": s.Attempt, "poll": s.Poll, "run": run} {
			fits = fits && (r.options[key] == "" || r.options[key] == strconv.Itoa(value))
		}
		if fits {
			to = s
		}
	}
	if to.phase == "" || len(r.words) < 2 {
		p.t.Fatalf("nothing was sent that %v could answer; so far:\n%s", r.words, strings.Join(p.out, "\n"))
	}
	result := to.Answer(to.phase, events.Outcome(r.words[1]))
	result.Instance = cmp.Or(r.options["instance"], result.Instance)
	result.Blind, result.UnknownAttempt, result.StillPending = r.has("blind"), r.has("unknown_attempt"), r.has("still_pending")
	switch result.Outcome {
	case events.Declined, events.Failed, events.Retry:
		result.Error = &events.Error{Code: r.words[2], Details: raw(r.json)}
		result.DelayMillis = p.length(cmp.Or(r.options["delay"], "0s")).Milliseconds()
	case events.Pending:
		result.DelayMillis, result.State = p.length(r.words[2]).Milliseconds(), raw(r.json)
	default:
		if result.Output = raw(r.json); to.phase != events.PhaseDo {
			result.Outcome, result.Finding = events.Succeeded, events.Finding(r.words[1])
		}
	}
	return machine.Input{Result: &result, Service: cmp.Or(r.options["from"], to.service)}
}

func (p *player) feed(in machine.Input) {
	in.Limited = p.limited
	out, err := p.apply(in)
	if err != nil {
		p.t.Fatalf("%v\nso far:\n%s", err, strings.Join(p.out, "\n"))
	}
	p.sent = append(p.sent, out.commands...)
	for _, n := range out.Notes {
		i := slices.IndexFunc(out.commands, func(s sent) bool {
			return s.Step == n.Step && s.phase == n.Phase || strings.HasPrefix(s.Step, n.Step+"/undo") && n.Phase == events.PhaseUndo
		})
		switch {
		case n.Kind == machine.NoteSent && i >= 0:
			p.say("%s  %s", n, p.describe(out.commands[i]))
		case n.Kind == machine.NoteSent:
			p.say("%s  (withdrawn before it left)", n)
		case n.Kind == machine.NoteStatus && p.Status.Ended():
			p.say("%s%s", n, p.verdict())
		default:
			p.say("%s", n)
		}
	}
	for _, send := range out.Sends {
		if send.Tell != "" {
			p.say("to the broker: %s %d", send.Tell, send.Claim)
		} else if send.Report && p.UndoRefused {
			p.say("to the parent: %s, and cannot be undone", p.Status)
		} else if send.Report {
			p.say("to the parent: %s", p.Status)
		}
	}
	if out.Ignored != "" && p.Rules > 1 && !slices.ContainsFunc(out.Notes, func(n machine.Note) bool { return n.Kind == machine.NoteIgnored }) {
		p.say("its sender is told: %s", out.Ignored)
	}
}

// describe gives a message's key and data and, for a compensation, what it is told.
func (p *player) describe(s sent) string {
	key, parts := s.Key, []string{}
	add := func(label string, value []byte) {
		if len(value) > 0 && string(value) != string(p.Input) {
			parts = append(parts, label+"="+string(value))
		}
	}
	switch {
	case s.Undo != nil:
		key, parts = s.Undo.Key, append(parts, "cause="+s.Undo.Cause.Code)
		add("output", s.Undo.Output)
		add("with", s.Undo.With)
	case s.phase == events.PhaseDo:
		add("data", s.Input)
	}
	add("state", s.State)
	for _, flag := range []struct {
		name string
		set  bool
	}{{"force", s.Force}, {"never-expires", s.Expires == 0}, {"blind", s.Undo != nil && s.Undo.Blind}, {"resolve", s.Undo != nil && s.Undo.Resolve}} {
		if flag.set {
			parts = append(parts, flag.name)
		}
	}
	return "[" + strings.Join(append([]string{key}, parts...), " ") + "]"
}

func (p *player) verdict() string {
	var text string
	if len(p.Output) > 0 {
		text += ", output " + string(p.Output)
	}
	if e := p.Error; e != nil {
		text += ", error " + strings.TrimPrefix(e.Step+"/"+e.Code, "/") + string(e.Details)
	}
	if e := p.CompensationError; e != nil {
		text += ", compensation error " + e.Step + "/" + e.Code
	}
	if len(p.Owed) > 0 {
		text += fmt.Sprint(", owed ", p.Owed)
	}
	return text
}

func (p *player) show() {
	var steps []string
	for _, step := range p.Steps {
		if !step.Definition().Group() {
			steps = append(steps, step.Name+" "+string(step.Shown()))
		}
	}
	p.say("%s%s", p.Status, p.verdict())
	p.say("steps: %s", strings.Join(steps, ", "))
}
