package bridge_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
)

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func behind(t *testing.T, config bridge.Config) *handlertest.Service {
	t.Helper()
	config.Service = "bank"
	handlers, err := bridge.Handlers(config)
	if err != nil {
		t.Fatal(err)
	}
	s, err := handlertest.New(participant.Config{}, handlers...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func debit(s *handlertest.Service) *handlertest.Step {
	step := s.Step("debit", json.RawMessage(`{"id":9007199254740993,"amount":19.90}`))
	step.UndoName = "refund"
	return step
}

// respond takes headers as names and values in turn.
func respond(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func endless(status int, start string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		respond(status, start)(w, r)
		for chunk, err := []byte(strings.Repeat("x", 1<<15)), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func describe(r handlertest.Result) string {
	text := r.String()
	if r.Phase == events.PhaseDo && r.Output != nil {
		text += " " + string(r.Output)
	}
	if r.DelayMillis > 0 {
		text += " after " + (time.Duration(r.DelayMillis) * time.Millisecond).String()
	}
	if r.Outcome == events.Declined {
		text += strings.TrimRight(": "+r.Error.Message+" "+string(r.Error.Details), " ")
	}
	return text
}

func TestEachResponseHasTheOutcomeThatIsDocumented(t *testing.T) {
	const noon, later = "Wed, 01 Jan 2020 12:00:00 GMT", "Wed, 01 Jan 2020 12:01:30 GMT"
	bomb := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		for zipped, err := gzip.NewWriter(w), error(nil); err == nil; err = zipped.Flush() {
			_, _ = zipped.Write(make([]byte, 1<<16))
		}
	}
	atLimit := `"` + strings.Repeat("x", events.MaxPayloadBytes-2) + `"`
	for _, c := range []struct {
		want    string
		handler http.HandlerFunc
	}{
		{`succeeded {"id":9007199254740993,"amount":19.90}`, respond(200, "\uFEFF{\"id\": 9007199254740993,\r\n \"amount\": 19.90}\n")},
		{"succeeded null", respond(204, "")},
		{`succeeded "<b>ok</b>\n"`, respond(201, "<b>ok</b>\n")},
		{`succeeded "\"\ufffd\""`, respond(200, "\"\xff\"")},
		{"succeeded " + atLimit, respond(200, atLimit)},
		{"failed output_too_large", respond(200, atLimit+" ")},
		{"failed output_too_large", endless(200, `"`)},
		{"failed output_too_large", bomb},
		{"failed output_too_large", respond(200, strings.Repeat("[", 65)+strings.Repeat("]", 65))},
		{"pending after 1s", respond(202, "")},
		{"pending after 7s", respond(202, "", "Retry-After", "7")},
		{"pending after 1s", respond(202, "", "Retry-After", "NaN")},
		{"pending after 8760h0m0s", respond(202, "", "Retry-After", "99999999999999999999")},
		{`declined limit: too much {"max":19.90}`, respond(402, `{"code":"limit","message":"too much","details":{"max": 19.90}}`)},
		{`declined http_400: POST /debit answered 400 Bad Request "<html>"`, respond(400, "<html>")},
		{`declined http_400: expired {"error":{"code":"card_expired","message":"expired"}}`, respond(400, `{"error": {"code": "card_expired", "message": "expired"}}`)},
		{`declined http_422: no funds {"title":"Refused","detail":"no funds"}`, respond(422, `{"title":"Refused","detail":"no funds"}`)},
		{`declined http_422: taken {"errors":[{"detail":"taken"}]}`, respond(422, `{"errors":[{"detail":"taken"}]}`)},
		{`declined http_402: Jörg is broke "Jörg is broke"`, respond(402, "J\xf6rg is broke", "Content-Type", "text/plain; charset=latin1")},
		{`succeeded {"id":7,"payee":"Jörg"}`, respond(200, "{\"id\": 7, \"payee\": \"J\xf6rg\"}", "Content-Type", "application/json;charset=ISO-8859-1")},
		{`succeeded {"payee":"Jörg"}`, respond(200, `{"payee": "Jörg"}`, "Content-Type", "application/json;charset=ISO-8859-1")},
		{"succeeded [7]", respond(200, "\xfe\xff\x00[\x007\x00]", "Content-Type", `application/json; charset="UTF-16"`)},
		{`declined http_422: why {"code":7,"message":"why"}`, respond(422, `{"code":7,"message":"why"}`)},
		{`declined http_400: POST /debit answered 400 Bad Request "{\"code\":\"` + strings.Repeat("x", 991) + `…"`, endless(400, `{"code":"`)},
		{"retry unavailable after 2s", respond(429, "", "Retry-After", "2")},
		{"retry unavailable", respond(502, "")},
		{"retry unavailable after 1m30s", respond(503, "", "Retry-After", later, "Date", noon)},
		{"retry http_500", respond(500, "")},
		{"retry http_404", respond(404, "")},
		{"retry http_409", respond(409, "")},
		{"retry http_307", respond(307, "", "Location", "/elsewhere")},
		{"retry error", respond(200, `{"cut":`, "Content-Length", "100")},
		{"retry error", respond(402, `{"code":`, "Content-Length", "100")},
		{"retry error", respond(200, "", "X-Padding", strings.Repeat("x", 1<<17))},
		{"retry error", hangUp},
	} {
		var requests atomic.Int32
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			c.handler(w, r)
		})
		if got := describe(debit(behind(t, bridge.Config{URL: url})).Do(t.Context())); got != c.want || requests.Load() != 1 {
			t.Errorf("%d requests gave %.100s, want %.100s", requests.Load(), got, c.want)
		}
	}
}

func TestAServersErrorKeepsItsReason(t *testing.T) {
	for status, code := range map[int]string{500: "http_500", 503: "unavailable"} {
		got := debit(behind(t, bridge.Config{URL: serve(t, respond(status, `{"code": "db", "error": "the database is down"}`))})).Do(t.Context()).Error
		if got.Code != code || !strings.HasSuffix(got.Message, ": the database is down") || !strings.Contains(string(got.Details), `"db"`) {
			t.Errorf("%d gave %+v", status, got)
		}
	}
}

func TestALongKeyIsHashedToFitEverywhere(t *testing.T) {
	var keys []string
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Key string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		keys = append(keys, r.Header.Get("Idempotency-Key"), body.Key)
	})
	step := debit(behind(t, bridge.Config{URL: url, Key: bridge.Key{MaxLength: 64}}))
	step.SagaID = "ann@example.com"
	step.Do(t.Context())
	step.Undo(t.Context())
	whole := events.StepKey(step.SagaID, "debit")
	if do, undo, undone := keys[0], keys[2], keys[3]; len(whole) <= 64 || do != participant.ShortKey(whole, 64) || len(do) > 64 || len(undo) > 64 || undo == do || undone != do {
		t.Errorf("the key %s gave %q", whole, keys)
	}
	if short := participant.ShortKey("order-7:pay", 64); short != "order-7:pay" {
		t.Errorf("a key that fits became %s", short)
	}
}

