package broker

import (
	"time"

	"github.com/sagajet/sagajet/events"
)

// The CloudEvent types of the broker's messages.
const (
	TypeMessage = "sagajet.claim.v1"  // data: Message
	TypeReply   = "sagajet.grant.v1"  // data: Reply
	TypeLimits  = "sagajet.limits.v1" // data: Limits
)

// Partition is the one whose owner is the broker.
const Partition = 0

// Subject returns the subject of messages to the broker. Limits go where every coordinator reads them: to Namespace.Defined.
func Subject(ns events.Namespace) string { return ns.Input(Partition, events.KindTimer) }

// Verb is what a Message says.
type Verb string

// The verbs.
const (
	Ask Verb = "ask"
	// Used says that a ticket's command has been sent.
	Used Verb = "used"
	Drop Verb = "drop"
	// Unlock drops a saga's claims for keys, up to the one with the message's ID.
	Unlock Verb = "unlock"
	Tick   Verb = "tick"
)

// Message is what the broker is told. Only an Ask has the whole claim.
type Message struct {
	Verb Verb `json:"verb"`
	Claim
}

// Claim is a request for keys or, if Action is set, for a ticket.
type Claim struct {
	Saga     string `json:"saga,omitempty"`
	Instance string `json:"instance,omitempty"`
	// ID counts the claims of one instance.
	ID   int    `json:"id,omitempty"`
	Step string `json:"step,omitempty"`
	// Undoing says that the saga is rolling back, or that the command is a compensation.
	Undoing bool `json:"undoing,omitempty"`

	Keys []Key `json:"keys,omitempty"`
	// Ancestors are the instances of the saga's parent, and of theirs, outermost first.
	Ancestors []string `json:"ancestors,omitempty"`

	// Action is "service.action".
	Action string `json:"action,omitempty"`
}

// Key is a lock's name, and how many sagas may hold it.
type Key struct {
	Name    string `json:"key"`
	Permits int    `json:"permits"`
}

// Reply grants a claim, unless Deadlock is set.
type Reply struct {
	Saga     string `json:"saga"`
	Instance string `json:"instance"`
	ID       int    `json:"id"`
	// Deadlock describes the circle that the claim was taken out of.
	Deadlock string `json:"deadlock,omitempty"`
}

// Limits are all of an installation's limits. Of two, the one with the higher Revision counts.
type Limits struct {
	Revision uint64  `json:"revision"`
	List     []Limit `json:"limits"`
}

// Limit holds back the commands to a service, or to one "service.action". A zero field does not limit.
type Limit struct {
	Target string `json:"target"`
	// Count commands may be sent in each PerMillis.
	Count       int64 `json:"count,omitempty"`
	PerMillis   int64 `json:"per_ms,omitempty"`
	Concurrency int   `json:"concurrency,omitempty"`
}

// Per returns PerMillis as a duration.
func (l Limit) Per() time.Duration { return time.Duration(l.PerMillis) * time.Millisecond }

// Targets returns what is limited.
func (l Limits) Targets() (targets []string) {
	for _, limit := range l.List {
		targets = append(targets, limit.Target)
	}
	return targets
}

// Encode returns one of the broker's messages as a CloudEvent.
func Encode[T Message | Reply | Limits](ns events.Namespace, eventType, id string, data T) []byte {
	event := events.Event[T]{ID: id, Source: "/sagajet/" + ns.String(), Type: eventType, Data: data}
	body, _ := event.Encode() // these types hold nothing that can fail to encode
	return body
}

// Input is a message of the journal that is for the broker. One of its pointers is set.
type Input struct {
	Message *Message
	Limits  *Limits
}

// Read returns the broker's input in a message of the journal, or nil if the message is something else.
func Read(route events.Route, body []byte) *Input {
	switch {
	case route.Kind == events.KindTimer && route.Partition == Partition:
		if event, err := events.Decode[Message](body); err == nil && event.Type == TypeMessage {
			return &Input{Message: &event.Data}
		}
	case route.Kind == events.KindDefined:
		if event, err := events.Decode[Limits](body); err == nil && event.Type == TypeLimits {
			return &Input{Limits: &event.Data}
		}
	}
	return nil
}
