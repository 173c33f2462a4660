package replay_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/ops/report"
	"github.com/sagajet/sagajet/internal/testkit/incident"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/replay"
)

var update = flag.Bool("update", false, "write testdata/late-charge.jsonl again")

const lateCharge = "testdata/late-charge.jsonl"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(s *incident.Site) *replay.Journal { return must(replay.Open(s.Ctx, s.JS, replay.Config{})) }

func export(t testing.TB, h *replay.History) []byte {
	var file bytes.Buffer
	if err := h.Export(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func verifyAll(s *incident.Site) (tally report.Tally, found []*replay.Difference) {
	return must(report.CheckAll(s.Ctx, open(s), (*replay.History).Verify, func(d *replay.Difference) { found = append(found, d) })), found
}

func TestAnExportedLateChargeReplaysWithNoServerToTheSameState(t *testing.T) {
	t.Parallel()
	var file, stored []byte
	t.Run("record", func(t *testing.T) {
		s := incident.New(t)
		ended := s.Run("late", "order-4711", incident.Transfer{Amount: "19.90", Ref: "9007199254740993"})
		if !ended.Steps[0].Late || !slices.Equal(s.Effects(ended.ID), []string{"charge", "reverse"}) {
			t.Fatalf("no late charge was refunded: %+v", ended)
		}
		s.Settle()
		h := must(open(s).History(s.Ctx, ended.ID))
		file, stored = export(t, h), must(jsonx.Marshal(must(s.Client.Get(s.Ctx, ended.ID))))
	})
	h := must(replay.Load(bytes.NewReader(file)))
	if replayed := must(jsonx.Marshal(must(h.Replay()).Saga)); !bytes.Equal(replayed, stored) || !bytes.Contains(replayed, []byte(`"amount":19.90,"ref":9007199254740993`)) {
		t.Errorf("replayed %s\nstored   %s", replayed, stored)
	}
	if err := h.Verify(); err != nil {
		t.Error(err)
	}
	if again := export(t, h); !bytes.Equal(again, file) {
		t.Errorf("exporting it again changed it:\n%s", again)
	}
	if *update {
		must(0, os.WriteFile(lateCharge, file, 0o600))
	}
}

func TestVerifyNamesTheRecordThatWasAltered(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.RunAll(incident.IDs("fine", 20), incident.Transfer{Amount: "5"}, events.Completed)
	s.Strand(incident.IDs("stuck", 5)...)
	s.Start("approval", "waiting", nil)
	s.Await("waiting", "it waits", func(saga *client.Saga) bool { return len(saga.Steps) == 2 })
	s.Settle()
	s.StopCoordinator()
	if tally, found := verifyAll(s); tally.Sagas != 26 || len(found) > 0 {
		t.Fatalf("before any change: %+v, %v", tally, found)
	}

	want := map[string]string{}
	for _, c := range []struct{ id, from, to, where string }{
		{"fine-3", `"output":{"amount":5,"ref":0}`, `"output":{"amount":50,"ref":0}`, "record.steps[2].output.amount"},
		{"stuck-1", `"status":"stuck"`, `"status":"compensated"`, "record.saga.status"},
		{"stuck-2", `"rolling_back":true`, `"rolling_back":false`, "record.saga.rolling_back"},
		{"fine-4", `"steps":[`, `"steps":[null,`, "what is stored"},
	} {
		s.Alter(c.id, func(head string) string { return strings.Replace(head, c.from, c.to, 1) })
		want[c.id] = c.where
	}
	s.Alter("fine-5", func(string) string { return "junk" })
	want["s.fine-5"] = "what is stored"

	_, found := verifyAll(s)
	got := map[string]string{}
	for _, d := range found {
		got[d.Saga] = d.Where
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("found %v, want %v", found, want)
	}
}

// sent returns the journal's messages on a subject that hold a text.
func sent(s *incident.Site, subject, text string) (found []jet.Message) {
	must(0, jet.Scan(s.Ctx, s.Store().JournalStream(), jet.Range{Filter: "sagajet.default." + subject}, func(m jet.Message) error {
		if bytes.Contains(m.Data, []byte(text)) {
			found = append(found, m)
		}
		return nil
	}))
	return found
}

func TestVerifyFindsMessagesThatAreForgedOrLostButAllowsCopies(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	for _, id := range []string{"copied", "forged", "no-command", "no-event", "no-input"} {
		s.Start("approval", id, incident.Transfer{Amount: "5"})
		s.Await(id, "it waits", func(saga *client.Saga) bool { return len(saga.Steps) == 2 })
		switch command := sent(s, "cmd.bank", `"saga":"`+id+`"`)[0]; id {
		case "copied":
			must(s.JS.Publish(s.Ctx, command.Subject, command.Data))
		case "forged":
			must(s.JS.Publish(s.Ctx, command.Subject, bytes.Replace(command.Data, []byte(`"amount":5`), []byte(`"amount":500`), 1)))
		}
		must(s.Client.Signal(s.Ctx, client.SignalRequest{ID: id, Signal: "approved"}))
	}
	s.Settle()
	s.StopCoordinator()
	journal := s.Store().JournalStream()
	for id, subject := range map[string]string{"no-command": "cmd.bank", "no-event": "event.>", "no-input": "in.*.signal"} {
		must(0, journal.DeleteMsg(s.Ctx, sent(s, subject, `"saga":"`+id+`"`)[0].Seq))
	}
	want := map[string]string{
		"forged": ".data.input.amount: recorded 500; replayed 5", "no-command": "recorded no such message", "no-event": ":event:1", "no-input": "is not in the journal",
	}
	_, found := verifyAll(s)
	for _, d := range found {
		if want[d.Saga] == "" || !strings.Contains(d.Error(), want[d.Saga]) {
			t.Errorf("found: %v", d)
		}
		delete(want, d.Saga)
	}
	if len(want) > 0 {
		t.Errorf("not found: %v", want)
	}
}

func TestATrimmedOrUnknownHistoryIsNeverShown(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.Strand("old")
	s.Run("transfer", "new", incident.Transfer{Amount: "1"})
	s.Settle()
	journal := open(s)
	second := must(must(journal.Inputs(s.Ctx, "old")).Replay()).Entries[1]
	must(0, s.Store().JournalStream().Purge(s.Ctx, jetstream.WithPurgeSequence(second.Seq+1)))

	_, whole := journal.History(s.Ctx, "old")
	_, inputs := journal.Inputs(s.Ctx, "old")
	for _, err := range []error{whole, inputs} {
		if !errors.Is(err, replay.ErrTrimmed) || !strings.Contains(err.Error(), "trimmed 2 of the 7 entries") {
			t.Errorf("a trimmed history: %v", err)
		}
	}
	if tally, found := verifyAll(s); tally.Sagas != 1 || tally.Trimmed != 1 || len(found) > 0 {
		t.Errorf("%+v, %v", tally, found)
	}
	if _, err := journal.History(s.Ctx, "nobody"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("an unknown id: %v", err)
	}
}

func TestAHistoryInPagesVerifies(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	must(s.Client.Define(s.Ctx, client.DefineRequest{Definitions: sagarun.Parse(t, `
		name: batch
		steps:
		  - {name: each, for_each: "${input.items}", concurrency: 16, do: bank.hold, compensate: bank.release}
		  - {name: stop, fail: {code: enough}}`)}))
	items := append(make([]any, 150), strings.Repeat("large ", 1000))
	s.Run("batch", "b", map[string]any{"items": items})
	s.Settle()
	h := must(replay.Load(bytes.NewReader(export(t, must(open(s).History(s.Ctx, "b"))))))
	if err := h.Verify(); err != nil || h.Len() < 303 {
		t.Fatalf("%d entries: %v", h.Len(), err)
	}
}

func TestAnExportWithoutPayloadsHoldsNoneAndKeepsItsTimeline(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.Run("transfer", "t", incident.Transfer{Amount: "4242.4242", Decline: "closed"})
	s.Start("approval", "a", incident.Transfer{Amount: "4242.4242"})
	must(s.Client.Signal(s.Ctx, client.SignalRequest{ID: "a", Signal: "approved", Data: "4242.4242"}))
	s.Reach("a", events.Completed)
	for _, id := range []string{"t", "a"} {
		h := must(open(s).History(s.Ctx, id))
		file := export(t, must(h.WithoutPayloads()))
		if bytes.Contains(file, []byte("4242.4242")) || !bytes.Contains(export(t, h), []byte("4242.4242")) {
			t.Errorf("a payload is left: %s", file)
		}
		bare := must(replay.Load(bytes.NewReader(file)))
		if got, want := must(bare.Replay()), must(h.Replay()); !reflect.DeepEqual(got.Entries, want.Entries) || got.Saga.Status != want.Saga.Status {
			t.Errorf("its timeline is %+v, want %+v", got, want)
		}
		if err := bare.Verify(); !errors.Is(err, replay.ErrNoPayloads) {
			t.Errorf("verifying it: %v", err)
		}
	}
}
