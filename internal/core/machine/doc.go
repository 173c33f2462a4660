// Package machine decides what a saga does next. It does no I/O and has no clock or randomness: the same inputs, with
// the same two times each, always give the same state and messages. The coordinator, replay and the simulator share it.
//
// # Inputs and decisions
//
// An input is a message for one saga: its start, a participant's result, a signal, a completion, a person's operation or
// a timer. [Begin] and [State.Apply] take one input, change the [State], and return a [Decision]: the messages to send,
// and notes that say what happened. The work on one input is a turn.
//
// Each input has two times. When it was stored in the journal decides races, such as a signal against a timeout. When
// it is applied starts new timeouts.
//
// # Steps
//
// A definition is compiled to a tree of nodes. A [Step] is one run of a node, and State.Steps lists them in order of
// start. A group is a step that holds others. A step is closed once its group may go on without it. What each kind of
// step does is in a file of its own; kind.go has the table.
//
// A step's status says what the saga made of it, and its [Effect] what is known to have happened outside:
//
//	Status:  running ──▶ succeeded, declined, failed or skipped
//
//	Effect:  none ──sent──▶ unknown ──a success──▶ happened
//	          ▲                │
//	          └────────────────┘ a clean decline, or "never ran"
//
// The two can disagree. A step that timed out has failed, and its effect is unknown. If its success arrives after all,
// it is still failed, and its effect has happened. That is a late charge.
//
// A [Call] is one conversation with a participant, over all its attempts. A step has up to three:
//
//   - The command asks for the effect.
//   - The compensation, or undo, asks for it to be taken back. It is blind if it has no output to go by. One that finds
//     nothing may be run again, under a fresh key, when a late charge turns up or after a pause, the recheck.
//   - The void stops further attempts of a step that will not be compensated now, and asks what happened.
//
// A step is owed if its saga has ended and its effect is neither wanted nor known to be undone. It is blocked if the
// saga can go neither on nor back until a person, or a late answer, settles it. The saga is then stuck.
//
// # Phases
//
// A pivot is a step that cannot be undone. While its outcome is unknown it is in doubt, and nothing is rolled back.
//
//	goingForward ──a step fails, a cancel, the deadline──▶ failing ──no pivot in doubt──▶ rollingBack ◀──▶ unwound
//	     │                                                    │
//	     └──the pivot succeeds──▶ pastPivot ◀──it succeeds────┘
//
// An unwound saga rolls back again if an event that it had passed over turns out to have been published. In any phase a
// person can pause the saga, which holds back messages and time limits, or abandon it, which ends them for good.
//
// A race that has a winner, and a group whose on_error takes an error, roll back on a small scale while the saga goes
// forward. They stop the steps inside them, mark those that are to be compensated as discarded, and close after the last.
//
// # Rules over time
//
// A saga keeps the rules that it began with, so that its history can be replayed. A change to what is decided must test
// State.Rules; the package edition explains the numbers.
package machine
