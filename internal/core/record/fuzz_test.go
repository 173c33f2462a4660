package record_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
)

// samples returns the heads of some sagas at several stages, and where their other parts are.
func samples(t testing.TB) (heads [][]byte, source record.Source) {
	plans, pages := map[string]*plan.Plan{}, map[string][]byte{}
	source = record.Source{
		Page: func(key string) ([]byte, error) { return pages[key], nil },
		Plan: func(name, _ string) (*plan.Plan, error) {
			if plans[name] == nil {
				return nil, record.ErrDamaged
			}
			return plans[name], nil
		},
	}
	for seed := range 12 {
		name, input := string(rune('a'+seed)), randsaga.Input
		p, err := plan.Compile(randsaga.Definition(rand.New(rand.NewPCG(uint64(seed), 0)), name))
		if err != nil {
			t.Fatal(err)
		}
		if plans[name] = p; seed%4 == 0 {
			input += strings.Repeat(" ", 2000)
		}
		start := &machine.Input{Seq: 1, Stored: time.UnixMilli(1000), Saga: "t", Start: &events.Start{Input: []byte(input)}}
		state, decision := machine.Begin(p, start, 0)
		r := record.New(state, start)
		r.Took(start, decision)
		for turn := range 8 {
			commit := r.Encode()
			for _, page := range commit.Pages {
				pages[page.Key] = page.Value
			}
			heads = append(heads, commit.Head)
			advance(r, seed+turn)
		}
	}
	return heads, source
}

func FuzzRecords(f *testing.F) {
	heads, source := samples(f)
	for i, head := range heads {
		f.Add(head, uint8(i))
	}
	f.Add(record.Hint{Format: record.Format, Saga: "t", Status: events.Stuck}.Encode(), uint8(0))
	f.Add(record.Positions{{Seq: 1}}.Encode(nil), uint8(0))
	f.Fuzz(func(t *testing.T, value []byte, turn uint8) {
		_, _ = record.ReadHint(value)
		_, _ = record.ReadNotice(value)
		_, _ = record.ReadPositions(value, 1)
		use(t, value, source, int(turn))
	})
}

func TestARecordWithAnyOneFieldLostOrWrongCrashesNoCoordinator(t *testing.T) {
	heads, source := samples(t)
	field := regexp.MustCompile(`"(\w+)":(\d+|"do"|"undo"|)`)
	for i, head := range heads {
		for _, at := range field.FindAllSubmatchIndex(head, -1) {
			use(t, slices.Concat(head[:at[2]], []byte("lost"), head[at[3]:]), source, i)
			for _, wrong := range []string{"1", "2", "99", "-1", `"void"`} {
				if at[5] > at[4] && at[5]-at[4] != len("1000") && (wrong[0] == '"') == (head[at[4]] == '"') {
					use(t, slices.Concat(head[:at[4]], []byte(wrong), head[at[5]:]), source, i)
				}
			}
		}
	}
}

// use does with a head what a coordinator does. A record is refused, or else it goes on being one.
func use(t *testing.T, head []byte, source record.Source, firstTurn int) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Fatalf("%v\n%s\n%s", cause, head, debug.Stack())
		}
	}()
	r, err := record.Load(head, 1, source)
	if err != nil {
		if !errors.Is(err, record.ErrDamaged) && !errors.Is(err, record.ErrNewer) {
			t.Fatalf("a coordinator would try again for ever: %v", err)
		}
		return
	}
	_, _ = r.History(source)
	messages := r.Saga.Render(r.Outbox, machine.Address{})
	for turn := range 6 {
		messages = append(messages, advance(r, firstTurn+turn)...)
	}
	for _, m := range messages {
		if !json.Valid(m.Body) {
			t.Fatalf("it sent %q", m.Body)
		}
	}
	if _, err := record.ReadHead(r.Encode().Head); err != nil {
		t.Fatal(err)
	}
}

// advance applies one of a cycle of inputs.
func advance(r *record.Record, turn int) []machine.Message {
	s := r.Saga
	in := &machine.Input{Seq: r.LastSeq + 1, Stored: s.Updated.Time().Add(6 * time.Second), Saga: s.ID}
	verbs := map[int]events.Verb{4: events.VerbCancel, 7: events.VerbRetry, 8: events.VerbSkip, 10: events.VerbPause, 11: events.VerbResume}
	switch turn %= 12; {
	case verbs[turn] != "":
		in.Operation = &events.Operation{Verb: verbs[turn]}
	case turn == 1:
		in.Signal = &events.Signal{Signal: "go"}
	case turn%3 == 0:
		in.Timer = &events.Timer{}
	default:
		step := s.Steps[len(s.Steps)-1]
		in.Service = step.Definition().Service
		in.Result = &events.Result{Instance: s.Instance, Step: step.Name, Phase: events.PhaseDo, Attempt: 1, Outcome: events.Succeeded}
		if step.Undo != nil {
			in.Result.Phase, in.Result.Run, in.Result.Finding = events.PhaseUndo, 1, events.NothingFound
		}
	}
	decision := s.Apply(in, 0)
	r.Outbox = nil
	r.Took(in, decision)
	return s.Render(decision.Sends, machine.Address{})
}
