package machine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/broker"
)

// Limited says which of a saga's services and actions had a limit, from the input with a sequence on. Limits are set
// from outside while sagas run, so a replay needs to be told.
type Limited struct {
	Seq     uint64   `json:"seq"`
	Targets []string `json:"targets,omitempty"`
}

// LimitedAt returns what a replay gives as the Limited of the input with a sequence.
func LimitedAt(history []Limited, seq uint64) (targets []string) {
	for _, change := range history {
		if change.Seq <= seq {
			targets = change.Targets
		}
	}
	return targets
}

func (s *State) noteLimits(in *Input) {
	if len(in.Limited)+len(s.Limits) == 0 {
		return
	}
	targets := slices.DeleteFunc(slices.Clone(in.Limited), func(target string) bool {
		service, _, _ := strings.Cut(target, ".")
		return !s.plan.Services[service] && (in.Target == nil || !in.Target.Services[service])
	})
	if !slices.Equal(targets, LimitedAt(s.Limits, in.Seq)) {
		s.Limits = append(s.Limits, Limited{in.Seq, targets})
	}
}

// actionOf returns the "service.action" that a step's command or compensation goes to.
func (s *Step) actionOf(phase events.Phase) string {
	if phase == events.PhaseUndo {
		return s.node.Undo.Service + "." + s.node.Undo.Action
	}
	return s.node.Service + "." + s.node.Action
}

func (s *State) limited(step *Step, phase events.Phase) bool {
	if len(s.Limits) == 0 || phase == events.PhaseVoid {
		return false
	}
	action, targets := step.actionOf(phase), s.Limits[len(s.Limits)-1].Targets
	service, _, _ := strings.Cut(action, ".")
	return slices.Contains(targets, action) || slices.Contains(targets, service)
}

func (s *State) newClaim() int {
	s.Claims++
	return s.Claims
}

func (t *turn) tellBroker(verb broker.Verb, claim int, step *Step, phase events.Phase) {
	t.Sends = append(t.Sends, Send{Step: step.Index, Phase: phase, Claim: claim, Tell: verb})
}

// queue makes a call's next message wait for its turn. Meanwhile none of its clocks runs.
func (t *turn) queue(step *Step, phase events.Phase) {
	c := step.call(phase)
	if c.Queued != 0 {
		return
	}
	c.Due, c.Sent, c.Expires, c.Queued, c.Ticket = 0, 0, 0, t.now, t.newClaim()
	step.Tickets = append(step.Tickets, c.Ticket)
	t.tellBroker(broker.Ask, c.Ticket, step, phase)
	t.note(Note{Kind: NoteQueued, Step: step.Name, Why: step.actionOf(phase)})
}

// callWith returns the phase of the call that waits for a ticket or is in flight on it, and reports whether there is one.
func (s *Step) callWith(ticket int) (events.Phase, bool) {
	for _, phase := range phases {
		if c := s.call(phase); c != nil && c.Ticket == ticket && (c.Queued != 0 || c.Sent != 0) {
			return phase, true
		}
	}
	return "", false
}

func (t *turn) brokerReply(r *broker.Reply) {
	if r.Instance != t.Instance {
		t.refuse(RefusedNotFound, "id %q now belongs to another saga", t.ID)
		return
	}
	i := slices.IndexFunc(t.Steps, func(s *Step) bool { return s.Claim == r.ID || slices.Contains(s.Tickets, r.ID) })
	switch {
	case r.ID > 0 && i >= 0 && t.Steps[i].Claim != r.ID:
		t.takeTurn(t.Steps[i], r.ID)
	case i >= 0 && r.ID > t.Unlocked:
		t.takeLock(t.Steps[i], r)
	default:
		t.tellBroker(broker.Drop, r.ID, t.Steps[0], "")
		t.ignore("", "nothing waits for what the broker has granted")
	}
}

func (t *turn) takeLock(step *Step, r *broker.Reply) {
	switch {
	case step.Status != Running:
		t.ignore(step.Name, "it waits for its lock no longer")
	case r.Deadlock != "":
		t.fail(step, Failed, &events.Error{Code: events.CodeDeadlock, Message: r.Deadlock})
	default:
		t.succeed(step, nil)
	}
}

func (t *turn) takeTurn(step *Step, ticket int) {
	phase, wanted := step.callWith(ticket)
	if !wanted {
		return // dropUnwantedClaims will see to it
	}
	c := step.call(phase)
	if c.Queued == 0 {
		t.ignore(step.Name, "it has had that turn")
		return
	}
	t.touch(step)
	if c.Deadline != 0 {
		c.Deadline += t.now - c.Queued
	}
	c.Queued = 0
	t.dispatch(step, phase)
	if c.Sent != 0 {
		t.tellBroker(broker.Used, ticket, step, phase)
	}
}

// dropUnwantedClaims gives back the tickets whose commands are answered or given up, and the claims of lock steps that failed.
func (t *turn) dropUnwantedClaims() {
	if t.Claims == 0 {
		return
	}
	for _, step := range t.live {
		if step.Claim != 0 && step.Status != Running && step.Status != Succeeded {
			t.tellBroker(broker.Drop, step.Claim, step, "")
			step.Claim = 0
			t.touch(step)
		}
		for _, ticket := range slices.Clone(step.Tickets) {
			if _, wanted := step.callWith(ticket); !wanted || t.Abandoned {
				t.tellBroker(broker.Drop, ticket, step, "")
				step.Tickets = slices.DeleteFunc(step.Tickets, func(other int) bool { return other == ticket })
				t.touch(step)
			}
		}
	}
}

func (s *State) brokerMessage(send Send, to Address) Message {
	m := broker.Message{Verb: send.Tell, Claim: broker.Claim{Saga: s.ID, Instance: s.Instance, ID: send.Claim}}
	if step := s.Steps[send.Step]; send.Tell == broker.Ask && send.Phase != "" {
		m.Step, m.Action, m.Undoing = step.Name, step.actionOf(send.Phase), send.Phase == events.PhaseUndo
	} else if send.Tell == broker.Ask {
		m.Step, m.Keys, m.Undoing = step.Name, step.LockKeys(), step.node.AfterFailure
		m.Ancestors = s.ancestors()
	}
	id := s.Instance + ":" + string(send.Tell) + ":" + strconv.Itoa(send.Claim)
	return encode(s, to, broker.Subject(to.Namespace), broker.TypeMessage, id, m)
}
