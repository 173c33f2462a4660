package sagatest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/sagatest"
)

func TestAFailedCompensationLeavesTheSagaStuckUntilItIsRepaired(t *testing.T) {
	faults := []sagatest.Fault{sagatest.Declined("ship"), sagatest.UndoFailed("charge")}
	if r := sagatest.Run(t, purchase(soundRefund), faults...); r.Status != events.Stuck || !slices.Equal(r.Owed, []string{"charge"}) {
		t.Errorf("want it stuck, with the charge owed:\n%s", r.Story())
	}
	r := sagatest.Run(t, purchase(soundRefund), append(faults, sagatest.Repaired())...)
	if r.Status != events.Compensated || r.Error.Code != sagatest.Code || r.Decode(new(string)) == nil {
		t.Errorf("want it compensated, with no output:\n%s", r.Story())
	}
}

func reminder(t testing.TB, name ...string) sagatest.Case {
	path := filepath.Join(t.TempDir(), "sagas.yaml")
	if err := os.WriteFile(path, []byte(`
name: reminder
steps:
  - {name: consent, wait: agreed}
  - {name: month, sleep: 30d}
  - {name: tell, emit: {subject: notices, type: notice.due}, with: "${steps.consent}"}
  - {name: write, do: mail.send}
---
name: other
steps: [{name: nap, sleep: 1s}]
`), 0o600); err != nil {
		t.Fatal(err)
	}
	send := participant.Action[any, bool]{Name: "send", Do: func(_ context.Context, call participant.Call[any]) (bool, error) {
		if !call.Polling {
			return false, participant.Pending(time.Hour, nil)
		}
		return true, nil
	}}
	return sagatest.Case{
		Saga: sagatest.Load(t, path, name...), Signals: map[string]any{"agreed": uint64(9007199254740993)},
		Services: []*sagajet.Service{{Name: "mail", Actions: []participant.Handler{send}}},
	}
}

func TestSignalsSleepsPollsAndEventsRunInVirtualTime(t *testing.T) {
	r := sagatest.Run(t, reminder(t, "reminder"), sagatest.Duplicated("tell"))
	var sent bool
	if err := r.Decode(&sent); err != nil || !sent || r.Elapsed.Round(time.Minute) != 721*time.Hour {
		t.Errorf("after %s the output is %v (%v):\n%s", r.Elapsed, sent, err, r.Story())
	}
	if got := fmt.Sprintf("%s", r.Events); got != "[{notices notice.due 9007199254740993}]" {
		t.Errorf("the events are %s", got)
	}
}

func TestACaseThatCannotRunSaysWhy(t *testing.T) {
	other := participant.Action[any, any]{Name: "other", Do: func(context.Context, participant.Call[any]) (any, error) { return nil, nil }}
	for want, change := range map[string]func(*sagatest.Case){
		"has no Saga":                         func(c *sagatest.Case) { c.Saga = nil },
		`calls the service "mail"`:            func(c *sagatest.Case) { c.Services = nil },
		`has no action "send"`:                func(c *sagatest.Case) { c.Services[0].Actions[0] = other },
		"service mail: a service needs":       func(c *sagatest.Case) { c.Services[0].Actions = nil },
		"the Case's Signals lack":             func(c *sagatest.Case) { c.Signals = nil },
		`signal "agreed" cannot be sent`:      func(c *sagatest.Case) { c.Signals["agreed"] = make(chan int) },
		"the input cannot be written as JSON": func(c *sagatest.Case) { c.Input = make(chan int) },
	} {
		c := reminder(t, "reminder")
		change(&c)
		wantFailure(t, func(t testing.TB) { sagatest.Run(t, c) }, want)
	}
	wantFailure(t, func(t testing.TB) { reminder(t) }, `holds the sagas ["reminder" "other"]`)
	wantFailure(t, func(t testing.TB) { sagatest.Run(t, purchase(soundRefund), sagatest.Declined("chrage")) }, `Declined("chrage") never struck`)
}