func TestACompensationsResponseSaysWhetherItFoundAnything(t *testing.T) {
	for _, c := range []struct {
		want    string
		handler http.HandlerFunc
	}{
		{"succeeded undone", respond(204, "")},
		{"succeeded undone", respond(200, "ok")},
		{"succeeded undone", respond(200, `{"undone":true}`)},
		{"succeeded undone", endless(200, "<html>")},
		{"succeeded nothing_found", respond(200, `{"why": "no charge", "undone" : false}`)},
		{"succeeded nothing_found", respond(404, "")},
		{"failed output_too_large", endless(200, `{"log":"`)},
		{"retry error", respond(200, `{"undone":`, "Content-Length", "100")},
		{"pending after 1s", respond(202, "")},
	} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/refund" {
				c.handler(w, r)
			}
		})
		step := debit(behind(t, bridge.Config{URL: url, Statuses: bridge.Statuses{404: bridge.NothingFound}}))
		step.Do(t.Context())
		if got := describe(step.Undo(t.Context())); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAServiceMayHaveItsOwnStatusMap(t *testing.T) {
	statuses, err := bridge.ParseStatuses("500-599:unavailable, 501 : failed,409:succeeded,404:nothing_found,400:retry")
	if err != nil {
		t.Fatal(err)
	}
	for status, want := range map[int]string{
		500: "retry unavailable", 501: "failed http_501", 409: "succeeded null", 404: "retry http_404", 400: "retry http_400", 202: "pending after 1s",
	} {
		s := behind(t, bridge.Config{URL: serve(t, respond(status, "")), Statuses: statuses})
		if got := describe(debit(s).Do(t.Context())); got != want {
			t.Errorf("%d gave %s, want %s", status, got, want)
		}
	}
	for list, want := range map[string]string{
		"": "is not like", "409": "is not like", "599-500:retry": "is not like", "409:fine": `cannot mean "fine"`,
		"100:retry": "200 to 599", "200-99999999999:retry": "200 to 599",
	} {
		if _, err := bridge.ParseStatuses(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", list, err, want)
		}
	}
}

