package bridge_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant/handlertest"
)

// described reads the rest of a service file, for an API at the URL.
func described(t testing.TB, url, rest string) bridge.Config {
	t.Helper()
	services, err := bridge.Parse("bank.yaml", []byte("service: bank\nurl: "+url+"\n"+rest))
	if err != nil {
		t.Fatal(err)
	}
	return services[0]
}

// stepOf returns a step of the action do, which undo compensates.
func stepOf(t *testing.T, handler http.HandlerFunc, rest, input string) *handlertest.Step {
	t.Helper()
	step := behind(t, described(t, serve(t, handler)+"/v2", rest)).Step("do", json.RawMessage(input))
	step.SagaID, step.UndoName = "s", "undo"
	return step
}

// record notes each request, with some of its headers, and answers {"id": 7}.
func record(seen *[]string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		words := []string{r.Method, r.RequestURI, string(body)}
		for _, name := range headers {
			words = append(words, r.Header.Get(name))
		}
		*seen = append(*seen, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		_, _ = io.WriteString(w, `{"id": 7}`)
	}
}

func TestARequestIsAsItsEndpointSays(t *testing.T) {
	t.Setenv("BANK_KEY", "k&y")
	const input = `{"n":19.90,"odd":"a/b?c#d %2F;é&=+","fake":"{env:HOME} ${key}","none":null,"tags":["x","y"],"lines":[{"sku":1}]}`
	const odd, form = "a%2Fb%3Fc%23d+%252F%3B%C3%A9%26%3D%2B", " application/x-www-form-urlencoded"
	for endpoint, want := range map[string]string{
		`{}`: "POST /v2/do " + input + " application/json",
		`{method: delete, path: "/a b/${input.odd}/x-${input.n}.json"}`:                                                         "DELETE /v2/a%20b/" + strings.ReplaceAll(odd, "+", "%20") + "/x-19.90.json",
		`{method: GET, path: /r, query: {q: "${input.odd}", no: "${input.none}", tag: "${input.tags}", api: "{env:BANK_KEY}"}}`: "GET /v2/r?api=k%26y&q=" + odd + "&tag=x&tag=y",
		`{form: {amount: "${input.n}", metadata: {order: "${saga.id}"}, l: "${input.lines}", t: "${input.tags}"}}`:              "POST /v2/do amount=19.90&l%5B0%5D%5Bsku%5D=1&metadata%5Border%5D=s&t%5B0%5D=x&t%5B1%5D=y" + form,
		`{form: {"expand[]": "${input.tags}", v: "${input.odd}"}}`:                                                              "POST /v2/do expand%5B%5D=x&expand%5B%5D=y&v=" + odd + form,
		`{method: PUT, body: {ref: "${key}", at: "${step}", text: "${input.fake} $${x}"}}`:                                      `PUT /v2/do {"at":"do","ref":"s:do","text":"{env:HOME} ${key} ${x}"} application/json`,
		`{body: null, headers: {x-note: "${input.n}", X-None: "${input.none}"}}`:                                                "POST /v2/do 19.90",
		`{body: [], headers: {content-type: application/vnd.api+json, X-Note: "a {env:BANK_KEY}"}}`:                             "POST /v2/do [] application/vnd.api+json a k&y",
	} {
		var seen []string
		got := stepOf(t, record(&seen, "Content-Type", "X-Note", "X-None", "Ce-Sagaid", "X-Key", "X-Saga"),
			"key: {header: x-key}\nheaders: {X-Saga: \"${saga.id}\"}\nactions: {do: "+endpoint+"}", input).Do(t.Context())
		if want += " s:do s"; describe(got) != `succeeded {"id":7}` || len(seen) != 1 || seen[0] != want {
			t.Errorf("%s gave %s (%v)\ngot  %s\nwant %s", endpoint, got, got.Error, seen, want)
		}
	}
}

func TestAValueThatWouldLeaveItsPlaceIsDeclinedUnsent(t *testing.T) {
	for endpoint, values := range map[string][]string{
		`{path: "/a/${input}/b"}`:          {`""`, `"."`, `".."`, `null`, `["a"]`, `{}`},
		`{path: "/a/${input.absent}"}`:     {`{}`},
		`{headers: {X-Note: "${input}"}}`:  {`"a\r\nHost: b"`, `"\u0000"`, `["a"]`},
		`{form: {metadata: "${input}"}}`:   {`{"a]&amount[": 1}`, `{"": 1}`, `[{"x][y": 1}]`},
		`{method: GET, query: "${input}"}`: {`"a=b"`},
	} {
		for _, value := range values {
			var seen []string
			step := stepOf(t, record(&seen), "actions: {undo: {}, do: "+endpoint+"}", value)
			if do, undo := step.Do(t.Context()), step.Undo(t.Context()); do.String() != "declined bad_input" || undo.String() != "succeeded never_ran" || seen != nil {
				t.Errorf("%s with %s gave %s and %s, and sent %s", endpoint, value, do, undo, seen)
			}
		}
	}
}

