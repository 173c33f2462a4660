package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/sagajet/sagajet/participant"
)

const pollFormat = 1

// pollState is kept by the guard while a call is pending.
type pollState struct {
	Format int `json:"format"`
	// Target is a path and a query, with its secrets hidden. The host is always the service's.
	Target string `json:"target"`
}

// pollLater answers a 202, or a redirect of a poll, with the place to ask next.
func (c *call) pollLater() error {
	r := c.response
	location := r.header.Get("Location")
	if location == "" && c.Polling && len(c.State) > 0 {
		return participant.Pending(r.retryAfter(), c.State)
	}
	next, err := r.to.url.Parse(location)
	switch {
	case location == "" || err != nil:
		return c.badResponse(errors.New("it has no Location to poll"))
	case origin(next) != origin(c.base):
		return c.badResponse(errors.New("its Location is on another host than the service's url, so it is not followed"))
	}
	return participant.Pending(r.retryAfter(), pollState{pollFormat, c.vault.hideInURL(next.RequestURI())})
}

// meaningOfRefusedPoll is for a status that would decline a first request. After a 202, a decline says that the work
// had no effect, so a status that may be about the poll alone is not taken for one.
func (c *call) meaningOfRefusedPoll() Meaning {
	status, atLocation := c.response.status, len(c.State) > 0
	switch status {
	case http.StatusTooManyRequests:
		return Unavailable
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestTimeout:
		return Retry
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusGone:
		if atLocation {
			return Retry
		}
	case http.StatusBadRequest:
		if atLocation && c.statuses[status] != Declined {
			return Failed
		}
	}
	return Declined
}

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

func (c *call) poll() (*request, error) {
	var state pollState
	if json.Unmarshal(c.State, &state) != nil || state.Format != pollFormat {
		return nil, errors.New("the place to poll was stored by another build or another handler")
	}
	req, err := c.newRequest(http.MethodGet, "the poll of "+c.method+" "+c.pattern)
	if err != nil {
		return nil, err
	}
	if req.url, err = url.ParseRequestURI(c.vault.restoreInURL(state.Target)); err != nil {
		return nil, errors.New("the Location is no URL")
	}
	req.url.Scheme, req.url.Host = c.base.Scheme, c.base.Host
	return req, nil
}
