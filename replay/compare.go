package replay

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/text/duration"
	"github.com/sagajet/sagajet/saga"
)

// Compare runs the history against another version of its definition. It returns a [*Difference] for the first entry
// at which that version would have decided otherwise: another step, other data, another delay, or an earlier timeout.
// What would have followed cannot be known, since participants would have been asked other things.
func (h *History) Compare(edited saga.Definition) error {
	if h.recorded != nil {
		return ErrNoPayloads
	}
	if edited.Name != h.Name {
		return fmt.Errorf("saga %q is a %s, and the definition is of %s", h.ID, h.Name, edited.Name)
	}
	if err := edited.Validate(); err != nil {
		return err
	}
	p, err := plan.Compile(edited)
	if err != nil {
		return err
	}
	was, would := h.begin(h.plan), h.begin(p.WithRules(h.plan.Rules))
	for i, m := range h.inputs {
		d := earlierTimer(was.state, would.state, events.At(m.stored))
		_, before, err := was.apply(i)
		_, after, otherErr := would.apply(i)
		if err = cmp.Or(err, otherErr); err != nil {
			return err
		}
		if d == nil {
			d = cmp.Or(otherDecision(before, after), otherData(was.state, would.state, before, after),
				firstDifference("the output", was.state.Output, would.state.Output))
		}
		if d != nil {
			d.Saga, d.Entry = h.ID, i+1
			return d
		}
	}
	return nil
}

// earlierTimer reports a timer that only the edited definition would have fired before an input was stored.
func earlierTimer(was, would *machine.State, stored events.Millis) *Difference {
	if would == nil || would.Due == 0 || would.Due >= stored || (was.Due != 0 && was.Due <= would.Due) {
		return nil
	}
	return &Difference{
		Where:    "its timers",
		Recorded: "the next input came after " + duration.Format(stored.Time().Sub(was.Updated.Time())),
		Replayed: "a timer fires after " + duration.Format(would.Due.Time().Sub(would.Updated.Time())),
	}
}

func otherDecision(before, after machine.Decision) *Difference {
	words := func(d machine.Decision) string {
		texts := make([]string, len(d.Notes))
		for i, note := range d.Notes {
			texts[i] = note.String()
		}
		return "[" + strings.Join(texts, "; ") + "]"
	}
	if words(before) == words(after) {
		return nil
	}
	return &Difference{Where: "the decision", Recorded: words(before), Replayed: words(after)}
}

// otherData compares what the commands of two like decisions carry.
func otherData(was, would *machine.State, before, after machine.Decision) *Difference {
	recorded, replayed := was.Render(before.Sends, machine.Address{}), would.Render(after.Sends, machine.Address{})
	for i := range min(len(recorded), len(replayed)) {
		a, errA := events.Decode[events.Command](recorded[i].Body)
		b, errB := events.Decode[events.Command](replayed[i].Body)
		if errA != nil || errB != nil {
			continue
		}
		d := firstDifference("the data of "+a.Data.Step, a.Data.Input, b.Data.Input)
		if d == nil && a.Data.Undo != nil && b.Data.Undo != nil {
			d = firstDifference("the data of the compensation of "+a.Data.Step, a.Data.Undo.With, b.Data.Undo.With)
		}
		if d != nil {
			return d
		}
	}
	return nil
}
