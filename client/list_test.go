package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/incident"
)

func listedIDs(s *incident.Site, list client.ListRequest) (ids []string, next string) {
	s.T.Helper()
	page, err := s.Client.List(s.Ctx, list)
	if err != nil {
		s.T.Fatal(err)
	}
	for _, summary := range page.Sagas {
		ids = append(ids, summary.ID)
	}
	return ids, page.Next
}

func TestFiltersMatchTheSameSagasBeforeAndAfterHintsAreWritten(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.Run("transfer", "done", incident.Transfer{Amount: "1"})
	s.Run("transfer", "undone", incident.Transfer{Amount: "1", Decline: "no"})
	s.Strand("mended")
	s.Settle() // so that its hint goes stale
	s.Strand("stuck")
	s.Outage.Store(false)
	_, err := s.Client.Operate(s.Ctx, client.OperateRequest{ID: "mended", Verb: events.VerbRetry})
	s.Reach("mended", events.Compensated)
	s.Start("approval", "held", nil)
	s.Await("held", "it waits", func(saga *client.Saga) bool { return len(saga.Steps) == 2 })
	if _, pauseErr := s.Client.Operate(s.Ctx, client.OperateRequest{ID: "held", Verb: events.VerbPause}); errors.Join(err, pauseErr) != nil {
		t.Fatal(err, pauseErr)
	}
	for range 2 {
		for _, c := range []struct {
			filter client.Filter
			want   []string
		}{
			{client.Filter{}, []string{"held", "mended", "stuck", "undone", "done"}},
			{client.Filter{Status: []events.Status{events.Stuck}}, []string{"stuck"}},
			{client.Filter{Status: []events.Status{events.Stuck, events.Running}}, []string{"held", "stuck"}},
			{client.Filter{Status: []events.Status{events.Stuck, events.Completed}}, []string{"stuck", "done"}},
			{client.Filter{Owed: true}, []string{"stuck"}},
			{client.Filter{Paused: true}, []string{"held"}},
			{client.Filter{Name: "approval"}, []string{"held"}},
			{client.Filter{Service: "bank", Action: "refund"}, []string{"stuck"}},
			{client.Filter{Action: "bank.credit"}, []string{"mended", "undone"}},
			{client.Filter{Code: "account_closed"}, []string{"mended", "stuck", "undone"}},
			{client.Filter{Code: "error"}, []string{"stuck"}},
			{client.Filter{Search: "done"}, []string{"undone", "done"}},
			{client.Filter{Search: "held", Since: time.Now().Add(-time.Hour)}, []string{"held"}},
			{client.Filter{Since: time.Now().Add(time.Hour)}, nil},
		} {
			if got, _ := listedIDs(s, client.ListRequest{Filter: c.filter}); !slices.Equal(got, c.want) {
				t.Errorf("%+v: got %v, want %v", c.filter, got, c.want)
			}
		}
		s.Settle()
	}

	s.Alter("done", func(string) string { return "junk" })
	counts, err := s.Client.Counts(s.Ctx)
	if by := counts.ByStatus; err != nil || by[events.Compensated] != 2 || by[events.Stuck] != 1 || by[client.Unreadable] != 1 || counts.Owing != 1 {
		t.Errorf("counts: %+v, %v", counts, err)
	}
	if got, _ := listedIDs(s, client.ListRequest{Limit: 1}); !slices.Equal(got, []string{"s.done"}) {
		t.Errorf("a damaged record is listed as %v", got)
	}
}

