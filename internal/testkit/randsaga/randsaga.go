// Package randsaga makes random valid definitions that use the whole language, for property tests and simulation.
package randsaga

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sagajet/sagajet/saga"
)

// Input is the input that the definitions' expressions expect.
const Input = `{"yes":true,"no":false,"items":["x","y","z"],"none":[],"pause":"2s"}`

// Each service has the action Do, its compensation Undo, and Cleanup, an ordinary action that undoes a wait or emit.
const (
	Do      = "do"
	Undo    = "undo"
	Cleanup = "cleanup"
)

// HandledCode is the error code that an on_error with codes handles.
const HandledCode = "handled"

// Services returns the names of the services that the definitions call.
func Services() []string { return []string{"a", "b"} }

// Signals returns the names of the signals that the definitions wait for.
func Signals() []string { return []string{"go", "ok"} }

// Definition returns a saga of up to about a dozen steps. The same source of numbers gives the same saga.
func Definition(r *rand.Rand, name string) saga.Definition {
	g := &generator{Rand: r, room: 2 + r.IntN(10)}
	d := saga.Definition{Name: name, Rollback: g.order()}
	d.Defaults.Timeout, d.Defaults.Deadline = 5*time.Second, pick(r, 0, time.Minute, 10*time.Minute)
	d.Defaults.Compensate = saga.Compensation{Timeout: 5 * time.Second, Deadline: 10 * time.Minute}
	if g.oneIn(5) {
		d.Deadline = time.Duration(1+r.IntN(60)) * time.Second
	}
	for g.room > 0 {
		d.Steps = append(d.Steps, g.step(place{}))
	}
	return d
}

type generator struct {
	*rand.Rand
	room, count int
	pivoted     bool
	// ended holds the top-level steps so far, which any later step may read.
	ended []string
}

type place struct {
	depth, loops int
	concurrent   bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) order() saga.Order {
	return pick(g.Rand, "", "", "", saga.Parallel, saga.Sequential)
}

func (g *generator) step(at place) saga.Step {
	g.room--
	g.count++
	s := saga.Step{Name: "s" + strconv.Itoa(g.count)}
	if at.loops < 2 && g.oneIn(6) {
		s.ForEach = pick[any](g.Rand, "${input.items}", []any{1, 2}, []any{1, 2}, "${input.none}")
		s.Concurrency, s.Rollback = g.IntN(4), g.order()
		at.loops, at.concurrent = at.loops+1, true
	}
	if g.oneIn(7) {
		s.When = pick(g.Rand, "${input.yes}", "${input.no}")
		if at.loops > 0 && g.oneIn(2) {
			s.When = "${index != 1}"
		}
	}
	switch kind := g.IntN(24); {
	case kind < 3 && at.depth < 3:
		s.Parallel, s.Rollback = g.children(place{at.depth + 1, at.loops, true}), g.order()
	case kind < 5 && at.depth < 3:
		s.Steps, s.Rollback = g.children(place{at.depth + 1, at.loops, at.concurrent}), g.order()
	case kind == 5 || kind == 6:
		s.Wait, s.Timeout = pick(g.Rand, Signals()...), pick(g.Rand, 0, 20*time.Second)
		g.recovery(&s, pick(g.Rand, Services()...)+"."+Cleanup)
	case kind == 7:
		s.SleepExpr = "${input.pause}"
	case kind == 8:
		s.Emit, s.Retry = &saga.Emit{Subject: "random.events", Type: "random.event"}, g.retry()
		g.recovery(&s, pick(g.Rand, Services()...)+"."+Cleanup)
	case kind == 9 && g.oneIn(2):
		s.Fail = &saga.Fail{Code: "planned"}
	case kind == 10:
		s.Set = "${input.items}"
		g.recovery(&s, pick(g.Rand, Services()...)+"."+Cleanup)
		s.OnError = saga.OnError{}
	default:
		g.call(&s, at)
	}
	if at.depth == 0 {
		g.ended = append(g.ended, s.Name)
	}
	return s
}

func (g *generator) children(at place) []saga.Step {
	var steps []saga.Step
	for range 2 + g.IntN(2) {
		steps = append(steps, g.step(at))
	}
	return steps
}

func (g *generator) call(s *saga.Step, at place) {
	service := pick(g.Rand, Services()...)
	s.Do, s.Retry = service+"."+Do, g.retry()
	switch {
	case g.oneIn(40):
		s.With = "${input.missing}"
	case len(g.ended) > 0 && g.oneIn(3):
		s.With = map[string]any{"earlier": "${steps.?" + pick(g.Rand, g.ended...) + ".orValue(null)}"}
	}
	if !at.concurrent && !g.pivoted && g.oneIn(7) {
		s.Pivot, g.pivoted = true, true
	}
	g.recovery(s, service+"."+Undo)
	if c := s.Compensate; c != nil && !c.None {
		c.Recheck = pick(g.Rand, 0, time.Minute, saga.RecheckOff)
		c.Unknown = pick(g.Rand, "", "", saga.Resolve)
		c.With = pick[any](g.Rand, nil, nil, nil, map[string]any{"of": "${output}", "why": "${cause.code}"})
	}
}

func (g *generator) retry() saga.Retry {
	return saga.Retry{Attempts: pick(g.Rand, 0, 1, 2, 3), Backoff: pick(g.Rand, "", saga.Linear, saga.Constant)}
}

// recovery gives a step its compensation and its on_error.
func (g *generator) recovery(s *saga.Step, undo string) {
	switch kind := g.IntN(10); {
	case kind == 0:
		s.Compensate = &saga.Compensation{None: true}
	case kind > 2:
		s.Compensate = &saga.Compensation{Do: undo, Retry: g.retry(), OnError: pick(g.Rand, "", "", "", saga.Continue)}
	}
	if !g.oneIn(4) {
		return
	}
	s.OnError = saga.OnError{Then: saga.Continue, Codes: pick(g.Rand, nil, nil, []string{HandledCode})}
	if s.Compensate != nil && !s.Compensate.None && g.oneIn(2) {
		s.OnError.Then = saga.Undo
	}
}
