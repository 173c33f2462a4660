package client

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagajet/sagajet/events"
)

// Unreadable is the status under which a listing shows a record that is damaged, or that a newer build wrote.
// Its ID is its key in the state bucket, and its Error says what is wrong.
const Unreadable events.Status = "unreadable"

// Filter selects sagas. Each field that is set must match.
type Filter struct {
	// Status matches any of its values.
	Status []events.Status
	Name   string
	// Service and Action match [Summary.At]. Action may also be "service.action".
	Service, Action string
	// Code matches the original error or the compensation's.
	Code string
	// Search is a part of the id.
	Search string
	// Since leaves out the sagas that have not changed since then.
	Since        time.Time
	Owed, Paused bool
	// Sending matches the sagas that are completed or compensated, and still have a void or a recheck to send.
	Sending bool
}

// Empty reports whether f matches every saga.
func (f Filter) Empty() bool {
	return len(f.Status) == 0 && f.Name+f.Service+f.Action+f.Code+f.Search == "" && f.Since.IsZero() && !f.Owed && !f.Paused && !f.Sending
}

func noneOf[S ~string](what string, word S, choices []S) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return invalid(fmt.Errorf("the %s %.40q is none of %s", what, word, strings.Join(names, ", ")))
}

// Check refuses a status that no saga can have.
func (f Filter) Check() error {
	for _, status := range f.Status {
		if status != Unreadable && !slices.Contains(events.Statuses(), status) {
			return noneOf("status", status, events.Statuses())
		}
	}
	return nil
}

func (f Filter) matches(s *Summary) bool {
	service, action, _ := strings.Cut(s.At, ".")
	hasCode := func(e *events.Error) bool { return e != nil && e.Code == f.Code }
	return (len(f.Status) == 0 || slices.Contains(f.Status, s.Status)) &&
		(f.Name == "" || f.Name == s.Name) &&
		(f.Service == "" || f.Service == service) &&
		(f.Action == "" || f.Action == action || f.Action == s.At) &&
		(f.Code == "" || hasCode(s.Error) || hasCode(s.CompensationError)) &&
		strings.Contains(s.ID, f.Search) && !s.Updated.Before(f.Since) &&
		(!f.Owed || len(s.Owed) > 0) && (!f.Paused || s.Paused) &&
		(!f.Sending || (!s.Due.IsZero() && (s.Status == events.Completed || s.Status == events.Compensated)))
}
