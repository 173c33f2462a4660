package machine

import (
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
	"github.com/sagajet/sagajet/internal/core/plan"
)

func (t *turn) voidIfUnknown(step *Step) {
	if step.node.Kind == plan.Do && step.Effect == UnknownEffect && step.Void == nil {
		t.void(step)
	}
}

// void stops further attempts of a step, and asks its guard what happened.
func (t *turn) void(step *Step) {
	if step.Void == nil {
		step.Void = new(Call)
	} else {
		step.Void.renew(false)
	}
	t.send(step, events.PhaseVoid)
}

func (t *turn) voidResult(step *Step, r *events.Result) {
	answered := r.Outcome == events.Succeeded
	switch {
	case answered && r.Finding == events.Happened && step.Effect != Happened:
		t.note(Note{Kind: NoteVoided, Step: step.Name, Finding: r.Finding})
		t.learnSuccess(step, r.Output)
	case r.Round != step.Call.Round:
		t.ignore(step.Name, "the answer is from before a person's retry")
	case answered && r.Finding == events.NeverRan && step.Effect == UnknownEffect:
		t.note(Note{Kind: NoteVoided, Step: step.Name, Finding: r.Finding})
		t.learnNoEffect(step)
	case !step.Void.active():
		t.ignore(step.Name, "the void has been answered")
	case answered || r.Outcome == events.Declined || r.Outcome == events.Failed,
		r.Outcome == events.Pending && !t.needsFinding(step):
		t.voidUnknown(step)
	default:
		t.unsettled(step, r)
	}
}

// needsFinding reports whether anything depends on what a step's void finds. If nothing does, the void has done its
// job once the guard has closed its record, which any answer shows.
func (s *State) needsFinding(step *Step) bool {
	return !step.node.NeedsNoUndo || step.node.Pivot || step.node.InRepeat || s.Rules < edition.Second
}

// voidUnknown ends a void that has learnt nothing.
func (t *turn) voidUnknown(step *Step) {
	step.Void.stop()
	t.touch(step)
	t.note(Note{Kind: NoteVoided, Step: step.Name, Finding: events.Unknown})
	t.reviewUndo(step)
}
