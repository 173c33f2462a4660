package sagatest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/broker"
	"github.com/sagajet/sagajet/internal/core/machine"
)

func (r *run) tellBroker(message broker.Message) {
	r.seq++
	for _, reply := range r.locks.Apply(&broker.Input{Message: &message}, r.seq, events.At(r.Now())) {
		r.After(hop, func() { r.apply(machine.Input{Saga: reply.Saga, Grant: &reply}) })
	}
	r.setTimer(&r.tickAt, r.locks.Due(), func() { r.tellBroker(broker.Message{Verb: broker.Tick}) })
}

// holdKeys lets other sagas hold the case's keys.
func (r *run) holdKeys() {
	for _, name := range slices.Sorted(maps.Keys(r.Held)) {
		r.After(r.Held[name], r.takeKeys([]broker.Key{{Name: name}}))
	}
}

// takeKeys asks for keys for a saga that is not in the run, and shares them with nobody.
func (r *run) takeKeys(keys []broker.Key) (release func()) {
	// No saga has an empty id, so the grant goes nowhere.
	claim := broker.Claim{Instance: fmt.Sprint("other-", r.seq), ID: 1}
	var names []string
	for _, key := range keys {
		claim.Keys, names = append(claim.Keys, broker.Key{Name: key.Name, Permits: 1}), append(names, key.Name)
	}
	r.tell("other", fmt.Sprintf("another saga takes %q", names))
	r.tellBroker(broker.Message{Verb: broker.Ask, Claim: claim})
	return func() {
		r.tell("other", fmt.Sprintf("another saga gives up %q", names))
		r.tellBroker(broker.Message{Verb: broker.Unlock, Claim: claim})
	}
}
