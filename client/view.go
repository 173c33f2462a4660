package client

import (
	"cmp"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
)

func summarize(s *machine.State) Summary {
	return Summary{
		ID: s.ID, Name: s.Name, Version: s.Version, Status: s.Status, Error: s.Error, CompensationError: s.CompensationError,
		Owed: append([]string{}, s.Owed...), At: s.At, Paused: s.Paused != 0, Instance: s.Instance, Revision: s.Revision,
		Created: s.Created.Time(), Updated: s.Updated.Time(), Ended: s.Ended.Time(), Due: s.Due.Time(),
	}
}

// View shows a state of the machine. It is for sagajet's own replay and test kit: the argument's type is internal, and
// other programs cannot make one.
func View(s *machine.State) *Saga {
	saga := &Saga{Summary: summarize(s), Input: s.Input, Output: s.Output, Steps: make([]Step, 0, len(s.Steps))}
	blocked := s.Repairable()
	for _, step := range s.Steps[1:] {
		if !step.Definition().Group() || step.Error != nil || step.Status == machine.Skipped {
			shown := viewStep(s, step)
			shown.Blocked = slices.Contains(blocked, step)
			saga.Steps = append(saga.Steps, shown)
		}
	}
	for _, op := range s.Operations {
		saga.Operations = append(saga.Operations, Operation{op.Verb, op.Step, op.By, op.Reason, op.At.Time()})
	}
	return saga
}

func viewStep(s *machine.State, step *machine.Step) Step {
	node := step.Definition()
	key, undoKey := s.Keys(step)
	shown := Step{
		Name: step.Name, Status: StepStatus(step.Shown()), Output: step.Result(), Key: key, Signal: step.Signal, Error: step.Error,
		Late: step.Effect == machine.Happened && step.Status != machine.Succeeded, Started: step.Started.Time(), Ended: step.Ended.Time(),
	}
	if node.Kind == plan.Do {
		shown.Action = node.Service + "." + node.Action
	}
	if c := step.Call; c != nil {
		if shown.Attempts = c.Attempt; step.Status == machine.Running {
			shown.Error = c.LastError
		}
	}
	if u := step.Undo; u != nil {
		// A further run follows one that found nothing, so what it undid had landed since.
		shown.Late = shown.Late || (u.Run > 1 && u.Finding == events.Undone && step.Status != machine.Succeeded)
		shown.Compensation = &Compensation{
			Action: node.Undo.Service + "." + node.Undo.Action, Key: undoKey, Run: u.Run, Blind: u.Blind, Finding: u.Finding,
			Error: u.Error, Started: u.Started.Time(), Ended: u.Ended.Time(), Recheck: u.Recheck.Time(),
		}
		if c := u.Call; c != nil {
			if shown.Compensation.Attempts = c.Attempt; u.Stage == machine.UndoRunning {
				shown.Compensation.Error = cmp.Or(u.Error, c.LastError)
			}
		}
	}
	return shown
}
