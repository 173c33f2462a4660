//go:build linux && !race

package life

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/bank"
)

// follow reads each transfer until it has settled, and then until it is dropped.
func (w *world) follow(ctx context.Context) error {
	// read reports whether the saga is certainly gone.
	read := func(t *transfer) (gone bool, err error) {
		s, err := w.client.Get(ctx, t.id)
		if err != nil && !errors.Is(err, client.ErrNotFound) {
			return false, err
		}
		w.book.see(t, s)
		return s == nil || !w.book.revived(t, s.Summary), nil
	}
	for pause(ctx, 300*time.Millisecond) {
		open, kept := w.book.toRead()
		for _, t := range open {
			if _, err := read(t); err != nil {
				break // an outage
			}
		}
		for _, t := range kept {
			if gone, _ := read(t); !gone {
				break // those that settled later are kept too
			}
		}
	}
	return nil
}

// lookForRevived reads the sagas that were dropped last. It believes only what lasts, since a read may be stale.
func (w *world) lookForRevived() {
	back := func(t *transfer) bool {
		s, err := w.client.Get(w.t.Context(), t.id)
		return errors.Is(err, record.ErrDamaged) || (err == nil && w.book.revived(t, s.Summary))
	}
	for _, t := range w.book.lastGone(100) {
		if back(t) && pause(w.t.Context(), 2*time.Second) && back(t) {
			w.book.violation("%s was dropped, and has been revived", t.id)
			break
		}
	}
	w.stopAtViolations()
}

// audit ends the load, lets everything finish, and holds the ledgers and the events against the sagas.
func (w *world) audit() {
	w.t.Helper()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		w.stopLoad()
	}()
	w.await("every transfer has settled", func() bool {
		open, _ := w.book.toRead()
		select {
		case <-stopped:
			return len(open) == 0
		default:
			return false
		}
	})
	// Events are late by one redelivery at most, so there is no need for more patience before calling them lost.
	for began := time.Now(); len(w.book.auditEvents(w.retention)) > 0 && time.Since(began) < 2*jet.DurableAckWait; {
		time.Sleep(100 * time.Millisecond)
	}
	report := w.auditMoney()
	for _, finding := range append(report.Findings, w.book.auditEvents(w.retention)...) {
		w.book.violation("%s", finding)
	}
	w.persist(func(ctx context.Context) error {
		parked, err := w.client.Parked(ctx)
		for _, p := range parked {
			w.book.violation("an event was parked: %s", p.Reason)
		}
		return err
	})
	w.printFigures(report)
	w.stopAtViolations()
}

func (w *world) auditMoney() bank.Report {
	entries, err := w.ledger.Entries(w.t.Context(), "")
	must(w.t, err)
	moneyAfter, err := w.ledger.Money(w.t.Context())
	must(w.t, err)
	defer w.book.lock()()
	var outcomes []bank.Outcome
	for _, t := range w.book.transfers {
		outcomes = append(outcomes, bank.Outcome{ID: t.id, Transfer: t.order.Transfer, Status: t.status, Owed: t.owed})
	}
	return bank.Audit(outcomes, entries, w.moneyBefore, moneyAfter)
}

// auditEvents wants each transfer's end to have been heard, and one emitted event of each that completed.
func (b *book) auditEvents(retention time.Duration) (findings []string) {
	defer b.lock()()
	// Unread events are kept for the retention, and at least 30 seconds. A very slow machine may have taken longer.
	promised := b.tally.longestSilence < max(retention, 30*time.Second)*5/6
	for _, t := range b.transfers {
		if promised && !t.heard[t.status] {
			findings = append(findings, fmt.Sprintf("%s is %s, and the subscriber never heard of it", t.id, t.status))
		}
		if t.heard[events.Completed] && t.heard[events.Compensated] {
			findings = append(findings, t.id+" was heard to be both completed and compensated")
		}
		if want := map[events.Status]int{events.Completed: 1}[t.status]; len(t.emitted) != want {
			findings = append(findings, fmt.Sprintf("%s is %s, and emitted %d events", t.id, t.status, len(t.emitted)))
		}
	}
	return findings
}

func (w *world) printFigures(report bank.Report) {
	defer w.book.lock()()
	f, emitted := w.book.tally, 0
	for _, t := range w.book.transfers {
		emitted += len(t.emitted)
	}
	w.t.Logf(`FIGURES of %s, with a retention of %s
faults    %d
bytes     at least %d MiB through a journal of %d MiB: %.1f times its size
sagas     %d transfers: %d completed, %d compensated; %d seen to be dropped, and %d starts of those repeated
money     %s before, %s after
events    %d lifecycle and %d emitted; the subscriber's longest silence was %.1fs
refusals  %d starts, the longest for %.1fs`,
		time.Since(w.began).Round(time.Second), w.retention, w.faults, f.bytes>>20, storeBytes>>20, float64(f.bytes)/storeBytes,
		report.Transfers, report.Completed, report.Compensated, f.dropped, f.repeats,
		bank.Money(report.MoneyBefore), bank.Money(report.MoneyAfter),
		len(w.book.heard), emitted, f.longestSilence.Seconds(), f.refusals, f.longestRefusal.Seconds())
}