func TestAResponseIsReadAsItsEndpointSays(t *testing.T) {
	const stripe, reads = `{"error": {"code": "card_expired", "message": "Expired."}}`, `{error: {code: "${body.error.code}", message: "${body.error.message}"}}`
	const adyen = `{error: {when: "${body.resultCode == 'Refused'}", code: "${body.reason}", details: "${status}"}}`
	for _, c := range []struct {
		endpoint, want string
		handler        http.HandlerFunc
	}{
		{`{output: ["${body.rooms}", "${status}", "${headers.location}", "${headers['X-ID']}"]}`, `succeeded [[1.50],201,"/r/1","a"]`,
			respond(201, `{"rooms": [1.50]}`, "Location", "/r/1", "x-id", "a")},
		{`{output: "${body.id}"}`, "succeeded 7", respond(200, `{"id": 7, "log": "`+strings.Repeat("x", events.MaxPayloadBytes)+`"}`)},
		{`{output: "${body.id}"}`, "failed output_too_large", endless(200, `{"id": 7, "log": "`)},
		{`{output: "${body.id}"}`, "failed bad_response", respond(200, `<html>`)},
		{reads, "declined card_expired: Expired.", respond(402, stripe)},
		{reads, "declined http_400: POST /do answered 400 Bad Request", respond(400, "<html>")},
		{reads, "retry unavailable", respond(503, stripe)},
		{`{status: {400-499: failed, 409: declined}}`, "declined http_409: POST /do answered 409 Conflict", respond(409, "")},
		{adyen, "declined 24: POST /do answered 200 OK 200", respond(200, `{"resultCode": "Refused", "reason": 24}`)},
		{adyen, `succeeded {"resultCode":"Authorised"}`, respond(200, `{"resultCode": "Authorised"}`)},
		{adyen, "failed bad_response", respond(200, `{}`)},
		{`{}`, "retry http_422", respond(422, `{"errorCode": "704"}`, "transient-error", "true")},
		{`{}`, "retry http_400", respond(400, "", "Stripe-Should-Retry", "true")},
		{`{}`, "failed http_500", respond(500, "", "Stripe-Should-Retry", "false")},
		{`{}`, "retry http_409", respond(409, `{"error": {"code": "idempotency_key_in_use"}}`)},
		{`{}`, "retry http_302", respond(302, "", "Location", "/v2/elsewhere")},
	} {
		if got := stepOf(t, c.handler, "actions: {do: "+c.endpoint+"}", "{}").Do(t.Context()); describe(got) != c.want {
			t.Errorf("%s gave %.200s (%.300v), want %s", c.endpoint, describe(got), got.Error, c.want)
		}
	}
}

func TestACompensationRunsBlindOnlyIfItNeedsNoOutput(t *testing.T) {
	for _, c := range []struct{ undo, known, blind string }{
		{`{method: DELETE, path: "/r/${output.id}", query: {why: "${cause.code}"}}`, "DELETE /v2/r/7?why=cancelled s:do/undo", "failed effect_unknown"},
		{`{body: "${output}"}`, `POST /v2/undo {"id":7} s:do/undo`, "failed effect_unknown"},
		{`{body: {id: "${default(output.id, step_key)}"}}`, `POST /v2/undo {"id":7} s:do/undo`, `POST /v2/undo {"id":"s:do"} s:do/undo`},
	} {
		for blind, want := range map[bool]string{false: c.known, true: c.blind} {
			var seen []string
			step := stepOf(t, record(&seen, "Idempotency-Key"), "actions: {do: {}, undo: "+c.undo+"}", "{}")
			if blind {
				step.DoAndLoseAnswer(t.Context())
			} else {
				step.Do(t.Context())
			}
			got := step.Undo(t.Context()).String()
			if len(seen) > 1 && got == "succeeded undone" {
				got = seen[1]
			}
			if got != want {
				t.Errorf("%s, blind %v, gave %s", c.undo, blind, got)
			}
		}
	}
}

func TestACompensationCanFindNothing(t *testing.T) {
	for undo, answer := range map[string]http.HandlerFunc{
		`{status: {404: nothing_found}}`:            respond(404, ""),
		`{output: {undone: "${body.deleted > 0}"}}`: respond(200, `{"deleted": 0}`),
	} {
		step := stepOf(t, inTurn(t, respond(201, ""), answer), "actions: {do: {}, undo: "+undo+"}", "{}")
		if _, got := step.Do(t.Context()), step.Undo(t.Context()); got.String() != "succeeded nothing_found" {
			t.Errorf("%s gave %s", undo, got)
		}
	}
}

