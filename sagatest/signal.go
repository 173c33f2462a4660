package sagatest

import (
	"cmp"
	"slices"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Signal is a signal that comes at a time, whether or not a step waits for it then.
type Signal struct {
	Name string
	Data any
	// After counts from the start of the case's saga. Signals with the same time come in the order listed.
	After time.Duration
	// Child names the step whose child gets the signal. The default is the case's own saga.
	Child string
}

func (r *run) timeSignals() {
	for _, timed := range r.TimedSignals {
		r.After(timed.After, func() {
			to := r.latest(timed.Child)
			if to == nil {
				r.tell("outside", "signal", timed.Name, "is refused: the child of", timed.Child, "has not started")
			} else if !r.muted[timed.Name] {
				r.signal(to, timed.Name, timed.Data)
			}
		})
	}
}

// latest returns the saga that was started last for a path, or nil.
func (r *run) latest(path string) *instance {
	for _, s := range slices.Backward(r.sagas) {
		if s.path == path {
			return s
		}
	}
	return nil
}

func (r *run) signal(to *instance, name string, value any) {
	data, err := jsonx.Marshal(value)
	if err = cmp.Or(err, events.CheckSignal(name, data)); err != nil {
		r.fail("signal %q cannot be sent: %w", name, err)
		return
	}
	r.tell("outside", "signal", name)
	r.apply(machine.Input{Saga: to.ID, Signal: &events.Signal{Signal: name, Data: data}})
}
