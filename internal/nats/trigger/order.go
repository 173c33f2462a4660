package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/saga"
)

// CheckOrder refuses a new version that moves a trigger away from its unread events. Triggers with one subject, type
// and verb are told apart by their order, so another one would read those events, and pass them over.
func CheckOrder(ctx context.Context, bus *jet.Bus, old, current *plan.Plan) error {
	names := ConsumerNames(bus.Namespace, current)
	for i, name := range ConsumerNames(bus.Namespace, old) {
		source := old.Triggers[i].Source
		same := func(t *plan.Trigger) bool { return takeSameEvents(source, t.Source) }
		if heir := slices.Index(names, name); !slices.ContainsFunc(current.Triggers, same) || (heir >= 0 && same(current.Triggers[heir])) {
			continue
		}
		n, err := unread(ctx, bus, source.Subject, name)
		if err != nil {
			return err
		}
		if n > 0 {
			return jet.Permanent(fmt.Errorf("a trigger on %q changes place with %d unread, which would be lost: triggers with one "+
				"subject and type must keep their order, new ones last, until a coordinator has read their events", source.Subject, n))
		}
	}
	return nil
}

func takeSameEvents(a, b saga.Trigger) bool {
	return a.Subject == b.Subject && a.Type == b.Type && a.When == b.When && a.Start == b.Start && a.Cancel == b.Cancel && a.Signal == b.Signal
}

func unread(ctx context.Context, bus *jet.Bus, subject, name string) (uint64, error) {
	var consumer jetstream.Consumer
	stream, err := jet.FindStream(ctx, bus.JS, subject)
	if err == nil {
		consumer, err = stream.Consumer(ctx, name)
	}
	switch {
	case errors.Is(err, jet.ErrNoStream), errors.Is(err, jetstream.ErrConsumerNotFound):
		return 0, nil
	case err != nil:
		return 0, err
	}
	info := consumer.CachedInfo()
	return info.NumPending + uint64(info.NumAckPending), nil
}
