package trigger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// update brings p up to date with the consumers, and then with the current version.
func (p *Progress) update(ctx context.Context, version string) error {
	for i := range p.Current {
		if err := p.advance(ctx, &p.Current[i]); err != nil {
			return err
		}
	}
	if err := p.advanceBacklogs(ctx, version != p.Version); err != nil {
		return err
	}
	if version != p.Version {
		p.changeVersion(version, p.store.Now())
	}
	for i := range p.Current {
		if err := p.attach(ctx, &p.Current[i]); err != nil {
			return err
		}
	}
	// Only now is every consumer reading, so that a backlog can end with the last event there is.
	if err := p.openBacklogs(ctx); err != nil {
		return err
	}
	for len(p.Past) > maxPast {
		p.forgetOldest()
	}
	return nil
}

// advance extends a current trigger's span. If its consumer is gone, or was made again at a later place, what lies
// between becomes a backlog.
func (p *Progress) advance(ctx context.Context, s *span) error {
	f, err := openFeed(ctx, p.store.JS, s.Subject)
	if noStream(err) {
		return nil // it may be made again
	}
	if err != nil {
		return err
	}
	at, err := f.position(ctx, s.Consumer)
	gone := errors.Is(err, jetstream.ErrConsumerNotFound)
	if err != nil && !gone {
		return err
	}
	if gone || at.beganAfter.After(s.To) {
		missed := backlog{ref: s.ref, From: s.To, To: at.beganBy}
		// A consumer that was deleted alone may have read on since its position was stored. A new stream's has not.
		if !f.stream.CachedInfo().Created.After(s.To) {
			if missed.Doubtful, err = p.keptSince(ctx); err != nil {
				return err
			}
		}
		p.remember(*s)
		p.addBacklog(missed)
		s.From, s.unattached = at.beganBy, gone
	}
	s.To = later(s.To, at.settled)
	return nil
}

// keptSince returns the time since which no saga has been dropped, or zero if none ever was.
func (p *Progress) keptSince(ctx context.Context) (time.Time, error) {
	info, err := p.store.JournalInfo(ctx)
	switch {
	case err != nil || info.State.FirstSeq <= 1:
		return time.Time{}, err
	case info.State.Msgs == 0:
		return info.TimeStamp, nil
	}
	return info.State.FirstTime, nil
}

// advanceBacklogs drops the backlogs that have been read. With all set, it notes how far the others have come too.
func (p *Progress) advanceBacklogs(ctx context.Context, all bool) error {
	var left []backlog
	for _, b := range p.Backlogs {
		at, err := position{}, error(jetstream.ErrConsumerNotFound)
		if b.Reader != "" {
			var f *feed
			if f, err = openFeed(ctx, p.store.JS, b.Subject); noStream(err) {
				continue // its events went with the stream
			} else if err == nil {
				at, err = f.position(ctx, b.Reader)
			}
		}
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			left = append(left, b)
			continue
		}
		if err != nil {
			return err
		}
		done := !at.settled.Before(b.To) || (at.idle && p.store.Now().After(b.To))
		if done || all {
			read := span{ref: b.ref, From: b.From, To: earlier(at.settled, b.To)}
			if b.Handover {
				read.HandedTo = p.Version
			}
			p.remember(read)
			b.From = later(b.From, read.To)
		}
		if !done {
			left = append(left, b)
		}
	}
	p.Backlogs = left
	return nil
}

// attach finds or makes the consumer of a trigger that is new, or has lost its own.
func (p *Progress) attach(ctx context.Context, s *span) error {
	if !s.unattached {
		return nil
	}
	f, err := openFeed(ctx, p.store.JS, s.Subject)
	if noStream(err) {
		s.To = p.store.Now()
		s.From = s.To
		return nil
	}
	if err != nil {
		return err
	}
	from := f.end
	if s.To.IsZero() {
		defined, err := p.store.Catalog.DefinedAt(ctx, p.name)
		if err != nil {
			return err
		}
		if p.trigger(s.ref).Source.FromAll || f.stream.CachedInfo().Created.After(defined) {
			from = time.Time{}
		}
	}
	at, err := f.ensure(ctx, s.Consumer, from)
	if err != nil {
		return fmt.Errorf("reading %q: %w", s.Subject, err)
	}
	s.From, s.To = later(s.From, at.beganBy), at.beganAfter
	return nil
}

// addBacklog adds one that openBacklogs is to open.
func (p *Progress) addBacklog(b backlog) {
	p.Opened++
	b.Reader = fmt.Sprintf("sagajet_%s_on_%s_backlog%d", p.store.Namespace, p.name, p.Opened)
	b.unopened = true
	p.Backlogs = append(p.Backlogs, b)
}

// openBacklogs gives each new backlog its end, and drops it if it is empty. Its consumer is made at once, since a
// stream with interest retention drops events when the last consumer that wants them is deleted.
func (p *Progress) openBacklogs(ctx context.Context) error {
	var left []backlog
	for _, b := range p.Backlogs {
		if b.unopened {
			f, err := openFeed(ctx, p.store.JS, b.Subject)
			if noStream(err) {
				continue
			}
			if err != nil {
				return err
			}
			if b.To.IsZero() {
				b.To = f.end
			}
			if !b.From.Before(b.To) {
				continue
			}
			// Two who sync at once may count their backlogs differently, and must not share a consumer then.
			sum := sha256.Sum256(fmt.Append(nil, b.Reader, b.Subject, b.From.UnixNano()))
			b.Reader = fmt.Sprintf("%s_%x", b.Reader, sum[:4])
			if _, err := f.ensure(ctx, b.Reader, b.From); err != nil {
				return fmt.Errorf("reading the backlog of %q: %w", b.Subject, err)
			}
		}
		left = append(left, b)
	}
	p.Backlogs = left
	return nil
}

func (p *Progress) remember(s span) {
	if s.From.Before(s.To) {
		p.Past = append(p.Past, s)
	}
}

// forgetOldest drops a span. A trigger that comes back will not read that far back, since it could repeat what was done.
func (p *Progress) forgetOldest() {
	for i, b := range p.Backlogs {
		if b.Reader == "" && b.Subject == p.Past[0].Subject {
			p.Backlogs[i].From = later(b.From, p.Past[0].To)
		}
	}
	p.Past = slices.Delete(p.Past, 0, 1)
}
