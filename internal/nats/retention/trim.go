package retention

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/internal/nats/jet"
)

// Past crowded, the journal is trimmed down to roomy whatever its age, so that running sagas can finish.
const crowded, roomy = 0.85, 0.6

func (j *janitor) trim(ctx context.Context) error {
	info, err := j.JournalInfo(ctx)
	if err != nil {
		return err
	}
	// The slack makes trims few and large.
	state, cutoff, slack := info.State, j.Now().Add(-j.retention), min(j.retention/10, time.Minute)
	fullness := jet.Fullness(info)
	if state.Msgs < 2 || (fullness < crowded && state.FirstTime.After(cutoff.Add(-slack))) {
		return nil
	}
	keepFrom, err := j.firstAfter(ctx, state, cutoff)
	if err != nil {
		return err
	}
	early := state.FirstSeq + uint64(float64(state.Msgs)*max(1-roomy/fullness, 0))
	if fullness >= crowded && early > keepFrom {
		keepFrom = early
	}
	needed, err := j.firstNeeded(ctx)
	if keepFrom = min(keepFrom, needed); err != nil || keepFrom <= max(state.FirstSeq, 1) {
		return err
	}
	if fullness >= crowded {
		j.log.Warn("the journal is nearly full, so it is trimmed before its retention is over: raise its max bytes", "fullness", fullness)
	}
	return j.JournalStream().Purge(ctx, jetstream.WithPurgeSequence(keepFrom))
}

// firstAfter returns the first sequence that was stored after a time, or the last one.
func (j *janitor) firstAfter(ctx context.Context, state jetstream.StreamState, cutoff time.Time) (uint64, error) {
	low, high := state.FirstSeq, state.LastSeq
	for low < high {
		middle := low + (high-low)/2
		msg, err := j.JournalMessage(ctx, middle)
		switch {
		case err != nil && !errors.Is(err, jetstream.ErrMsgNotFound):
			return 0, err
		case err != nil || !msg.Time.After(cutoff):
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, nil
}

// firstNeeded returns the first sequence that a partition, or a coordinator's own consumer, has yet to be done with.
// The message at a position is kept too, as the proof that the journal is the one that was applied.
func (j *janitor) firstNeeded(ctx context.Context) (uint64, error) {
	positions, _, err := j.Positions(ctx)
	if err != nil {
		return 0, err
	}
	needed := positions.Oldest().Seq
	consumers := j.JournalStream().ListConsumers(ctx)
	for info := range consumers.Info() {
		if strings.HasPrefix(info.Name, "sagajet_") && (info.NumPending > 0 || info.NumAckPending > 0) {
			next, err := j.JournalMessage(ctx, info.AckFloor.Stream+1, jetstream.WithGetMsgSubject(info.Config.FilterSubject))
			if err != nil {
				needed = min(needed, info.AckFloor.Stream)
			} else {
				needed = min(needed, next.Sequence)
			}
		}
	}
	return needed, consumers.Err()
}
