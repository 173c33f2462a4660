package bridge_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

func TestAPollThatIsTurnedAwayDoesNotSayThatTheJobHadNoEffect(t *testing.T) {
	const all = "poll: location, status: {400-499: declined}"
	for _, c := range []struct {
		endpoint      string
		status        int
		poll, cleanUp string
	}{
		{"poll: location", 400, "failed http_400", "succeeded undone"},
		{"poll: location", 401, "retry http_401", "retry http_401"},
		{"poll: location", 402, "declined http_402", "succeeded never_ran"},
		{"poll: location", 422, "declined http_422", "succeeded never_ran"},
		{"poll: location, status: {400: declined}", 400, "declined http_400", "succeeded never_ran"},
		{all, 401, "retry http_401", "retry http_401"},
		{all, 403, "retry http_403", "retry http_403"},
		{all, 404, "retry http_404", "retry http_404"},
		{all, 409, "declined http_409", "succeeded never_ran"},
		{all, 429, "retry unavailable", "retry unavailable"},
		{"status: {400-499: declined}", 401, "retry http_401", "retry http_401"},
		{"status: {400-499: declined}", 400, "declined http_400", "succeeded never_ran"},
	} {
		answer := respond(202, "", "Location", "/jobs/1")
		step := stepOf(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v2/undo" {
				answer(w, r)
				answer = respond(c.status, "")
			}
		}, "actions: {undo: {}, do: {"+c.endpoint+"}}", "{}")
		step.Do(t.Context())
		if poll, cleanUp := step.Do(t.Context()).String(), step.Undo(t.Context()).String(); poll != c.poll || cleanUp != c.cleanUp {
			t.Errorf("{%s}: a %d gave %s, then %s", c.endpoint, c.status, poll, cleanUp)
		}
	}
}

func TestASecretInALocationIsPolledButNotStored(t *testing.T) {
	t.Setenv("BANK_TENANT", "hush-tenant")
	t.Setenv("BANK_KEY", "hush+key/1=")
	const location = "/hush-tenant/jobs/1?key=hush%2Bkey%2F1%3D&text={env:BANK_KEY}"
	var seen []string
	step := stepOf(t, inTurn(t, respond(202, "", "Location", location), record(&seen)),
		`actions: {do: {path: "/{env:BANK_TENANT}/jobs", query: {key: "{env:BANK_KEY}"}, poll: location}}`, "{}")
	if stored := must(json.Marshal(step.Do(t.Context()).Result)); strings.Contains(string(stored), "hush") {
		t.Errorf("it stored %s", stored)
	}
	if step.Do(t.Context()); len(seen) != 1 || seen[0] != "GET "+location {
		t.Errorf("it asked %q", seen)
	}
}