func TestRequestsAreCloudEventsWithKeysAndTraces(t *testing.T) {
	const trace = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	seen := make(chan string, 2)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		e, err := cehttp.NewEventFromHTTPRequest(r)
		if err != nil || e.Validate() != nil || r.Header.Get("Traceparent") != trace || r.Header.Get("X-Tenant") != "7" {
			t.Errorf("not a valid request (%v): %v", err, r.Header)
		} else {
			seen <- fmt.Sprint(r.Method, " ", r.RequestURI, " ", e.Type(), " ", r.Header.Get("Idempotency-Key"), " ", e.Extensions()["sagaid"], " ", string(e.Data()))
		}
		w.WriteHeader(http.StatusOK)
	})
	step := debit(behind(t, bridge.Config{URL: url + "/a%2Fb/", Header: http.Header{"x-tenant": {"7"}}}))
	step.SagaID, step.TraceParent = "../é \"\r\n", trace
	step.DoAndLoseAnswer(t.Context())
	step.Undo(t.Context())
	close(seen)
	key, id, input := events.StepKey(step.SagaID, "debit"), " ../%C3%A9%20%22%0D%0A ", `{"id":9007199254740993,"amount":19.90}`
	for _, want := range []string{
		"POST /a%2Fb/debit sagajet.http.do.v1 " + key + id + input,
		"POST /a%2Fb/refund sagajet.http.undo.v1 " + key + "/undo" + id + `{"key":"` + key + `","input":` + input +
			`,"cause":{"code":"cancelled","message":"a check of the participant"}}`,
	} {
		if got := <-seen; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestNoActionNameChangesTheHostOrThePath(t *testing.T) {
	s := behind(t, bridge.Config{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.RequestURI) })})
	for _, name := range []string{"..", "../admin", "a/b", "a?b", "a#b", "%2e", "@host", "a b", ""} {
		step := debit(s)
		step.UndoName = name
		if do, undo := s.Step(name, nil).Do(t.Context()), step.Undo(t.Context()); do.String() != "retry unknown_action" || undo.String() != do.String() {
			t.Errorf("%q gave %s and %s", name, do, undo)
		}
	}
}

func TestOnlyARequestThatNeverLeftHasNothingToUndo(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	refused := debit(behind(t, bridge.Config{URL: closed.URL}))
	if do, undo := refused.Do(t.Context()), refused.Undo(t.Context()); do.String() != "retry unavailable" || undo.String() != "succeeded never_ran" {
		t.Errorf("a refused connection gave %s, then %s", do, undo)
	}

	// On a reused connection, Go's client would send this again by itself, and the decline would look clean.
	var requests atomic.Int32
	s := behind(t, bridge.Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		[]http.HandlerFunc{respond(204, ""), hangUp, respond(402, "")}[requests.Add(1)-1](w, r)
	})})
	debit(s).Do(t.Context())
	lost := debit(s)
	if first, second := lost.Do(t.Context()), lost.Do(t.Context()); first.String() != "retry error" || !second.UnknownAttempt {
		t.Errorf("a lost response gave %s, then %+v", first, second.Result)
	}
}

func TestASlowResponseIsGivenUpAfterItsLinger(t *testing.T) {
	for _, partly := range []bool{false, true} {
		arrived := make(chan struct{})
		s := behind(t, bridge.Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.ReadAll(r.Body); partly {
				_, _ = io.WriteString(w, "{")
				w.(http.Flusher).Flush()
			}
			close(arrived)
			<-r.Context().Done()
		})})
		go func() {
			<-arrived
			s.Advance(2 * time.Minute)
		}()
		if got := debit(s).Do(t.Context()); got.String() != "retry timeout" {
			t.Errorf("got %s (%v)", got, got.Error)
		}
	}
}

