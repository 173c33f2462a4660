package trigger

import (
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/request"
)

// A decline that is read a second time, after its step has succeeded, would be parked as a conflict.
func TestACompletionThatAnEarlierTriggerMadeIsARepeat(t *testing.T) {
	declined := &events.Error{Code: events.CodeDeclined}
	done := &request.Request{Completion: &events.Completion{Saga: "s", Step: "pay", Error: declined}}
	for again, want := range map[*events.Completion]bool{
		{Saga: "s", Step: "pay", Error: declined}:  true,
		{Saga: "s", Step: "pay"}:                   false,
		{Saga: "s", Step: "ship", Error: declined}: false,
		{Saga: "t", Step: "pay", Error: declined}:  false,
	} {
		if got := new(Progress).same(done, "", &request.Request{Completion: again}); got != want {
			t.Errorf("%+v is a repeat: %v, want %v", again, got, want)
		}
	}
}
