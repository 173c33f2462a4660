package record_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/saga"
)

// stored is a saga whose record is encoded after each input, as the engine does.
type stored struct {
	*testing.T
	*record.Record
	pages map[string][]byte
	seq   uint64
}

func begin(t *testing.T, steps int) *stored {
	def := saga.Definition{Name: "s"}
	for i := range steps {
		def.Steps = append(def.Steps, saga.Step{Name: fmt.Sprint("s", i), Do: "a.do", Compensate: &saga.Compensation{Do: "a.undo"}})
	}
	p, err := plan.Compile(def)
	if err != nil {
		t.Fatal(err)
	}
	start := &machine.Input{Seq: 1, Stored: time.UnixMilli(1000), Saga: "id", Start: &events.Start{Name: "s"}}
	state, decision := machine.Begin(p, start, 0)
	s := &stored{T: t, Record: record.New(state, start), pages: map[string][]byte{}, seq: 1}
	s.commit(start, decision)
	return s
}

func (s *stored) commit(in *machine.Input, decision machine.Decision) {
	s.Outbox = nil
	s.Took(in, decision)
	for _, page := range s.Encode().Pages {
		s.pages[page.Key] = page.Value
	}
}

func (s *stored) apply(in *machine.Input, at events.Millis) {
	s.seq++
	in.Seq, in.Stored = s.seq, at.Time()
	s.commit(in, s.Saga.Apply(in, at))
}

func (s *stored) answer(step int, r events.Result) {
	r.Instance, r.Step, r.Attempt = s.Saga.Instance, fmt.Sprint("s", step), max(r.Attempt, 1)
	s.apply(&machine.Input{Service: "a", Result: &r}, s.Saga.Updated)
}

func (s *stored) load(head []byte) (*record.Record, error) {
	p := s.Saga.Plan()
	return record.Load(head, 1, record.Source{
		Page: func(key string) ([]byte, error) { return s.pages[key], nil },
		Plan: func(_, _ string) (*plan.Plan, error) { return p, nil },
	})
}

var (
	succeeded = events.Result{Phase: events.PhaseDo, Outcome: events.Succeeded}
	longError = &events.Error{Code: events.CodeUnavailable, Message: strings.Repeat("x", 5000)}
)

func TestALongErrorDoesNotMakeEachCompensationWriteAPage(t *testing.T) {
	s := begin(t, 51)
	for i := range 50 {
		s.answer(i, succeeded)
	}
	before := len(s.pages)
	s.answer(50, events.Result{Phase: events.PhaseDo, Outcome: events.Declined, Error: longError})
	for i := 50; i >= 0; i-- {
		s.answer(i, events.Result{Phase: events.PhaseUndo, Run: 1, Outcome: events.Succeeded, Finding: events.Undone})
	}
	if written := len(s.pages) - before; s.Saga.Status != events.Compensated || written > 10 {
		t.Errorf("the saga is %s after %d pages", s.Saga.Status, written)
	}
}

func TestALongErrorDoesNotMakeEachAttemptWriteAPage(t *testing.T) {
	s := begin(t, 1)
	for attempt := 1; attempt <= 50; attempt++ {
		s.answer(0, events.Result{Phase: events.PhaseDo, Attempt: attempt, Outcome: events.Retry, Error: longError})
		s.apply(&machine.Input{Timer: new(events.Timer)}, s.Saga.Due)
	}
	if attempts := s.Saga.Steps[1].Call.Attempt; attempts != 51 || len(s.pages) > 1 {
		t.Errorf("%d pages for %d attempts", len(s.pages), attempts)
	}
}

func TestFieldsOfALaterBuildSurviveEveryRewrite(t *testing.T) {
	s := begin(t, 40)
	s.apply(&machine.Input{Signal: &events.Signal{Signal: "early"}}, s.Saga.Updated)
	later := strings.NewReplacer(`"first_seq"`, `"in_head":1,"first_seq"`, `"instance"`, `"in_saga":[2],"instance"`,
		`"name":"early"`, `"in_signal":3,"name":"early"`, `"name":"s0"`, `"in_step":4,"name":"s0"`, `"attempt"`, `"in_call":19.90,"attempt"`)
	head := []byte(later.Replace(string(s.Stored)))
	for i := range 30 { // which moves the first step to a page
		var err error
		if s.Record, err = s.load(head); err != nil {
			t.Fatal(err)
		}
		s.answer(i, succeeded)
		head = s.Stored
	}
	everything := bytes.Clone(head)
	for _, page := range s.pages {
		everything = append(everything, page...)
	}
	for _, field := range []string{`"in_head":1`, `"in_saga":[2]`, `"in_signal":3`, `"in_step":4`, `"in_call":19.90`} {
		if n := bytes.Count(everything, []byte(field)); n != 1 {
			t.Errorf("%s is stored %d times", field, n)
		}
	}
	if len(s.pages) == 0 || !json.Valid(head) {
		t.Errorf("%d pages, and the head %s", len(s.pages), head)
	}
}

func TestASagaWithLaterRulesCanBeShownButNotRun(t *testing.T) {
	s := begin(t, 1)
	r, err := s.load(bytes.Replace(s.Stored, []byte(`"instance"`), []byte(`"rules":99,"instance"`), 1))
	if err != nil || !errors.Is(r.Saga.Runnable(), record.ErrNewer) || s.Saga.Runnable() != nil {
		t.Errorf("got %v", err)
	}
}
