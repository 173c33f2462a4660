package bank

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
)

// Outcome is what the engine says became of a transfer.
type Outcome struct {
	ID       string
	Transfer Transfer
	Status   events.Status
	Owed     []string
	// Debit is set if the saga gave its debit up without knowing what it did.
	Debit *client.Step
	Ended time.Time
}

// OutcomeOf keeps what the audit needs of a saga.
func OutcomeOf(s *client.Saga, t Transfer) Outcome {
	o := Outcome{ID: s.ID, Transfer: t, Status: s.Status, Owed: s.Owed, Ended: s.Updated}
	if debit := s.Step("debit"); debit != nil && debit.Error != nil && debit.Status != client.StepDeclined {
		o.Debit = new(*debit)
	}
	return o
}

// Report is the result of an audit.
type Report struct {
	Transfers           int     `json:"transfers"`
	Completed           int     `json:"completed"`
	Compensated         int     `json:"compensated"`
	Stuck               int     `json:"stuck"`
	LateChargesRefused  int     `json:"late_charges_refused"`
	LateChargesRefunded int     `json:"late_charges_refunded"`
	MoneyBefore         int64   `json:"money_before"`
	MoneyAfter          int64   `json:"money_after"`
	Violations          int     `json:"violations"`
	SagasPerSecond      float64 `json:"sagas_per_second"`
	// Findings are the first few violations, in words.
	Findings []string `json:"findings,omitempty"`
	// Story tells of one late charge.
	Story []string `json:"-"`
}

func (r *Report) violation(format string, args ...any) {
	const mostShown = 10
	if r.Violations++; len(r.Findings) < mostShown {
		r.Findings = append(r.Findings, fmt.Sprintf(format, args...))
	}
}

// Audit holds the ledgers' own entries against what the engine says.
func Audit(outcomes []Outcome, entries []Entry, moneyBefore, moneyAfter int64) Report {
	r := Report{Transfers: len(outcomes), MoneyBefore: moneyBefore, MoneyAfter: moneyAfter}
	if moneyAfter != moneyBefore {
		r.violation("the banks held %s, and now hold %s", Money(moneyBefore), Money(moneyAfter))
	}
	byTransfer := map[string][]Entry{}
	for _, e := range entries {
		byTransfer[e.Transfer] = append(byTransfer[e.Transfer], e)
	}
	for _, o := range outcomes {
		r.transfer(o, byTransfer[o.ID])
		delete(byTransfer, o.ID)
	}
	for id := range byTransfer {
		r.violation("%s is in the ledgers, but was never started", id)
	}
	return r
}

func (r *Report) transfer(o Outcome, entries []Entry) {
	t, count := o.Transfer, map[Kind]int{}
	expected := map[Kind]Entry{
		Charge: {Account: t.From, Amount: -t.Amount}, Refund: {Account: t.From, Amount: t.Amount},
		Credit: {Account: t.To, Amount: t.Amount}, Reversal: {Account: t.To, Amount: -t.Amount},
	}
	for _, e := range entries {
		count[e.Kind]++
		if want := expected[e.Kind]; e.Amount != want.Amount || (e.Amount != 0 && e.Account != want.Account) {
			r.violation("%s of %s has a %s of %s on %s", o.ID, Money(t.Amount), e.Kind, Money(e.Amount), e.Account)
		}
	}
	charges, refunds, credits, reversals := count[Charge], count[Refund], count[Credit], count[Reversal]
	sound := false
	switch o.Status {
	case events.Completed:
		r.Completed++
		sound = charges == 1 && credits == 1 && refunds == 0 && reversals == 0
	case events.Compensated:
		r.Compensated++
		sound = charges <= 1 && credits <= charges && refunds == charges && reversals == credits
	case events.Stuck:
		r.Stuck++
	}
	switch {
	case !sound:
		r.violation("%s of %s is %s, but was charged %d, refunded %d, credited %d and reversed %d times",
			o.ID, Money(t.Amount), cmp.Or(o.Status, "unfinished"), charges, refunds, credits, reversals)
	case len(o.Owed) > 0:
		r.violation("%s is %s, and still owes %v", o.ID, o.Status, o.Owed)
	case count[TurnedAway] > 0 && charges == 0:
		r.LateChargesRefused++
	case o.Debit != nil && refunds == 1:
		r.lateCharge(o, entries)
	}
}

// lateCharge counts a refunded charge if it landed after its step was given up.
func (r *Report) lateCharge(o Outcome, entries []Entry) {
	find := func(kind Kind) Entry {
		return entries[slices.IndexFunc(entries, func(e Entry) bool { return e.Kind == kind })]
	}
	charge, refund := find(Charge), find(Refund)
	if charge.At.Before(o.Debit.Ended) {
		return
	}
	if r.LateChargesRefunded++; r.Story != nil {
		return
	}
	line := func(at time.Time, format string, args ...any) string {
		return fmt.Sprintf("  %5.2fs  %s", at.Sub(o.Debit.Started).Seconds(), fmt.Sprintf(format, args...))
	}
	amount := Money(o.Transfer.Amount)
	r.Story = []string{
		fmt.Sprintf("One late charge: transfer %s, of %s from %s at north to %s at south", o.ID, amount, o.Transfer.From, o.Transfer.To),
		line(o.Debit.Started, "the coordinator asks bank north for the debit"),
		line(o.Debit.Ended, "after %d attempts it gives up with %q, and sends the refund", o.Debit.Attempts, o.Debit.Error.Code),
		line(charge.At, "the charge lands at the provider after all: -%s", amount),
		line(refund.At, "it is refunded, under the key %s: +%s", refund.Key, amount),
		line(o.Ended, "the saga is %s, and owes nothing", o.Status),
	}
}

// Money writes cents as an amount, such as 1,234.50.
func Money(cents int64) string {
	if cents < 0 {
		return "-" + Money(-cents)
	}
	return fmt.Sprintf("%s.%02d", humanize.Comma(cents/100), cents%100)
}
