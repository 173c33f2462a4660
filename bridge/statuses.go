package bridge

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Meaning is what a response's status says.
type Meaning string

// The meanings. The first five are a handler's outcomes.
const (
	Succeeded Meaning = "succeeded"
	Declined  Meaning = "declined"
	Failed    Meaning = "failed"
	Pending   Meaning = "pending"
	Retry     Meaning = "retry"
	// Unavailable is a retry that goes on until the step's deadline.
	Unavailable Meaning = "unavailable"
	// NothingFound is a compensation's success that undid nothing. For a step, the status keeps its default meaning.
	NothingFound Meaning = "nothing_found"
)

var meanings = []Meaning{Succeeded, Declined, Failed, Pending, Retry, Unavailable, NothingFound}

// Statuses gives statuses other meanings than their defaults, which are: 202 Pending; any other 2xx Succeeded; 400, 402
// and 422 Declined; 429, 502 and 503 Unavailable; and anything else Retry.
type Statuses map[int]Meaning

// ParseStatuses reads a list such as "409:declined,404:nothing_found,500-599:unavailable". A later entry wins.
func ParseStatuses(list string) (Statuses, error) {
	statuses := Statuses{}
	for entry := range strings.SplitSeq(list, ",") {
		codes, meaning, found := strings.Cut(entry, ":")
		from, to, ranged := strings.Cut(codes, "-")
		if !ranged {
			to = from
		}
		first, firstErr := strconv.Atoi(strings.TrimSpace(from))
		last, lastErr := strconv.Atoi(strings.TrimSpace(to))
		if !found || firstErr != nil || lastErr != nil || first > last {
			return nil, fmt.Errorf("%.40q is not like 409:declined or 500-599:unavailable", entry)
		}
		m := Meaning(strings.TrimSpace(meaning))
		if err := (Statuses{first: m, last: m}).check(); err != nil {
			return nil, err
		}
		for status := first; status <= last; status++ {
			statuses[status] = m
		}
	}
	return statuses, nil
}

func (s Statuses) check() error {
	for status, meaning := range s {
		if status < 200 || status > 599 {
			return fmt.Errorf("the status %d must be 200 to 599", status)
		}
		if !slices.Contains(meanings, meaning) {
			return fmt.Errorf("a status cannot mean %.40q: use succeeded, declined, failed, pending, retry, unavailable or nothing_found", meaning)
		}
	}
	return nil
}

func (s Statuses) meaning(status int, undoing bool) Meaning {
	if m := s[status]; m != "" && (undoing || m != NothingFound) {
		return m
	}
	switch status {
	case http.StatusAccepted:
		return Pending
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusUnprocessableEntity:
		return Declined
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable:
		return Unavailable
	}
	if status/100 == 2 {
		return Succeeded
	}
	return Retry
}
