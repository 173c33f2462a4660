package bank

import (
	"strings"
	"testing"

	"github.com/sagajet/sagajet/events"
)

func TestAuditCatchesEachPlantedFault(t *testing.T) {
	transfer := Transfer{From: "a", To: "b", Amount: 500}
	charge, refund := Entry{Kind: Charge, Account: "a", Amount: -500}, Entry{Kind: Refund, Account: "a", Amount: 500}
	credit, reversal := Entry{Kind: Credit, Account: "b", Amount: 500}, Entry{Kind: Reversal, Account: "b", Amount: -500}
	for name, c := range map[string]struct {
		status  events.Status
		entries []Entry
		owed    []string
		drift   int64
		finding string
	}{
		"sound transfer":       {status: events.Completed, entries: []Entry{charge, credit}},
		"sound rollback":       {status: events.Compensated, entries: []Entry{charge, credit, reversal, refund}},
		"nothing happened":     {status: events.Compensated},
		"moved twice":          {status: events.Completed, entries: []Entry{charge, charge, credit, credit}, finding: "charged 2"},
		"never moved":          {status: events.Completed, finding: "charged 0"},
		"completed but undone": {status: events.Completed, entries: []Entry{charge, credit, refund, reversal}, finding: "refunded 1"},
		"compensated but kept": {status: events.Compensated, entries: []Entry{charge, credit}, finding: "refunded 0"},
		"refunded twice":       {status: events.Compensated, entries: []Entry{charge, refund, refund}, finding: "refunded 2"},
		"wrong amount":         {status: events.Completed, entries: []Entry{charge, {Kind: Credit, Account: "b", Amount: 499}}, finding: "4.99"},
		"wrong account":        {status: events.Completed, entries: []Entry{charge, {Kind: Credit, Account: "c", Amount: 500}}, finding: "on c"},
		"stuck":                {status: events.Stuck, finding: "is stuck"},
		"still owing":          {status: events.Compensated, owed: []string{"debit"}, finding: "still owes"},
		"money lost":           {status: events.Compensated, drift: -1, finding: "now hold 9.99"},
		"unknown transfer":     {status: events.Compensated, entries: []Entry{{Transfer: "other"}}, finding: "never started"},
	} {
		for i := range c.entries {
			if c.entries[i].Transfer == "" {
				c.entries[i].Transfer = "t"
			}
		}
		r := Audit([]Outcome{{ID: "t", Transfer: transfer, Status: c.status, Owed: c.owed}}, c.entries, 1000, 1000+c.drift)
		if found := strings.Join(r.Findings, "; "); (r.Violations == 0) != (c.finding == "") || !strings.Contains(found, c.finding) {
			t.Errorf("%s: found %q, want %q", name, found, c.finding)
		}
	}
}
