package capacity

import "fmt"

const (
	// maxBacklog bounds the share of the journal that awaits a coordinator: each start in it will grow manyfold.
	maxBacklog = 0.2
	// The state may be promised up to maxPromised. Each unfinished saga is promised sagaGrowth more bytes, and so is each
	// message of the backlog, which may be the start of a saga that is not counted yet.
	maxPromised = 0.9
	sagaGrowth  = 2 << 10
)

// StartCost is what a start is reckoned to take of the room that [Load.Room] gives.
func StartCost(inputBytes int) int64 { return 16<<10 + 8*int64(inputBytes) }

// Load is what admission goes by.
type Load struct {
	Journal, State Usage
	// The backlog is the part of the journal that is after the position.
	BacklogBytes, BacklogMessages int64
	// Unfinished is how many sagas will be written again.
	Unfinished int64
}

// Room returns how many bytes starts may take before the load must be measured again, or else why they are refused.
func (l Load) Room() (bytes int64, refusal string) {
	backlog := Usage{Bytes: l.BacklogBytes, Limit: l.Journal.Limit}.Share()
	promised := l.State.shareWith((l.Unfinished+l.BacklogMessages)*sagaGrowth + l.BacklogBytes)
	switch {
	case l.State.Share() > MaxFullness:
		return 0, l.State.Refusal("raise its max bytes, or shorten the retention")
	case backlog > maxBacklog:
		return 0, fmt.Sprintf("%.0f%% of the journal's limit is waiting for a coordinator, and new sagas are refused past %.0f%%: "+
			"start a coordinator, or wait for it to catch up", 100*backlog, 100*maxBacklog)
	case l.Journal.Share() > MaxFullness:
		return 0, l.Journal.Refusal("start the coordinator, service or subscriber that has yet to read it, or raise its max bytes")
	case promised > maxPromised:
		return 0, fmt.Sprintf("the sagas that are accepted may fill %.0f%% of stream %s, and new sagas are refused past %.0f%%: "+
			"wait for some to end, or raise its max bytes", 100*promised, l.State.Stream, 100*maxPromised)
	}
	journal := min(MaxFullness-l.Journal.Share(), maxBacklog-backlog) * float64(l.Journal.Limit)
	state := min(MaxFullness-l.State.Share(), maxPromised-promised) * float64(l.State.Limit)
	return int64(min(journal, state)), ""
}

// Refusal words the refusal of starts by a stream that is past MaxFullness.
func (u Usage) Refusal(remedy string) string {
	return fmt.Sprintf("stream %s is at %.0f%% of its limit, and new sagas are refused past %.0f%% so that running ones can finish: %s",
		u.Stream, 100*u.Share(), 100*MaxFullness, remedy)
}
