// Package participant lets a service carry out the steps of sagas, and undo them.
//
// A service is a list of actions. Its guard keeps one record for each step, so that a repeated command has no second
// effect, a command that comes after its compensation has none at all, and a compensation runs only when there may be
// something to undo.
//
// Choose an action's type by where its effect is:
//
//   - [TxAction], if all of it is in the service's own SQL database. The record commits with the change.
//   - [Action], if any of it is elsewhere, such as at a payment provider. The record is written before the handler
//     runs, and survives its errors.
//
// Records are kept in a JetStream bucket unless [Config] names a [Store], such as those of sqlguard and pgxguard.
package participant
