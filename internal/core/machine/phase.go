package machine

import (
	"errors"
	"fmt"
	"slices"
)

// Phase says which way a saga is going; doc.go draws the phases. It is stored as four flags, of which only the
// combinations below occur. Only enter changes it.
type Phase struct {
	// Failed says that the State's Error is the saga's failure.
	Failed      bool `json:"failed,omitempty"`
	RollingBack bool `json:"rolling_back,omitempty"`
	Unwound     bool `json:"unwound,omitempty"`
	Pivoted     bool `json:"pivoted,omitempty"`
}

var (
	// goingForward: steps are run, and a failure would roll them back.
	goingForward = Phase{}
	// pastPivot: a pivot has succeeded, so nothing is rolled back any more.
	pastPivot = Phase{Pivoted: true}
	// failing: the saga has failed, and its rollback waits until a pivot's outcome is known.
	failing = Phase{Failed: true}
	// rollingBack: compensations are sent.
	rollingBack = Phase{Failed: true, RollingBack: true}
	// unwound: the rollback has gone past every step.
	unwound = Phase{Failed: true, RollingBack: true, Unwound: true}
)

// nextPhases holds, for each phase, those that may follow it.
var nextPhases = map[Phase][]Phase{
	goingForward: {pastPivot, failing},
	pastPivot:    {},
	failing:      {rollingBack, pastPivot},
	rollingBack:  {unwound},
	unwound:      {rollingBack},
}

// enter moves the saga to a phase. A move that the rules do not allow is a bug, which makes this one saga stuck.
func (s *State) enter(next Phase) {
	if next != s.Phase && !slices.Contains(nextPhases[s.Phase], next) {
		panic(fmt.Sprintf("a saga cannot go from %+v to %+v", s.Phase, next))
	}
	s.Phase = next
}

// Check reports a state that the rules should never reach. The simulator and the tests call it after each input.
func (s *State) Check() error {
	switch {
	case nextPhases[s.Phase] == nil:
		return fmt.Errorf("%+v is no phase", s.Phase)
	case s.Failed && s.Error == nil:
		return errors.New("the saga has failed with no error")
	case s.Doubt != 0 && (s.RollingBack || s.Pivoted || !s.Steps[s.Doubt].node.Pivot):
		return fmt.Errorf("step %d is in doubt in the phase %+v", s.Doubt, s.Phase)
	case s.Paused != 0 && s.Abandoned:
		return errors.New("the saga is abandoned and paused")
	}
	open := make([]int, len(s.Steps))
	for _, step := range slices.Backward(s.Steps) {
		if !step.Closed && step.Index > 0 {
			open[step.Parent]++
		}
		switch {
		case step.Open != open[step.Index]:
			return fmt.Errorf("group %q counts %d open steps, and has %d", step.Name, step.Open, open[step.Index])
		case step.lively() != slices.Contains(s.live, step):
			return fmt.Errorf("step %q is wrongly in, or missing from, the live ones", step.Name)
		case step.Status == Running && step.Closed && !step.node.InRepeat:
			return fmt.Errorf("step %q runs, and its group has gone on", step.Name)
		}
	}
	return nil
}
