package machine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/saga"
)

const epoch events.Millis = 1_900_000_000_000

func compile(t testing.TB, source string) *plan.Plan {
	t.Helper()
	definitions, err := saga.Parse("saga.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.Compile(definitions[0])
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// sent is a message that the machine published, as its receiver reads it.
type sent struct {
	machine.Message
	service string
	phase   events.Phase
	events.Command
}

// driver runs one saga twice. One copy stays in memory. The other is read from its stored form before each input, and
// only the steps that it reports as changed are stored. The two must never differ.
type driver struct {
	plan *plan.Plan
	*machine.State
	now events.Millis
	seq uint64
	// memoryOnly leaves out the stored copy, whose cost grows with the square of a saga's size.
	memoryOnly bool
	head       []byte
	steps      [][]byte
}

// outcome is what one input led to.
type outcome struct {
	machine.Decision
	commands  []sent
	lifecycle []events.Event[events.Lifecycle]
}

func newDriver(p *plan.Plan) *driver { return &driver{plan: p, now: epoch} }

func (d *driver) apply(in machine.Input) (outcome, error) {
	d.seq++
	in.Seq, in.Saga = d.seq, "t-1"
	if in.Stored.IsZero() {
		in.Stored = d.now.Time()
	}
	var decision machine.Decision
	if d.State == nil {
		d.State, decision = machine.Begin(d.plan, &in, d.now)
	} else {
		decision = d.Apply(&in, d.now)
	}
	messages := d.Render(decision.Sends, machine.Address{})
	out, err := readMessages(messages)
	out.Decision = decision
	if d.Panicked() {
		return out, d.Broken
	}
	err = cmp.Or(err, d.Check())
	if !d.memoryOnly {
		err = cmp.Or(err, d.applyToStored(&in, decision, messages))
	}
	return out, err
}

func readMessages(messages []machine.Message) (out outcome, err error) {
	phases := map[string]events.Phase{
		events.TypeCommand: events.PhaseDo, events.TypeCompensate: events.PhaseUndo, events.TypeVoid: events.PhaseVoid,
	}
	for _, m := range messages {
		route, _ := events.Namespace("").Route(m.Subject)
		if route.Kind == events.KindTimer {
			continue // it is for another saga, or for the broker
		}
		if route.Kind == events.KindLifecycle {
			event, err := events.Decode[events.Lifecycle](m.Body)
			if err != nil {
				return out, err
			}
			out.lifecycle = append(out.lifecycle, *event)
			continue
		}
		event, err := events.Decode[events.Command](m.Body)
		if err != nil {
			return out, err
		}
		out.commands = append(out.commands, sent{m, route.Service, phases[event.Type], event.Data})
	}
	return out, nil
}

func (d *driver) applyToStored(in *machine.Input, want machine.Decision, wantMessages []machine.Message) error {
	var twin *machine.State
	var got machine.Decision
	if d.head == nil {
		twin, got = machine.Begin(d.plan, in, d.now)
	} else {
		var err error
		if twin, err = d.load(); err != nil {
			return err
		}
		got = twin.Apply(in, d.now)
	}
	if got.Migrated {
		d.plan, d.steps = twin.Plan(), nil
	}
	d.head = encode(twin)
	for _, step := range twin.TakeChanged() {
		for len(d.steps) <= step.Index {
			d.steps = append(d.steps, nil)
		}
		d.steps[step.Index] = encode(step)
	}
	if fmt.Sprint(got.Notes, got.Sends) != fmt.Sprint(want.Notes, want.Sends) {
		return fmt.Errorf("the stored saga decided %v, and the one in memory %v", got.Notes, want.Notes)
	}
	reloaded, err := d.load()
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(reloaded.Render(got.Sends, machine.Address{}), wantMessages) {
		return fmt.Errorf("the stored saga sends other messages for %v", want.Notes)
	}
	if stored, held := dump(reloaded), dump(d.State); stored != held {
		return fmt.Errorf("the stored saga is\n%s\nand the one in memory\n%s", stored, held)
	}
	return nil
}

func (d *driver) load() (*machine.State, error) {
	s := new(machine.State)
	err := jsonx.Unmarshal(d.head, s)
	s.Steps = make([]*machine.Step, len(d.steps))
	for i, step := range d.steps {
		err = cmp.Or(err, jsonx.Unmarshal(step, &s.Steps[i]))
	}
	return s, cmp.Or(err, s.Bind(d.plan))
}

func encode(v any) []byte {
	data, err := jsonx.Append(nil, v)
	if err != nil {
		panic(err)
	}
	return data
}

func dump(s *machine.State) string { return string(encode(s)) + "\n" + string(encode(s.Steps)) }

func raw(text string) json.RawMessage {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return json.RawMessage(text)
}

func startInput(name, input string) machine.Input {
	return machine.Input{Start: &events.Start{Name: name, Input: raw(input)}}
}

func timerInput() machine.Input { return machine.Input{Timer: new(events.Timer)} }