func TestSecretsThatAServiceEchoesAreBlankedOut(t *testing.T) {
	const token, key = `t0ken/"<secret>`, "k3y"
	for _, status := range []int{200, 402, 500, 0} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if status == 0 {
				conn, _, _ := w.(http.Hijacker).Hijack()
				_, _ = io.WriteString(conn, r.Header.Get("X-Key")+"\r\n\r\n")
				_ = conn.Close()
				return
			}
			w.WriteHeader(status)
			echo := map[string]any{"message": r.Header.Get("Authorization")}
			if status != 200 {
				echo["details"] = r.Header
			}
			_ = json.NewEncoder(w).Encode(echo)
		})
		s := behind(t, bridge.Config{URL: url, Header: http.Header{"Authorization": {"Bearer " + token}, "X-Key": {key}}, Secrets: []string{key}})
		step := debit(s)
		step.SagaID = "a"
		got, _ := json.Marshal(step.Do(t.Context()).Result)
		if text := string(got); strings.Contains(text, "t0ken") || strings.Contains(text, key) || (status == 200 || status == 402) && !strings.Contains(text, "[secret]") {
			t.Errorf("status %d gave %s", status, text)
		}
	}
}

func TestTLSNeedsThePrivateAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(respond(204, ""))
	server.Config.ErrorLog, server.EnableHTTP2 = log.New(io.Discard, "", 0), true
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	if got := debit(behind(t, bridge.Config{URL: server.URL, TLS: &tls.Config{RootCAs: roots}})).Do(t.Context()); got.String() != "succeeded" {
		t.Errorf("with the authority: %s (%v)", got, got.Error)
	}
	if got := debit(behind(t, bridge.Config{URL: server.URL})).Do(t.Context()); got.String() != "retry unavailable" || !strings.Contains(got.Error.Message, "certificate") {
		t.Errorf("without it: %s (%v)", got, got.Error)
	}
}

func TestBadSettingsAreRefusedWithoutTheirSecrets(t *testing.T) {
	const good = "http://127.0.0.1:1"
	for _, c := range []struct {
		want   string
		config bridge.Config
	}{
		{"must be like", bridge.Config{URL: "localhost:8080"}},
		{"must be like", bridge.Config{URL: "ftp://bank"}},
		{"must be like", bridge.Config{URL: "http://u:hush@bank:port"}},
		{"1 to 65535", bridge.Config{URL: "http://bank:99999"}},
		{"may not hold credentials", bridge.Config{URL: "http://u:hush@bank"}},
		{"may not have a query", bridge.Config{URL: "http://bank?key=hush"}},
		{"the bridge's own", bridge.Config{URL: good, Header: http.Header{"Idempotency-Key": {"1"}}}},
		{"a header's name", bridge.Config{URL: good, Header: http.Header{"Bearer hush": {""}}}},
		{"one line", bridge.Config{URL: good, Header: http.Header{"X-Key": {"hush\nX: y"}}}},
		{"cannot mean", bridge.Config{URL: good, Statuses: bridge.Statuses{409: "fine"}}},
	} {
		c.config.Service = "bank"
		if _, err := bridge.Action(c.config); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestRequestsStayWithinTheLimitAndReuseConnections(t *testing.T) {
	const limit, steps = 3, 200
	var running, connections atomic.Int32
	full := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		defer running.Add(-1)
		if running.Add(1) > limit {
			t.Error("more requests run than the limit")
		}
		<-full
	}))
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		connections.Add(1)
		return ctx
	}
	server.Start()
	defer server.Close()

	ctx, bus := natstest.Context(t), natstest.Bus(t, natstest.Server(t).JetStream())
	wire, err := probe.Open(ctx, bus, "bank")
	if err != nil {
		t.Fatal(err)
	}
	defer wire.Close()
	for i := range steps {
		if err := wire.Send(ctx, probe.Step{Saga: fmt.Sprint(i), Name: "a", Action: "a", FirstSent: bus.Now()}.Command()); err != nil {
			t.Fatal(err)
		}
	}
	p, err := bridge.New(bus.JS, bridge.Config{Config: participant.Config{Service: "bank", Concurrency: limit}, URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer natstest.Run(t, p.Run)()
	natstest.Eventually(t, "the limit is reached", func() bool { return running.Load() >= limit })
	close(full)
	for i := range steps {
		if _, err := wire.Await(ctx, fmt.Sprint(i), 0, func(r *events.Result) bool { return r.Outcome == events.Succeeded }); err != nil {
			t.Fatal(err)
		}
	}
	if connections.Load() > steps/10 {
		t.Errorf("%d requests took %d connections", steps, connections.Load())
	}
}
