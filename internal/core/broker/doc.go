// Package broker decides which saga gets a lock, and when a command to a limited service may be sent.
//
// A saga asks by a claim: either for some keys, or for one command's turn, which is called a ticket. The broker grants
// a claim when it can, and the saga drops it when it is done:
//
//	ask ──▶ waiting ──▶ granted ──▶ (a ticket's command is sent: used) ──▶ drop
//	           └──in a circle of waits──▶ deadlock
//
// A [Table] is a pure function of the messages in the journal, in their order and with their stored times. Even the
// passing of time reaches it as a message, the tick. So two coordinators that both take themselves for the broker grant
// exactly the same claims, and nothing has to be stored before a grant. A table is stored only now and then, so that the
// journal can be trimmed.
//
// Every message may be repeated, also long after. An ask for a claim that is known changes nothing. One for a claim that
// was dropped is granted again, and its saga, which no longer wants it, drops it again.
package broker
