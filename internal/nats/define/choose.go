package define

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/store"
)

// giveWayAfter is how long a version stays current with no carrier, so that a restart of its carriers changes nothing.
const giveWayAfter = time.Minute

// standing is what a process knows of one name, when it asks whether its own version should be current.
type standing struct {
	current store.Choice
	// The ranks are those of the process's own version, the current one, and the highest that a live process carries.
	own, ofCurrent, highest uint64
	// starting says that the process has just been given the version, and alone that no other has carried the name since.
	starting, alone bool
	// uncarried is for how long the current version has been seen to have no carrier.
	uncarried time.Duration
}

// takesOver reports whether the process is to make its version current.
func (s standing) takesOver() bool {
	switch {
	case s.current.Version == "", s.own > s.current.Revision: // it was first stored after the choice was made, so it is new
		return true
	case s.current.Retired, s.current.By == store.ByDefine:
		return false
	case s.current.By != store.ByProcess:
		return s.starting // an older build chose, and there the last to start wins
	}
	return s.own == s.highest && (s.own > s.ofCurrent || s.alone || s.uncarried >= giveWayAfter)
}

// Outranked reports whether a version that define has set will give way, since it is carried, and so is a higher one.
// It is for a warning, and reports false if it cannot tell.
func Outranked(ctx context.Context, s *store.Store, p *plan.Plan, carriers map[string]store.Carrier) bool {
	ranks := map[string]uint64{}
	for _, carrier := range carriers {
		if version, has := carrier.Versions[p.Name]; has {
			ranks[version], _ = s.Catalog.Rank(ctx, p.Name, version)
		}
	}
	return ranks[p.Version] != 0 && ranks[p.Version] < slices.Max(slices.Collect(maps.Values(ranks)))
}
