package machine_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
	"github.com/sagajet/sagajet/saga"
)

// world is what surrounds one saga: a network that loses, repeats and reorders, real guards, providers that fail in
// every way, and a person. Once it is calm, nothing goes wrong any more.
type world struct {
	*rand.Rand
	*driver
	referee *referee
	// trouble is the chance, in percent, that a provider or the network misbehaves.
	trouble  int
	guards   map[string]*guard.Guard
	commands []sent
	results  []machine.Input
	// completions may be repeated, but are not lost. soon and late hold what providers have yet to decide.
	completions []*events.Completion
	soon, late  []func()
	// final is that of every handler's output, and votes counts the signals that queue.
	final bool
	votes int
	// effects is the truth, by step.
	effects map[string]*effect
	log     []string
}

func newWorld(r *rand.Rand, d saga.Definition, p *plan.Plan) *world {
	w := &world{Rand: r, driver: newDriver(p), trouble: []int{3, 10, 30}[r.IntN(3)], guards: map[string]*guard.Guard{}, effects: map[string]*effect{}}
	w.referee, w.final = newReferee(w, d), w.chance(30)
	actions, err := guard.NewActions(
		guard.Action{Name: randsaga.Do, UndoName: randsaga.Undo, Do: w.do, Undo: w.undo},
		guard.Action{Name: randsaga.Cleanup, Do: w.undo})
	if err != nil {
		panic(err)
	}
	for _, service := range randsaga.Services() {
		w.guards[service] = guard.New(guard.Config{
			Store: new(guard.MemoryStore), Clock: w, Token: r.Uint64, Logger: slog.New(slog.DiscardHandler),
		}, actions)
	}
	return w
}

func (w *world) Now() time.Time { return w.now.Time() }

// AfterFunc never fires: handlers here return before any time passes.
func (w *world) AfterFunc(time.Duration, func()) guard.Timer { return stopped{} }

type stopped struct{}

func (stopped) Stop() bool { return true }

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

// take picks a message. The network may keep a copy.
func take[T any](w *world, queue *[]T) (message T, lost bool) {
	i := w.IntN(len(*queue))
	if message = (*queue)[i]; !w.chance(w.trouble) {
		*queue = slices.Delete(*queue, i, i+1)
	}
	return message, w.chance(w.trouble / 2)
}

func (w *world) deliverCommand() {
	c, lost := take(w, &w.commands)
	if lost {
		return
	}
	result := c.Answer(c.phase, events.Succeeded)
	if c.service != events.EmitService {
		reply := w.guards[c.service].Handle(context.Background(), &guard.Request{Service: c.service, ID: c.ID, Phase: c.phase, Command: &c.Command})
		if reply.Result == nil {
			return
		}
		result = *reply.Result
	} else if w.chance(w.trouble) {
		result.Outcome, result.Error = events.Retry, &events.Error{Code: events.CodeUnavailable}
	} else if c.Expires == 0 || w.now <= c.Expires {
		w.publish(c)
	} else {
		return
	}
	w.results = append(w.results, machine.Input{Service: c.service, Result: &result})
}

func (w *world) feed(in machine.Input) error {
	w.referee.before(in)
	out, err := w.apply(in)
	w.log = append(w.log, fmt.Sprintf("%6dms %s%s%s%s%s\n         %v", w.now-epoch, show(in.Result), show(in.Signal), show(in.Completion), show(in.Operation), show(in.Timer), out.Notes))
	if err != nil {
		return err
	}
	w.commands = append(w.commands, out.commands...)
	return w.referee.after(in, out)
}

func show[T any](part *T) []byte {
	if part == nil {
		return nil
	}
	return encode(part)
}

func operation(verb events.Verb) machine.Input {
	return machine.Input{Operation: &events.Operation{Verb: verb, Force: verb == events.VerbRetry}}
}

func (w *world) signal() error {
	names := randsaga.Signals()
	signal := &events.Signal{Signal: names[w.IntN(len(names))]}
	if signal.Signal == randsaga.Vote {
		if !w.chance(w.trouble) { // or else the last is sent again
			w.votes++
		}
		signal.ID = strconv.Itoa(w.votes)
		signal.Data = raw(signal.ID)
	}
	return w.feed(machine.Input{Signal: signal})
}

// deliver moves a message of the queue that holds the nth.
func (w *world) deliver(n int) error {
	switch {
	case n < len(w.commands):
		w.deliverCommand()
	case n < len(w.commands)+len(w.results):
		if result, lost := take(w, &w.results); !lost {
			return w.feed(result)
		}
	case n < len(w.commands)+len(w.results)+len(w.completions):
		completion, _ := take(w, &w.completions)
		return w.feed(machine.Input{Completion: completion})
	default:
		w.decide(&w.soon)
	}
	return nil
}

// step makes one thing happen, and reports false if nothing is left to.
func (w *world) step() (bool, error) {
	messages := len(w.commands) + len(w.results) + len(w.completions) + len(w.soon)
	switch {
	case w.trouble > 0 && w.chance(4):
		verbs := []events.Verb{events.VerbCancel, events.VerbPause, events.VerbResume, events.VerbResume, events.VerbRetry, events.VerbSkip}
		return true, w.feed(operation(verbs[w.IntN(len(verbs))]))
	case w.chance(4):
		return true, w.signal()
	case len(w.late) > 0 && w.chance(3):
		w.decide(&w.late)
	case w.Due != 0 && (messages == 0 || w.chance(w.trouble/2)):
		w.now = max(w.now, w.Due)
		if w.chance(w.trouble) {
			w.now += events.Millis(w.IntN(20_000)) // no coordinator was up
		}
		return true, w.feed(timerInput())
	case messages > 0:
		return true, w.deliver(w.IntN(messages))
	case len(w.late) > 0:
		w.decide(&w.late)
	case w.Paused != 0:
		return true, w.feed(operation(events.VerbResume))
	case w.Status == events.Stuck:
		if err := w.referee.audit(); err != nil {
			return true, err
		}
		// No retry mends a bad expression, a fail step past the pivot, or a provider's silence.
		if w.chance(15) {
			return true, w.feed(operation(events.VerbSkip))
		}
		return true, w.feed(operation(events.VerbRetry))
	case !w.Status.Ended():
		return true, w.signal()
	default:
		return false, nil
	}
	return true, nil
}

// run plays the saga to its end, and returns the first broken rule.
func (w *world) run() error {
	const troubledSteps, calmSteps = 150, 3000
	if err := w.feed(startInput(w.plan.Name, randsaga.Input)); err != nil {
		return err
	}
	for i := range troubledSteps + calmSteps {
		if i == troubledSteps {
			w.trouble = 0
		}
		if more, err := w.step(); err != nil {
			return err
		} else if !more {
			return w.referee.audit()
		}
	}
	return fmt.Errorf("liveness: the saga is still %s long after the trouble has ended", w.Status)
}
