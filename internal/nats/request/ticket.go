package request

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/record"
)

// pollInterval is how long a client waits for a notice, which may be lost, before it reads the record.
const pollInterval = time.Second

// Ticket is a request that is stored.
type Ticket struct {
	Seq uint64

	sender  *Sender
	request *Request
	token   string
	notices chan []byte
	// untilEnd says that the start was asked for as a quiet one.
	untilEnd bool
	inWindow atomic.Bool
}

// Verdict is what became of a request. Its zero value says that no coordinator has answered yet.
type Verdict struct {
	// Seq is the request's place in the journal.
	Seq     uint64
	Refusal *machine.Refusal
	// Record is the saga after the request, or later. It is nil with a refusal.
	Record *record.Record
}

// Confirmed reports whether the request was applied or refused.
func (v Verdict) Confirmed() bool { return v.Refusal != nil || v.Record != nil }

// Verdict waits for the verdict, but no longer than patience unless that is zero.
// The verdict on a quiet start that began its saga is that saga's end.
func (t *Ticket) Verdict(ctx context.Context, patience time.Duration) (Verdict, error) {
	began, pause := time.Now(), pollInterval
	if patience > 0 {
		pause = min(pause, patience)
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	poller := t.sender.Poller()
	defer poller.Close()
	for {
		var v Verdict
		var err error
		select {
		case <-ctx.Done():
			return Verdict{Seq: t.Seq}, ctx.Err()
		case body := <-t.notices:
			v, err = t.read(ctx, body)
		case <-timer.C:
			if poller.Due() {
				v, err = t.poll(ctx)
			}
			if patience > 0 && time.Since(began) >= patience && !v.Confirmed() {
				return Verdict{Seq: t.Seq}, nil
			}
			timer.Reset(pause)
		}
		if r := v.Record; t.untilEnd && r != nil && r.FirstSeq == t.Seq && !r.Saga.Status.Ended() {
			t.leaveWindow() // which a lost or unwanted notice has not done
			continue
		}
		if v.Seq = t.Seq; v.Confirmed() || (err != nil && !passing(err)) {
			return v, err
		}
	}
}

func (t *Ticket) read(ctx context.Context, body []byte) (Verdict, error) {
	notice, err := record.ReadNotice(body)
	if err != nil || (notice.Seq != t.Seq && (notice.Seq != 0 || !t.untilEnd)) {
		return Verdict{}, nil //nolint:nilerr // a notice only saves time, and the record tells the same
	}
	if notice.Refusal != nil {
		return Verdict{Refusal: notice.Refusal}, nil
	}
	r, err := record.Load(notice.Head, 0, t.sender.store.Source(ctx))
	if err != nil || (notice.Seq == 0 && r.FirstSeq != t.Seq) {
		return Verdict{}, err
	}
	return Verdict{Record: r}, nil
}

// poll reads the position first: if it has passed the request, the record read after it shows the outcome.
func (t *Ticket) poll(ctx context.Context) (Verdict, error) {
	s, id, start := t.sender.store, t.request.Saga(), t.request.Start
	positions, _, err := s.Positions(ctx)
	if err != nil {
		return Verdict{}, err
	}
	r, err := s.Load(ctx, id)
	switch {
	case err != nil:
		return Verdict{}, err
	case r != nil && start != nil:
		return verdict(r, r.Saga.Conflict(start)), nil
	case r != nil && r.FirstSeq <= t.Seq && r.LastSeq >= t.Seq:
		return verdict(r, r.Refusal(t.Seq)), nil
	case positions[s.Partition(id)].Seq < t.Seq:
		return Verdict{}, nil
	case start != nil:
		p, err := s.Catalog.ToStart(ctx, start.Name, start.Version)
		if errors.Is(err, record.ErrUnknownSaga) {
			return Verdict{Refusal: machine.UnknownSaga(start)}, nil
		} else if err != nil {
			return Verdict{}, err
		}
		return Verdict{Refusal: cmp.Or(machine.CheckStart(p, &machine.Input{Start: start}), machine.UnknownSaga(start))}, nil
	}
	return Verdict{Refusal: machine.NotFound(id)}, nil
}

func verdict(r *record.Record, refusal *machine.Refusal) Verdict {
	if refusal != nil {
		return Verdict{Refusal: refusal}
	}
	return Verdict{Record: r}
}
