package machine

import (
	"encoding/json"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
)

// kind is what one kind of step does. Each has a file of its own, and embeds basic for what it has no use for.
type kind interface {
	// begin sets a step going. An error says that something could not be evaluated.
	begin(t *turn, step *Step) error
	// drive starts a group's next child, or ends the group. It reports whether it did anything.
	drive(t *turn, group *Step) bool
	// childSucceeded tells a group of a success inside it, at once.
	childSucceeded(t *turn, group, child *Step)
	// timeUp takes the news that the step's Until has come.
	timeUp(t *turn, step *Step)
	// timesOut reports whether Until is a time limit, which a pause puts off and an input stored after it cannot beat.
	timesOut(step *Step) bool
	// stoppable reports whether a running step can be given up at once. Otherwise its answer is awaited.
	stoppable(step *Step) bool
	// leftAsItIs is called for a step that has been stopped, and will not be compensated now.
	leftAsItIs(t *turn, step *Step, why *events.Error)
	// hasEffect reports whether the step's success is something that a compensation could undo.
	hasEffect() bool
	// needsUndo reports whether the step got far enough for its compensation to be sent.
	needsUndo(step *Step) bool
	// startUndo sends the compensation's next run.
	startUndo(t *turn, step *Step)
	// tookEffectLate takes the news of a success that came after the step was given up.
	tookEffectLate(t *turn, step *Step)
	// output returns the output of a step that has succeeded.
	output(s *State, step *Step) json.RawMessage
}

var kinds = map[plan.Kind]kind{
	plan.Do:       doKind{},
	plan.Wait:     waitKind{},
	plan.Sleep:    sleepKind{},
	plan.Emit:     emitKind{},
	plan.Fail:     failKind{},
	plan.Set:      setKind{},
	plan.Saga:     sagaKind{},
	plan.Lock:     lockKind{},
	plan.Sequence: sequenceKind{},
	plan.Parallel: parallelKind{},
	plan.Race:     raceKind{},
	plan.Repeat:   repeatKind{},
	plan.Each:     eachKind{},
}

// basic is a step that has no children, no time limit and no effect.
type basic struct{}

func (basic) begin(*turn, *Step) error                        { return nil }
func (basic) drive(*turn, *Step) bool                         { return false }
func (basic) childSucceeded(_ *turn, _, _ *Step)              {}
func (basic) tookEffectLate(t *turn, step *Step)              { t.reviewUndo(step) }
func (basic) leftAsItIs(t *turn, step *Step, _ *events.Error) { t.voidIfUnknown(step) }
func (basic) startUndo(t *turn, step *Step)                   { t.startRun(step) }
func (basic) timeUp(t *turn, step *Step)                      { t.succeed(step, nil) }
func (basic) timesOut(*Step) bool                             { return false }
func (basic) stoppable(*Step) bool                            { return true }
func (basic) hasEffect() bool                                 { return false }
func (basic) needsUndo(step *Step) bool                       { return step.Effect == Happened }
func (basic) output(_ *State, step *Step) json.RawMessage     { return step.Output }

// effectful is basic with an effect.
type effectful struct{ basic }

func (effectful) hasEffect() bool { return true }
