package machine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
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
	// effects is the truth, by step.
	effects map[string]*effect
	log     []string
}

type effect struct {
	// made and undone count keys, since a provider acts once for each.
	made, undone map[string]bool
	// landing is the key of a call that erred, and will yet take effect.
	landing string
}

func (e *effect) stands() bool { return len(e.made) > len(e.undone) }

func newWorld(r *rand.Rand, d saga.Definition, p *plan.Plan) *world {
	w := &world{Rand: r, driver: newDriver(p), trouble: []int{3, 10, 30}[r.IntN(3)], guards: map[string]*guard.Guard{}, effects: map[string]*effect{}}
	w.referee = newReferee(w, d)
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

func (w *world) effect(step string) *effect {
	step = strings.TrimSuffix(step, "/undo")
	if w.effects[step] == nil {
		w.effects[step] = &effect{made: map[string]bool{}, undone: map[string]bool{}}
	}
	return w.effects[step]
}

func (w *world) failure(outcome events.Outcome) guard.Answer {
	codes := []string{randsaga.HandledCode, "other"}
	if outcome == events.Retry {
		codes = []string{events.CodeError, events.CodeUnavailable}
	}
	return guard.Answer{Outcome: outcome, Error: &events.Error{Code: codes[w.IntN(2)]}}
}

func (w *world) do(_ context.Context, call *guard.Invocation) guard.Answer {
	c, e := call.Command, w.effect(call.Command.Step)
	if !w.chance(2 * w.trouble) {
		e.made[c.Key], e.landing = true, ""
		return guard.Answer{Outcome: events.Succeeded, Output: json.RawMessage(fmt.Sprintf("%q", c.Step))}
	}
	outcome := []events.Outcome{events.Declined, events.Failed, events.Retry, events.Retry, events.Pending}[w.IntN(5)]
	switch {
	case outcome == events.Pending:
		return guard.Answer{Outcome: outcome, Delay: time.Duration(1+w.IntN(40)) * time.Second}
	case outcome == events.Declined || (outcome == events.Retry && call.Polling): // a poll only asks
	case e.made[c.Key] || w.chance(40):
		e.made[c.Key], e.landing = true, ""
	case w.chance(40) && w.referee.mayLandLate(c.Step):
		e.landing = c.Key
	}
	return w.failure(outcome)
}

// land ends a call that was still under way at the provider.
func (e *effect) land() {
	if e.landing != "" {
		e.made[e.landing], e.landing = true, ""
	}
}

func (w *world) undo(_ context.Context, call *guard.Invocation) guard.Answer {
	c, e := call.Command, w.effect(call.Command.Step)
	key := c.Key
	if c.Undo != nil {
		if key = c.Undo.Key; c.Undo.Run > 1 {
			e.land() // the promise assumes that calls have landed by the recheck
		}
	}
	troubled := w.chance(w.trouble)
	if troubled && w.chance(30) {
		return w.failure(events.Declined)
	}
	if e.stands() && (!troubled || w.chance(50)) {
		e.undone[key] = true
	}
	if troubled {
		return w.failure([]events.Outcome{events.Failed, events.Retry, events.Retry}[w.IntN(3)])
	}
	return guard.Answer{Outcome: events.Succeeded, Found: e.undone[key]}
}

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
		w.effect(c.Step).made[c.Key] = true
	} else {
		return
	}
	w.results = append(w.results, machine.Input{Service: c.service, Result: &result})
}

func (w *world) feed(in machine.Input) error {
	w.referee.before(in)
	out, err := w.apply(in)
	w.log = append(w.log, fmt.Sprintf("%6dms %s%s%s%s\n         %v", w.now-epoch, show(in.Result), show(in.Signal), show(in.Operation), show(in.Timer), out.Notes))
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
	return w.feed(machine.Input{Signal: &events.Signal{Signal: names[w.IntN(len(names))]}})
}

// step makes one thing happen, and reports false if nothing is left to.
func (w *world) step() (bool, error) {
	messages := len(w.commands) + len(w.results)
	switch {
	case w.trouble > 0 && w.chance(4):
		verbs := []events.Verb{events.VerbCancel, events.VerbPause, events.VerbResume, events.VerbResume, events.VerbRetry, events.VerbSkip}
		return true, w.feed(operation(verbs[w.IntN(len(verbs))]))
	case w.chance(4):
		return true, w.signal()
	case w.Due != 0 && (messages == 0 || w.chance(w.trouble/2)):
		w.now = max(w.now, w.Due)
		if w.chance(w.trouble) {
			w.now += events.Millis(w.IntN(20_000)) // no coordinator was up
		}
		return true, w.feed(timerInput())
	case messages > 0 && w.IntN(messages) < len(w.commands):
		w.deliverCommand()
	case messages > 0:
		if result, lost := take(w, &w.results); !lost {
			return true, w.feed(result)
		}
	case w.Paused != 0:
		return true, w.feed(operation(events.VerbResume))
	case w.Status == events.Stuck:
		if err := w.referee.audit(); err != nil {
			return true, err
		}
		return true, w.feed(operation(events.VerbRetry))
	case w.Status == events.Running:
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
		// No retry mends a bad expression or a fail step past the pivot.
		if w.trouble == 0 && w.Status == events.Stuck && i%50 == 0 && w.Error != nil &&
			(w.Error.Code == events.CodeBadExpression || w.Error.Code == "planned") {
			if err := w.feed(operation(events.VerbSkip)); err != nil {
				return err
			}
		}
		if more, err := w.step(); err != nil {
			return err
		} else if !more {
			return w.referee.audit()
		}
	}
	return fmt.Errorf("liveness: the saga is still %s long after the trouble has ended", w.Status)
}
