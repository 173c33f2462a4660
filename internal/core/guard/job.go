package guard

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/sagajet/sagajet/events"
)

// maxTries bounds how often one message loses a race for its record.
const maxTries = 32

// errDecideAgain says that the job changed its record, and the rules should look at it anew.
var errDecideAgain = errors.New("the record changed, so the rules apply again")

// job holds one message, its action, and its record as last read or changed.
type job struct {
	*Config
	ctx    context.Context
	req    *Request
	cmd    *events.Command
	action *Action
	undo   Handler
	now    time.Time

	key      string
	rec      record
	revision uint64
	// dirty says that rec differs from what was read.
	dirty bool
}

// applyRules applies the rules until one of them holds for a record that did not change meanwhile. A rule may answer from
// a read alone only with what stays true, since the read may be stale; whatever else it says, it writes first.
func (j *job) applyRules() Reply {
	var err error
	// A step's first command is nearly always the first to touch its record, so it writes without reading.
	if j.req.Phase != events.PhaseDo || j.cmd.Poll > 0 || j.cmd.Round > 0 {
		err = j.load(j.ctx)
	}
	for try := 0; err == nil; try++ {
		var reply Reply
		switch reply, err = j.decide(); {
		case err == nil:
			return reply
		case try == maxTries:
		case errors.Is(err, errDecideAgain):
			err, j.now = nil, j.Clock.Now()
		case errors.Is(err, ErrConflict):
			err, j.now = j.load(j.ctx), j.Clock.Now()
		}
	}
	return j.retry(events.CodeUnavailable, "the guard's store: "+err.Error())
}

func (j *job) decide() (Reply, error) {
	if j.revision == 0 {
		j.rec = record{Version: recordVersion, Instance: j.cmd.Instance, Forgotten: j.forgotten(j.cmd.FirstSent)}
		j.dirty = true
	}
	if j.rec.Instance != j.cmd.Instance {
		return j.answerReusedID(), nil
	}
	j.expireClaim(&j.rec.Do)
	switch j.req.Phase {
	case events.PhaseUndo:
		return j.compensate()
	case events.PhaseVoid:
		return j.void()
	default:
		return j.command()
	}
}

func (j *job) expireClaim(c *call) {
	if c.expireClaim(events.At(j.now)) {
		j.dirty = true
	}
}

func (j *job) olderThan(sent events.Millis, age time.Duration) bool {
	return sent != 0 && j.now.Sub(sent.Time()) > age
}

func (j *job) forgotten(sent events.Millis) bool { return j.olderThan(sent, j.Memory) }

func (j *job) load(ctx context.Context) error {
	value, revision, err := j.Store.Load(ctx, j.key)
	if err != nil {
		return err
	}
	var rec record
	if revision != 0 {
		if rec, err = decodeRecord(value); err != nil {
			return err
		}
	}
	j.rec, j.revision, j.dirty = rec, revision, false
	return nil
}

func (j *job) save(ctx context.Context) error {
	value := j.rec.encode()
	revision, err := j.Store.Swap(ctx, j.key, value, j.revision, j.now)
	if err != nil && !errors.Is(err, ErrConflict) {
		// The write may have landed though its answer was lost.
		if found, at, loadErr := j.Store.Load(ctx, j.key); loadErr == nil && bytes.Equal(found, value) {
			revision, err = at, nil
		}
	}
	if err == nil {
		j.revision, j.dirty = revision, false
	}
	return err
}

// commit stores the record if it has changed, and returns the reply, which may be sent only if there is no error.
func (j *job) commit(reply Reply) (Reply, error) {
	if !j.dirty {
		return reply, nil
	}
	return reply, j.save(j.ctx)
}
