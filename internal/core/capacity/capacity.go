// Package capacity decides how an installation's room is shared, so that what it has accepted can finish.
//
// As the journal fills, each kind of work stops at a share of its own:
//
//	60%   history is trimmed before its retention is over, down to 50%
//	70%   starts are refused
//	75%   large commands wait
//	85%   all commands wait
//	100%  the rest is for results, timers, lifecycle events and operators' repairs
//
// Trimming comes first, so the other steps are reached only while the journal holds what somebody has yet to read.
// The package only computes; its callers measure and act.
package capacity

import "math"

const (
	trimFrom, trimTo = 0.6, 0.5
	// MaxFullness is the share of a stream past which starts are refused.
	MaxFullness = 0.7
	// A command of more than smallCommand bytes is a large one.
	largeCommandsUpTo, smallCommandsUpTo = 0.75, 0.85
	smallCommand                         = 4 << 10
)

// Usage is how much of its limit a stream uses.
type Usage struct {
	Stream       string
	Bytes, Limit int64
}

// Share returns the used part of the limit, from 0 to 1.
func (u Usage) Share() float64 { return u.shareWith(0) }

func (u Usage) shareWith(more int64) float64 {
	if u.Limit <= 0 {
		return 0
	}
	return float64(u.Bytes+more) / float64(u.Limit)
}

// Crowded reports whether a journal is to be trimmed before its retention is over.
func (u Usage) Crowded() bool { return u.Share() > trimFrom }

// TakesCommand reports whether a journal has room for a command now. One that is not crowded takes any, since waiting
// would free nothing.
func (u Usage) TakesCommand(bytes int) bool {
	limit := largeCommandsUpTo
	if bytes <= smallCommand {
		limit = smallCommandsUpTo
	}
	return !u.Crowded() || u.shareWith(int64(bytes)) <= limit
}

// SagaLimit returns the size past which a saga is cancelled: a quarter of the state's limit, which is less than the
// part that starts may not use.
func SagaLimit(stateLimit int64) int { return int(min(max(stateLimit/4, 1<<20), math.MaxInt32)) }
