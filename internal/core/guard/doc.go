// Package guard holds the rules that give each step its effect at most once, and undo it exactly when it happened.
//
// # The problem
//
// A coordinator cannot know what became of a command that got no answer. So it sends the command again, and in a
// rollback it sends a compensation for every step that started. Those messages can be repeated, delayed and reordered:
// a debit may arrive twice, or after its own refund. The guard runs in the participant, between the messages and the
// user's handlers. It keeps one record for each step of each saga, and decides from that whether a handler runs.
//
// # Words
//
//   - A command asks for a step's effect. A compensation asks for it to be undone. A void asks only what happened, and
//     stops further attempts; it is sent when there is nothing to compensate the step with.
//   - A call is the step's forward work, or one run of its compensation. It has one idempotency key. An attempt is one
//     invocation of the call's handler.
//   - A call is settled once an attempt has succeeded, declined or failed. It is pending while its handler says that
//     the work is under way; each further question is a poll.
//   - A call is unknown if some attempt may have had an effect that nobody saw: it erred, or its process died.
//   - A claim marks a call whose handler is running, so that no second instance runs it too. It is renewed meanwhile,
//     and expires soon after its process dies.
//   - A compensation or a void closes the record: from then on, commands are refused. A record that was closed before
//     any attempt began is a tombstone.
//   - A run of a compensation is blind if the step's output is not known. Its handler looks for the effect by key, and
//     may find nothing. Only then can another run follow, for an effect that lands late.
//   - A round counts a person's retries. A higher round reopens a call that was declined or failed.
//   - A step is forgotten if it is older than the store's memory, so that a missing record proves nothing.
//
// # The states of the forward call
//
//	          command              succeeds
//	no record ───────▶ claimed ─────────────────────────▶ succeeded
//	    │               │  ▲  │    declines, or fails
//	    │               │  │  └─────────────────────────▶ declined, failed
//	    │               │  │ next attempt, or poll
//	    │               ▼  │
//	    │        unknown, or pending
//	    │
//	    └── compensation, or void ──▶ tombstone
//
// Each message is answered from that state:
//
//	state            a command          a compensation               a void
//	no record        runs the handler   never ran                    never ran
//	claimed          waits              waits                        waits
//	pending          polls              polls until it settles       polls until it settles
//	unknown          runs it again      undoes blind                 unknown
//	succeeded        the stored reply   undoes, with the output      happened
//	declined         the stored reply   never ran; blind if unknown  never ran, or unknown
//	failed           the stored reply   undoes blind                 unknown
//	tombstone        refused            never ran                    never ran
//
// An action that works in the store's own transaction needs no claim: its effect and its record commit together, so it
// is never claimed or unknown.
//
// # Why it is safe
//
// Every write is a compare-and-set, and a read may be stale. So a rule answers from a read alone only with what stays
// true for ever, such as a stored success. For anything else it writes first, and starts over if that write loses.
//
// The rules are in rules.go. They block on a [Store], a [Clock] and the handlers, and on nothing else. They start no
// goroutine, read no real time and hold no lock, so a simulator can run them as coroutines.
package guard
