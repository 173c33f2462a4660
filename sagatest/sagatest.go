// Package sagatest runs a saga with its real handlers in a plain go test: in virtual time, with no server, on the real
// state machine and guard.
//
// [Sweep] tries every fault at every step and compensation, checks your invariant after each run, and reports the
// shortest story that breaks it. [Run] makes one run, with the faults that you name.
package sagatest

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/saga"
)

// Case is a saga, what it is given, and what must hold once it has ended. Only Saga is needed.
type Case struct {
	// Saga is from sagajet.Define, sagajet.From or [Load].
	Saga sagajet.Declared
	// Services are run besides the saga's own, and in place of those that have their names.
	// A service keeps its guard's records in memory, unless its Config has a Store.
	Services []*sagajet.Service
	// ID is the saga's id. The default is "test".
	ID string
	// Input is any value that can be written as JSON.
	Input any
	// Signals holds each signal's data, by its name. A signal is sent when a step waits for it.
	Signals map[string]any
	// Check is the invariant. It is called once the saga has ended and nothing more is due, rechecks included.
	Check func(*Result) error
	// Except lists the faults that a [Sweep] leaves out.
	Except []Fault
}

// Result is how a run ended.
type Result struct {
	// Saga has the Status, Error, Owed, Output and Steps.
	*client.Saga
	// Events are those of the saga's emit steps, in order.
	Events []Event
	// Elapsed is the virtual time from the saga's start to its end.
	Elapsed time.Duration

	story story
}

// Event is what an emit step published.
type Event struct {
	Subject, Type string
	Data          json.RawMessage
}

// Decode reads the saga's output into target.
func (r *Result) Decode(target any) error {
	if err := r.Err(); err != nil {
		return fmt.Errorf("the saga has no output: %w", err)
	}
	return json.Unmarshal(r.Output, target)
}

// Story tells what happened, a line for each fault, call of a handler and decision.
func (r *Result) Story() string { return r.story.String() }

// Load reads a saga from a YAML or JSON file. A file that holds several needs the name of one.
func Load(t testing.TB, path string, name ...string) sagajet.Declared {
	t.Helper()
	definitions, err := saga.ParseFile(path)
	if err != nil {
		t.Fatalf("sagatest: %v", err)
	}
	var names []string
	for _, d := range definitions {
		if (len(name) == 0 && len(definitions) == 1) || (len(name) == 1 && name[0] == d.Name) {
			return sagajet.From[json.RawMessage, json.RawMessage](d)
		}
		names = append(names, d.Name)
	}
	t.Fatalf("sagatest: %s holds the sagas %q: give Load the name of one", path, names)
	return nil
}

// Run runs the saga to its end, and calls the case's Check. It stops the test if that fails, if the saga cannot end,
// or if one of the faults never struck.
func Run(t testing.TB, c Case, faults ...Fault) *Result {
	t.Helper()
	logWarnings(t, c)
	r, err := play(c, faults, plans{})
	if err != nil {
		t.Fatalf("sagatest: %v", err)
	}
	for _, f := range faults {
		if !r.struck[f] && r.broken == nil {
			r.broken = fmt.Errorf("%s never struck", f)
		}
	}
	if r.check(); r.broken != nil {
		t.Fatalf("sagatest: %v\n\n%s", r.broken, r.story)
	}
	return r.result
}

func logWarnings(t testing.TB, c Case) {
	t.Helper()
	if c.Saga != nil {
		for _, warning := range c.Saga.Warnings() {
			t.Logf("sagatest: %s", warning)
		}
	}
}