func TestPagesGiveEachSagaOnceAndALargeStoreIsEstimated(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	done, stuck := incident.IDs("done", 400), incident.IDs("stuck", 30)
	s.Strand(stuck...)
	s.RunAll(done, incident.Transfer{Amount: "1"}, events.Completed)
	for status, want := range map[events.Status][]string{events.Stuck: stuck, events.Completed: done} {
		var got []string
		for list := (client.ListRequest{Filter: client.Filter{Status: []events.Status{status}}, Limit: len(want) / 10}); ; {
			ids, next := listedIDs(s, list)
			if got, list.After = append(got, ids...), next; len(ids) != list.Limit {
				t.Fatalf("a page of %s has %d sagas", status, len(ids))
			}
			if next == "" {
				break
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("the pages of %s hold %v", status, got)
		}
	}

	s.Settle()
	state := s.Store().State
	for _, key := range incident.IDs("filler", 10_000) {
		state.SendPut(key, nil, func(uint64, error) {})
	}
	_, err := state.Put(s.Ctx, "filler", nil)
	counts, countErr := s.Client.Counts(s.Ctx)
	if errors.Join(err, countErr) != nil || counts.ByStatus[events.Stuck] != 30 || counts.Owing != 30 || counts.ByStatus[events.Completed] < 400 ||
		!slices.Contains(counts.Approximate, events.Completed) || slices.Contains(counts.Approximate, events.Stuck) {
		t.Errorf("counts: %+v, %v, %v", counts, err, countErr)
	}
}

func TestASagaThatChangesDuringAListingIsStillListed(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.Start("approval", "old", nil)
	s.RunAll(incident.IDs("done", 400), incident.Transfer{Amount: "1"}, events.Completed)
	seen := map[string]int{}
	_, err := s.Client.Each(s.Ctx, client.ListRequest{}, func(summary client.Summary) (err error) {
		if seen[summary.ID]++; len(seen) == 1 {
			_, err = s.Client.Signal(s.Ctx, client.SignalRequest{ID: "old", Signal: "approved"})
		}
		return err
	})
	if err != nil || seen["old"] != 1 || len(seen) != 401 {
		t.Errorf("listed %d sagas, and the changed one %d times: %v", len(seen), seen["old"], err)
	}
}

func TestABulkOperationActsOnlyOnWhatWasListed(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.Strand("a", "b")
	if _, err := s.Client.OperateAll(s.Ctx, client.BulkRequest{Operation: client.OperateRequest{Verb: events.VerbAbandon}}); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("with no filter: %v", err)
	}
	outcomes, err := s.Client.OperateAll(s.Ctx, client.BulkRequest{
		Filter: client.Filter{Name: "transfer"}, Operation: client.OperateRequest{Verb: events.VerbAbandon},
		Approve: func([]client.Summary) error {
			_, err := s.Client.Operate(s.Ctx, client.OperateRequest{ID: "a", Verb: events.VerbRetry})
			s.Reach("a", events.Stuck)
			return err
		},
	})
	if err != nil || len(outcomes) != 2 {
		t.Fatal(outcomes, err)
	}
	for _, o := range outcomes {
		if changed := o.ID == "a"; changed != (o.Error != "") || changed == (o.Status == events.Abandoned) {
			t.Errorf("%+v", o)
		}
	}
}

func TestTailFollowsWhatItsFiltersMatch(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.Start("approval", "a", nil)
	s.Await("a", "it waits", func(saga *client.Saga) bool { return len(saga.Steps) == 2 })
	act := func() {
		s.Run("transfer", "t", incident.Transfer{Amount: "1", Decline: "no"})
		if _, err := s.Client.Signal(s.Ctx, client.SignalRequest{ID: "a", Signal: "approved"}); err != nil {
			t.Error(err)
		}
	}
	past := time.Now().Add(-time.Hour)
	for _, c := range []struct {
		tail client.TailRequest
		want []string
	}{
		{client.TailRequest{Name: "approval", Following: act}, []string{"signal approved", "saga is completed"}},
		{client.TailRequest{ID: "a", Since: past}, []string{"start approval", "hold to bank.hold", "bank answers hold: succeeded", "signal approved"}},
		{client.TailRequest{Status: []events.Status{events.Compensated}, Since: past}, []string{"saga is compensated (account_closed)"}},
		{client.TailRequest{ID: "t", Service: "bank", Kinds: []events.Kind{events.KindCommand}, From: 1}, []string{
			"hold to bank.hold", "debit to bank.debit", "credit to bank.credit", "undo debit to bank.refund",
		}},
	} {
		var got []string
		err := s.Client.Tail(s.Ctx, c.tail, func(event client.Message) error {
			if got = append(got, event.Text); len(got) == len(c.want) {
				return context.Canceled
			}
			return nil
		})
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q: %v", got, c.want, err)
		}
	}
}
