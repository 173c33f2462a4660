// Package record is the format of the state bucket: sagas' records with their pages, hints, and positions.
//
// # Records
//
// A record is all that is stored of one saga. Its [Head] is one key, which each commit rewrites by compare-and-set. It
// holds the saga's state, the sequence of the last input applied, and the outbox: the messages that this commit has to send.
//
// A page is a value that never changes, under a key that holds its hash. Pages are written before the head that names
// them. A small saga has none. In a large one they keep each commit small:
//
//	head ──▶ steps ──▶ earlier steps ──▶ …      a step's newest copy counts
//	  │  └─▶ history ──▶ earlier history ──▶ …  which input was applied when, for replay
//	  └────▶ a value over 1 KiB                 stored once, however many steps hold it
//
// # Positions and hints
//
// Sagas are spread over partitions by their ids. A partition's [Position] is the place in the journal up to which every
// input is applied and every outbox sent. A coordinator that takes over reads the journal from there.
//
// It would not learn of a saga whose last input lies before that place. So such a saga has a [Hint], a small key with its
// status and its next due time, for as long as it is unfinished, stuck or owing:
//
//	no record ──start──▶ head ──the position passes its last input──▶ head and hint
//	                      │                                               │
//	                      └──it ends well──▶ head alone ◀──it ends well───┘
//	                                            │
//	                                            └──retention──▶ no record
//
// # Later builds
//
// Every value names its format. A higher one gives [ErrNewer], never [ErrDamaged]. A field that this build does not know
// is kept when a record is rewritten.
package record
