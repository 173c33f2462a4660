package sim

import (
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
)

// trial is one saga, with the people who deal with it and the books that are kept on it.
type trial struct {
	w             *world
	dice          *dice
	id, key, name string
	partition     int
	input, output []byte
	// downUntil is when its commands reach their services again.
	downUntil time.Duration
	// repairs is how many more times a person will attend to it when it is stuck.
	repairs int

	accounts    map[string]*account
	inputs      []*message
	started     uint64
	strayStarts map[uint64]bool
	messages    map[string]events.Millis
	lifecycle   map[string][]byte
	cancelled   bool
	skips       int

	// final is the head when the retention passed, and expired says that it was then to be dropped.
	final   *record.Head
	expired bool

	hints []string
	// vouched is the last input for which the saga's hint has been checked.
	vouched uint64
	// head was read at headRevision.
	head         *record.Head
	headRevision uint64
	version      *definition
}

func (w *world) admit(i int) {
	d := w.newDice(i)
	t := &trial{
		w: w, dice: d, id: sagaID(i), name: sagaNames[d.below(len(sagaNames))], input: plainInput, output: plainOutput,
		repairs:  []int{0, 1, 60, 60}[d.below(4)],
		accounts: map[string]*account{}, messages: map[string]events.Millis{}, lifecycle: map[string][]byte{},
	}
	t.key, t.partition = record.Key(t.id), events.Partition(t.id, w.partitions)
	if w.bulky && d.oneIn(2) {
		t.input, t.output = bulkyInput, bulkyOutput
	}
	w.sagas, w.byID[t.id] = append(w.sagas, t), t
	at := time.Duration(d.below(int(arrivals)))
	w.later(at, func() {
		t.start(t.name, t.input)
		t.started = w.journal.last
		t.plot()
	})
	if d.oneIn(8) {
		w.later(at/2, t.signal) // there is no such saga yet
	}
}

// plot draws what others will do to a saga that has just started.
func (t *trial) plot() {
	w, d := t.w, t.dice
	for _, name := range randsaga.Signals() {
		if t.waitsFor(name) && !d.oneIn(5) {
			w.later(d.delay(time.Minute), func() { t.send(name) })
		}
	}
	if d.strikes(serviceOutage) {
		length := d.delay(5 * time.Minute)
		w.After(d.delay(time.Second), func() { t.downUntil = w.Elapsed() + length })
	}
	if d.strikes(startRepeated) {
		kind := d.below(4)
		w.later(d.delay(time.Minute), func() { t.startAgain(kind) })
	}
	verbs := []events.Verb{
		events.VerbCancel, events.VerbCancel, events.VerbCancel, events.VerbPause, events.VerbPause, events.VerbResume,
		events.VerbRetry, events.VerbRetry, events.VerbRetry, events.VerbSkip, events.VerbAbandon,
	}
	for range 4 {
		if d.strikes(personActs) {
			verb := verbs[d.below(len(verbs))]
			w.later(d.delay(time.Minute)>>(4*d.below(3)), func() { t.operate(verb) })
		}
	}
}

func (t *trial) waitsFor(signal string) bool {
	d := t.w.catalog.current[t.name]
	return slices.ContainsFunc(d.due, func(step string) bool { return d.steps[step].Wait == signal })
}

func (t *trial) start(name string, input []byte) {
	t.w.tell("client", t.id, "start", name)
	t.w.publish(t, namespace.Input(t.partition, events.KindStart), encode(events.TypeStart, events.Start{Saga: t.id, Name: name, Input: input}))
}

func (t *trial) startAgain(kind int) {
	switch kind {
	case 0:
		t.start("undefined", t.input)
	case 1:
		t.start(t.name, []byte(randsaga.Input))
	default:
		t.start(t.name, t.input)
		t.w.reach("starts: a start is repeated")
		return
	}
	t.strayStarts = map[uint64]bool{t.w.journal.last: true}
}

func (t *trial) signal() {
	for _, name := range randsaga.Signals() {
		t.send(name)
	}
}

func (t *trial) send(signal string) {
	t.w.tell("client", t.id, "signal", signal)
	t.w.publish(t, namespace.Input(t.partition, events.KindSignal), encode(events.TypeSignal, events.Signal{Saga: t.id, Signal: signal}))
}

// operate acts on what the person last saw. The request may be lost, late or repeated.
func (t *trial) operate(verb events.Verb) {
	op := events.Operation{Saga: t.id, Verb: verb, Force: verb == events.VerbRetry}
	if head := t.stored(); head != nil {
		op.Revision = head.Saga.Revision
	}
	t.cancelled = t.cancelled || verb == events.VerbCancel
	if verb == events.VerbSkip {
		t.skips++
	}
	t.w.tell("person", t.id, verb)
	body := encode(events.TypeOperation, op)
	t.w.carry(t.dice, func() { t.w.publish(t, namespace.Input(t.partition, events.KindOperation), body) })
}

// stored returns the saga's current head, or nil.
func (t *trial) stored() *record.Head {
	if e := t.w.state.get(t.key); e.revision != t.headRevision {
		head, err := record.ReadHead(e.value)
		if err != nil {
			t.w.violate("record", "%s: %v", t.id, err)
		}
		t.head, t.headRevision = head, e.revision
	}
	return t.head
}

// definition returns the version that the saga was first seen with.
func (t *trial) definition() *definition {
	if t.version == nil {
		t.version = t.w.catalog.versions[string(field(t.w.state.get(t.key).value, `"version":"`))]
	}
	return t.version
}
