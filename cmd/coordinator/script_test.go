package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/incident"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"coordinator": main}) }

func siteOf(ts *testscript.TestScript) *incident.Site { return ts.Value("site").(*incident.Site) }

// exits runs the command, and holds it to an exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, exit := 0, new(exec.ExitError)
	if err := ts.Exec("coordinator", args[1:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
}

// Each script has an installation that runs incident.Definitions, and these commands to stage and check things there.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"exits":  exits,
	"strand": func(ts *testscript.TestScript, _ bool, ids []string) { siteOf(ts).Strand(ids...) },
	"outage": func(ts *testscript.TestScript, _ bool, args []string) { siteOf(ts).Outage.Store(args[0] == "on") },
	"settle": func(ts *testscript.TestScript, _ bool, _ []string) { siteOf(ts).Settle() },
	"halt":   func(ts *testscript.TestScript, _ bool, _ []string) { siteOf(ts).StopCoordinator() },
	"revive": func(ts *testscript.TestScript, _ bool, _ []string) { siteOf(ts).Coordinate(incident.Definitions) },
	"reach": func(ts *testscript.TestScript, _ bool, args []string) {
		siteOf(ts).Reach(args[0], events.Status(args[1]))
	},
	"awaiting": func(ts *testscript.TestScript, _ bool, args []string) {
		siteOf(ts).Await(args[0], "it awaits", func(s *client.Saga) bool { return s.Step(args[1]) != nil && s.Step(args[1]).Awaiting })
	},
	// prints runs a command until its output matches a pattern.
	"prints": func(ts *testscript.TestScript, _ bool, args []string) {
		natstest.Eventually(siteOf(ts).T, "it prints "+args[0], func() bool {
			return ts.Exec("coordinator", args[1:]...) == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout"))
		})
	},
	"trim": func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(siteOf(ts).Store().JournalStream().Purge(siteOf(ts).Ctx))
	},
	"alter": func(ts *testscript.TestScript, _ bool, args []string) {
		siteOf(ts).Alter(args[0], func(head string) string { return strings.Replace(head, args[1], args[2], 1) })
	},
	"effects": func(ts *testscript.TestScript, _ bool, args []string) {
		if got := siteOf(ts).Effects(args[0]); !slices.Equal(got, args[1:]) {
			ts.Fatalf("the bank did %v", got)
		}
	},
	// park publishes an event that cannot be acted on, and waits until it is parked.
	"park": func(ts *testscript.TestScript, _ bool, args []string) {
		s := siteOf(ts)
		before, err := s.Client.Parked(s.Ctx)
		ts.Check(err)
		_, err = s.JS.Publish(s.Ctx, args[0], []byte(args[1]))
		ts.Check(err)
		natstest.Eventually(s.T, "it is parked", func() bool {
			after, _ := s.Client.Parked(s.Ctx)
			return len(after) > len(before)
		})
	},
	// rewrite saves a copy of a file in which a pattern is replaced.
	"rewrite": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[3]), []byte(regexp.MustCompile(args[1]).ReplaceAllString(ts.ReadFile(args[0]), args[2])), 0o600))
	},
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"), Cmds: scriptCommands,
		Setup: func(env *testscript.Env) error {
			s := incident.New(env.T().(testing.TB))
			env.Values["site"] = s
			env.Setenv("NATS_URL", s.URL)
			env.Setenv("NATS_TIMEOUT", natstest.Patience.String())
			env.Setenv("SAGAJET_CONFIRM_TIMEOUT", natstest.Patience.String())
			env.Setenv("SAGAJET_BY", "ops")
			env.Setenv("HOSTILE", incident.Hostile)
			env.Setenv("HUGE", strings.Repeat("x", 257))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.WriteFile(filepath.Join(env.WorkDir, "huge.json"), []byte(`"`+strings.Repeat("x", events.MaxPayloadBytes)+`"`), 0o600)
		},
	})
}

func TestAThousandSagasStuckByOneOutageAreFinishedByOneRetry(t *testing.T) {
	t.Parallel()
	s, ids := incident.New(t), incident.IDs("t", 1000)
	s.Strand(ids...)
	s.Outage.Store(false)
	out, err := exec.Command("coordinator", "retry", "-s", s.URL, "--confirm-timeout", "1m", "--service", "bank", "--reason", "the desk is back").CombinedOutput()
	if err != nil || string(out) != "1000 sagas retried\n" {
		t.Fatalf("%s%v", out, err)
	}
	for _, id := range ids {
		saga := s.Await(id, "it has ended", func(saga *client.Saga) bool { return saga.Status.Ended() })
		if effects := s.Effects(id); saga.Status != events.Compensated || len(saga.Owed) > 0 || !slices.Equal(effects, []string{"hold", "debit", "refund", "release"}) {
			t.Fatalf("saga %s is %s and owes %v, after %v", id, saga.Status, saga.Owed, effects)
		}
	}
}
