package report

import (
	"context"
	"errors"
	"slices"

	"github.com/sagajet/sagajet/replay"
	"github.com/sagajet/sagajet/saga"
)

// Replayed is the JSON answer to a replay.
type Replayed struct {
	*replay.Timeline
	// Agrees is set if the replay was verified, or compared with another definition.
	Agrees     *bool              `json:"agrees,omitempty"`
	Difference *replay.Difference `json:"difference,omitempty"`
}

// Checked takes the outcome of a verification or comparison. It returns any error that is not a difference.
func (r *Replayed) Checked(outcome error) error {
	if outcome != nil && !errors.As(outcome, &r.Difference) {
		return outcome
	}
	r.Agrees = new(outcome == nil)
	return nil
}

// Compare compares a history with the one of some definitions that has its name, or else returns ErrPassedOver.
func Compare(h *replay.History, edited []saga.Definition) error {
	i := slices.IndexFunc(edited, func(d saga.Definition) bool { return d.Name == h.Name })
	if i < 0 {
		return ErrPassedOver
	}
	return h.Compare(edited[i])
}

// Tally sums up a check of every saga.
type Tally struct {
	// Sagas and Entries count what was checked. Trimmed counts the sagas that retention has left no whole history of.
	Sagas       int `json:"sagas"`
	Entries     int `json:"entries"`
	Trimmed     int `json:"trimmed"`
	Differences int `json:"differences"`
}

// ErrPassedOver is what a check returns to leave its saga out of the Tally.
var ErrPassedOver = errors.New("passed over")

// CheckAll checks every saga's history, and tells found of each difference. A damaged record or history is one.
func CheckAll(ctx context.Context, journal *replay.Journal, check func(*replay.History) error, found func(*replay.Difference)) (t Tally, err error) {
	err = journal.All(ctx, func(f replay.Reading) error {
		problem := f.Err
		if problem == nil {
			if problem = check(f.History); errors.Is(problem, ErrPassedOver) {
				return nil
			}
			t.Entries += f.History.Len()
		}
		if errors.Is(problem, replay.ErrTrimmed) {
			t.Trimmed++
			return nil
		}
		if t.Sagas++; problem != nil {
			difference := &replay.Difference{Saga: f.ID, Where: "what is stored", Recorded: problem.Error(), Replayed: "nothing"}
			errors.As(problem, &difference)
			t.Differences++
			found(difference)
		}
		return nil
	})
	return t, err
}
