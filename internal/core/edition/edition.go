// Package edition numbers what each release adds to the language and the rules.
//
// Three things have an edition. A definition has the lowest that it needs, as its format. An installation has the one
// that `coordinator upgrade` last raised it to, and stores nothing that needs more. A saga has its installation's at
// its start, and keeps those rules to its end.
package edition

import "errors"

const (
	// First is the first release's.
	First = 1
	// Second adds the steps, expressions and actions that docs/upgrading.md lists.
	Second = 2
	// Newest is this build's.
	Newest = Second
)

var (
	// ErrNewer says that a later build wrote a value.
	ErrNewer = errors.New("written by a newer sagajet: upgrade this one")
	// ErrNeedsUpgrade says that something was refused because an older coordinator would misread it.
	ErrNeedsUpgrade = errors.New("older coordinators could not read it: replace them all, and then run `coordinator upgrade`")
)
