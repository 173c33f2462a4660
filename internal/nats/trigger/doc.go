// Package trigger connects a definition's `on` to other services' streams, and turns their events into requests.
//
// Each trigger reads through a durable consumer, whose name follows from its subject, type and verb. A consumer alone
// would lose events: a new version can replace it, and it is deleted with its stream. So the meta bucket holds each
// definition's [Progress], which [Sync] keeps up to date:
//
//   - A span is a stretch of time whose events a trigger has acted on. A current trigger's span grows as it reads.
//   - A backlog is a stretch whose events are still owed, and is read through a consumer of its own. A trigger that is
//     changed or removed leaves one for the current triggers, who get those of its events that they accept too.
//     A removed trigger also has one of its own, which is read if it comes back. So has one whose consumer was lost.
//
// A backlog passes over what a span shows was acted on already. Repeating a start is harmless only while its saga is
// kept, and a trigger may come back much later than that.
//
// Positions are the times at which events were stored, since sequences begin anew when a stream is made again.
package trigger