// inTurn gives each request to the next handler.
func inTurn(t *testing.T, handlers ...http.HandlerFunc) http.HandlerFunc {
	var requests atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		if n := int(requests.Add(1)); n > len(handlers) {
			t.Errorf("one request too many: %s %s", r.Method, r.RequestURI)
		} else {
			handlers[n-1](w, r)
		}
	}
}

func TestARequestWithNoBodyIsNotSentAgainBehindTheGuardsBack(t *testing.T) {
	s := behind(t, described(t, serve(t, inTurn(t, respond(204, ""), hangUp, respond(402, ""))), "actions: {do: {method: DELETE}}"))
	s.Step("do", nil).Do(t.Context())
	lost := s.Step("do", nil)
	if first, second := lost.Do(t.Context()), lost.Do(t.Context()); first.String() != "retry error" || !second.UnknownAttempt {
		t.Errorf("a lost response gave %s, then %+v", first, second.Result)
	}
}

func TestWithAShortKeyTTLAnUnknownCallIsNotRepeated(t *testing.T) {
	s := behind(t, described(t, serve(t, inTurn(t, hangUp)), "actions: {do: {key_ttl: 1ms}}"))
	step := s.Step("do", nil)
	step.Do(t.Context())
	if s.Advance(time.Second); step.Do(t.Context()).String() != "failed key_expired" {
		t.Error("it was not given up")
	}
}

func TestALocationIsPolledUntilItAnswersOtherwise(t *testing.T) {
	at := func(target string, answer http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if got := r.Method + " " + r.RequestURI; got != target || r.Header.Get("X-Tenant") != "7" {
				t.Errorf("got %s with %v, want %s", got, r.Header, target)
			}
			answer(w, r)
		}
	}
	step := stepOf(t, inTurn(t,
		at("POST /v2/do", respond(202, "", "Location", "jobs/a%2Fb?t=1", "Retry-After", "3")),
		at("GET /v2/jobs/a%2Fb?t=1", respond(202, "")),
		at("GET /v2/jobs/a%2Fb?t=1", respond(500, "")),
		at("GET /v2/jobs/a%2Fb?t=1", respond(303, "", "Location", "/exports/9")),
		at("GET /exports/9", respond(200, `{"id": 9}`)),
		at("DELETE /v2/exports/9", respond(204, "")),
	), `actions:
  do: {poll: location, headers: {X-Tenant: 7}}
  undo: {method: DELETE, path: "/exports/${output.id}", headers: {X-Tenant: 7}}`, "{}")
	var got []string
	for range 3 {
		got = append(got, describe(step.Do(t.Context())))
	}
	for range 2 { // a rollback polls on, to learn what it must undo
		got = append(got, step.Undo(t.Context()).String())
	}
	if want := "pending after 3s, pending after 1s, retry http_500, pending, succeeded undone"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestNoLocationChangesTheHost(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") })
	for _, location := range []string{other + "/job", strings.TrimPrefix(other, "http:") + "/job", "", "http://%zz"} {
		step := stepOf(t, inTurn(t, respond(202, "", "Location", location)), "actions: {do: {poll: location}}", "{}")
		if got := step.Do(t.Context()); got.String() != "failed bad_response" {
			t.Errorf("%q gave %s", location, got)
		}
	}
}

func TestASlowActionLeavesRoomForTheOthers(t *testing.T) {
	var slow atomic.Int32
	release := make(chan struct{})
	config := described(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			slow.Add(1)
			<-release
		}
	}), "concurrency: 4\nactions: {slow: {}, quick: {}}")
	ctx, bus := natstest.Context(t), natstest.Bus(t, natstest.Server(t).JetStream())
	wire := must(probe.Open(ctx, bus, "bank"))
	defer wire.Close()
	send := func(saga, action string) {
		must(0, wire.Send(ctx, probe.Step{Saga: saga, Name: "a", Action: action, FirstSent: bus.Now()}.Command()))
	}
	for i := range 50 {
		send(fmt.Sprint(i), "slow")
	}
	defer natstest.Run(t, must(bridge.New(bus.JS, config)).Run)()
	defer close(release)
	natstest.Eventually(t, "the slow action has its share", func() bool { return slow.Load() >= 3 })
	send("last", "quick")
	must(wire.Await(ctx, "last", 0, func(r *events.Result) bool { return r.Outcome == events.Succeeded }))
	if slow.Load() != 3 {
		t.Errorf("%d slow requests are under way", slow.Load())
	}
}
