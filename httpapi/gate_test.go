package httpapi_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/httpapi"
	"github.com/sagajet/sagajet/internal/testkit/incident"
)

const opsSecret, guestSecret = "ops-0123456789abcdef", "guest-0123456789abcdef"

func TestListenRefusesUnsafeSettings(t *testing.T) {
	for _, c := range []struct {
		address, cause string
		tokens         []httpapi.Token
	}{
		{":0", "without a bearer token", nil},
		{"0.0.0.0:0", "without a bearer token", nil},
		{"[::]:0", "without a bearer token", nil},
		{"8080", "not HOST:PORT", nil},
		{"127.0.0.1:0", "shorter than 16", []httpapi.Token{{Name: "ops", Secret: "short"}}},
		{"127.0.0.1:0", "one line", []httpapi.Token{{Name: "ops", Secret: "# for ops\n" + opsSecret}}},
		{"127.0.0.1:0", "one line", []httpapi.Token{{Name: "ops", Secret: opsSecret + " "}}},
		{"127.0.0.1:0", "has no name", []httpapi.Token{{Secret: opsSecret}}},
		{"127.0.0.1:0", "earlier one", []httpapi.Token{{Name: "a", Secret: opsSecret}, {Name: "b", Secret: opsSecret, ReadOnly: true}}},
	} {
		if _, err := httpapi.Listen(nil, c.address, httpapi.Config{Tokens: c.tokens}); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: want %q, got %v", c.address, c.cause, err)
		}
	}
}

func TestOtherSitesAreKeptOutByHostAndOrigin(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	api := serve(t, s.JS, httpapi.Config{Hosts: []string{"sagas.example"}})
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Host", "localhost:8080", 200}, {"Host", "[::1]:8080", 200}, {"Host", "sagas.example", 200},
		{"Origin", api.server.URL(), 200}, {"Origin", "https://sagas.example", 200},
		{"Host", "other.example", 403}, {"Host", "localhost.other.example", 403}, {"Host", "127.0.0.1.other.example:80", 403},
		{"Origin", "https://other.example", 403}, {"Origin", "http://127.0.0.1:1", 403}, {"Origin", "null", 403},
	} {
		for _, request := range []string{"GET /", "POST /v1/operations/pause?name=none"} {
			if got := api.status(request, c.header, c.value); got != c.status {
				t.Errorf("%s with %s %s: %d", request, c.header, c.value, got)
			}
		}
	}
}

func TestTokensGuardEveryRouteAndAReadOnlyOneChangesNothing(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.Strand("t")
	api := serve(t, s.JS, httpapi.Config{Tokens: []httpapi.Token{{Name: "ops", Secret: opsSecret}, {Name: "guest", Secret: guestSecret, ReadOnly: true}}})
	fill := strings.NewReplacer("{id}", "t", "{name}", "transfer", "{verb}", "abandon")
	harmless := map[string]bool{"POST /v1/validate": true, "POST /v1/replay": true, "POST /v1/sagas/{id}/compare": true}
	for _, operation := range append(api.spec.operations(), "GET /", "GET /saga?id=t", "GET /static/inspector.js") {
		request, open := fill.Replace(operation), strings.HasSuffix(operation, "z") || strings.Contains(operation, "/webhooks/")
		for _, wrong := range []string{"", "Bearer ", "Bearer " + opsSecret + "x", opsSecret} {
			if got := api.status(request, "Authorization", wrong); (got == 401) == open {
				t.Errorf("%s with %q: %d", request, wrong, got)
			}
		}
		reads := strings.HasPrefix(operation, "GET") || harmless[operation] || open
		if got := api.status(request, "Authorization", "Bearer "+guestSecret); got == 401 || (got == 403) == reads {
			t.Errorf("%s with a read-only token: %d", request, got)
		}
	}
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+opsSecret))
	got := api.status("POST /v1/sagas/t/abandon", "Authorization", basic)
	if saga, err := s.Client.Get(s.Ctx, "t"); got != 200 || err != nil || len(saga.Operations) != 1 || saga.Operations[0].By != "ops" {
		t.Errorf("%d, %+v, %v", got, saga, err)
	}
}
