package events

import (
	"fmt"
	"strconv"
	"strings"
)

// Namespace names one installation in a NATS account, and gives its subjects. Empty means "default".
type Namespace string

// Kind is the kind of a journal message, as its subject gives it.
type Kind string

// The kinds of message. The first five are a saga's inputs.
const (
	KindStart     Kind = "start"
	KindSignal    Kind = "signal"
	KindOperation Kind = "operation"
	KindTimer     Kind = "timer"
	KindResult    Kind = "result"
	KindCommand   Kind = "command"
	KindLifecycle Kind = "lifecycle"
	KindDefined   Kind = "defined"
	KindMark      Kind = "mark"
)

// EmitService is the service, run by the coordinator, that publishes the events of emit steps.
const EmitService = "$emit"

func (n Namespace) String() string {
	if n == "" {
		return "default"
	}
	return string(n)
}

// Check reports whether n may be used. It has no underscore, which separates it from a service in a bucket's name.
func (n Namespace) Check() error {
	const maxBytes = 32
	if len(n) > maxBytes || !plain(string(n), "-") {
		return fmt.Errorf("namespace %.80q must be up to %d of letters, digits and -", string(n), maxBytes)
	}
	return nil
}

// Prefix returns what all of the namespace's subjects begin with, such as "sagajet.default.".
func (n Namespace) Prefix() string { return "sagajet." + n.String() + "." }

// Input returns the subject for a start, signal, operation or timer.
func (n Namespace) Input(partition int, kind Kind) string {
	return "sagajet." + n.String() + ".in." + strconv.Itoa(partition) + "." + string(kind)
}

// Result returns the subject on which a service answers.
func (n Namespace) Result(partition int, service string) string {
	return "sagajet." + n.String() + ".in." + strconv.Itoa(partition) + ".result." + service
}

// Command returns the subject of a service's commands, compensations and voids.
func (n Namespace) Command(service string) string {
	return "sagajet." + n.String() + ".cmd." + service
}

// Lifecycle returns the subject of one change to sagas of one name. Either may be "*".
func (n Namespace) Lifecycle(name, change string) string {
	return "sagajet." + n.String() + ".event." + name + "." + change
}

// Defined returns the subject on which new versions of definitions are announced.
func (n Namespace) Defined() string { return n.Prefix() + "in.all.defined" }

// Mark returns the subject of a message that every coordinator reads, so that idle ones move their positions too.
func (n Namespace) Mark() string { return n.Prefix() + "in.all.mark" }

// Early returns the subject of signals that are kept trying until their saga has started.
func (n Namespace) Early() string { return n.Prefix() + "early" }

// Notice returns the core NATS subject on which a client hears about a saga. Either token may be "*".
func (n Namespace) Notice(clientToken, idToken string) string {
	return "sagajet." + n.String() + ".notice." + clientToken + "." + idToken
}

// Route is what a journal subject says about its message.
type Route struct {
	Kind Kind
	// Partition is set for a saga's inputs, and Service for commands and results.
	Partition int
	Service   string
}

// Route reads a subject of the namespace's journal. It reports false for one that means nothing.
func (n Namespace) Route(subject string) (Route, bool) {
	rest, ok := strings.CutPrefix(subject, "sagajet.")
	name, rest, _ := strings.Cut(rest, ".")
	if !ok || name != n.String() {
		return Route{}, false
	}
	switch class, rest, _ := strings.Cut(rest, "."); class {
	case "cmd":
		return Route{Kind: KindCommand, Service: rest}, true
	case "event":
		return Route{Kind: KindLifecycle}, true
	case "in":
		return inputRoute(rest)
	}
	return Route{}, false
}

func inputRoute(rest string) (Route, bool) {
	if kind, ok := strings.CutPrefix(rest, "all."); ok {
		return Route{Kind: Kind(kind)}, Kind(kind) == KindDefined || Kind(kind) == KindMark
	}
	number, rest, _ := strings.Cut(rest, ".")
	partition, err := strconv.Atoi(number)
	if err != nil || partition < 0 || strconv.Itoa(partition) != number {
		return Route{}, false
	}
	kind, service, _ := strings.Cut(rest, ".")
	switch k := Kind(kind); k {
	case KindResult:
		return Route{Kind: k, Partition: partition, Service: service}, service != ""
	case KindStart, KindSignal, KindOperation, KindTimer:
		return Route{Kind: k, Partition: partition}, service == ""
	default:
		return Route{}, false
	}
}
