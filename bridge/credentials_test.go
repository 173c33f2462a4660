package bridge_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/saga"
)

// issuer is an API with a token endpoint. It takes only the client secret that its file holds, and echoes tokens.
type issuer struct {
	file string
	// life is a token's, in seconds.
	life int

	mu                         sync.Mutex
	secret                     string
	expiries                   map[string]time.Time
	rotations, issued, refused int
}

func newIssuer(t *testing.T, life int) *issuer {
	i := &issuer{file: filepath.Join(t.TempDir(), "secret"), life: life, expiries: map[string]time.Time{}}
	i.rotate()
	return i
}

// rotate replaces the secret, with no time in which both are valid, and revokes all tokens.
func (i *issuer) rotate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.rotations++
	i.secret = fmt.Sprintf("hush-secret-%04d", i.rotations)
	clear(i.expiries)
	must(0, os.WriteFile(i.file, []byte(i.secret+"\n"), 0o600))
}

func (i *issuer) counts() (issued, refused int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.issued, i.refused
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	_, password, _ := r.BasicAuth()
	switch {
	case r.URL.Path == "/token" && password == i.secret && r.FormValue("scope") == "read write":
		i.issued++
		token := fmt.Sprintf("hush-token-%04d", i.issued)
		i.expiries[token] = time.Now().Add(time.Duration(i.life) * time.Second)
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "bearer", "expires_in": %d}`, token, i.life)
	case r.URL.Path != "/token" && (bearer == i.secret || time.Now().Before(i.expiries[bearer])):
		fmt.Fprintf(w, `{"echo": %q}`, bearer)
	default:
		i.refused++
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, bearer+password)
	}
}

func (i *issuer) oauth2(url string) string {
	return fmt.Sprintf("oauth2: {token_url: %s/token, client_id: me, client_secret: \"{file:%s}\", scopes: [read, write]}\nactions: {debit: {}, refund: {}}", url, i.file)
}

func TestOneAttemptSurvivesARotatedSecretOrARevokedToken(t *testing.T) {
	i := newIssuer(t, 3600)
	url := serve(t, i.ServeHTTP)
	for name, config := range map[string]bridge.Config{
		"plain":  {URL: url, SecretHeader: http.Header{"Authorization": {"Bearer {file:" + i.file + "}"}}},
		"action": described(t, url, `actions: {debit: {headers: {Authorization: "Bearer {file:`+i.file+`}"}}}`),
		"oauth2": described(t, url, i.oauth2(url)),
	} {
		s := behind(t, config)
		for range 3 {
			if got := debit(s).Do(t.Context()); describe(got) != `succeeded {"echo":"[secret]"}` {
				t.Errorf("%s gave %s (%v)", name, describe(got), got.Error)
			}
			i.rotate()
		}
	}
}

func TestASecretStaysWhileItsFileIsGone(t *testing.T) {
	i := newIssuer(t, 3600)
	s := behind(t, bridge.Config{SecretHeader: http.Header{"Authorization": {"Bearer {file:" + i.file + "}"}}, URL: serve(t, inTurn(t, respond(401, ""), i.ServeHTTP))})
	must(0, os.Remove(i.file))
	if first, second := debit(s).Do(t.Context()), debit(s).Do(t.Context()); first.String() != "retry http_401" || second.String() != "succeeded" {
		t.Errorf("got %s, then %s", first, second)
	}
}

func TestATokenIsSharedAndRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	i := newIssuer(t, 6)
	url := serve(t, i.ServeHTTP)
	s := behind(t, described(t, url, i.oauth2(url)))
	var first sync.WaitGroup
	for range 20 {
		first.Go(func() { debit(s).Do(t.Context()) })
	}
	first.Wait()
	if issued, _ := i.counts(); issued > 2 {
		t.Errorf("20 requests took %d tokens", issued)
	}
	natstest.Eventually(t, "the token is renewed", func() bool {
		debit(s).Do(t.Context())
		issued, _ := i.counts()
		return issued > 1
	})
	if _, refused := i.counts(); refused > 0 {
		t.Errorf("%d requests were refused", refused)
	}
}

func TestWithNoTokenThereIsNothingToUndoAndNoSecretInTheError(t *testing.T) {
	i, wrong, closed := newIssuer(t, 3600), newIssuer(t, 3600), httptest.NewServer(nil)
	closed.Close()
	wrong.rotate()
	api := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request went with no token") })
	for want, tokens := range map[string]string{
		"gave no response": closed.URL, "answered 503": serve(t, respond(503, "")), "answered 401 invalid_client": serve(t, wrong.ServeHTTP),
		"answered 307": serve(t, respond(307, "", "Location", api)), "missing access_token": serve(t, respond(200, "{}")),
	} {
		step := debit(behind(t, described(t, api, i.oauth2(tokens))))
		do, undo := step.Do(t.Context()), step.Undo(t.Context())
		if text := string(must(json.Marshal(do.Result))); do.String() != "retry unavailable" || undo.String() != "succeeded never_ran" ||
			!strings.Contains(text, want) || strings.Contains(text, "hush") {
			t.Errorf("want %q, got %s and then %s", want, text, undo)
		}
	}
}

func TestATokenThatIsAlwaysRefusedIsRenewedOnlyOnce(t *testing.T) {
	i := newIssuer(t, 3600)
	step := debit(behind(t, described(t, serve(t, inTurn(t, respond(401, ""), respond(401, ""))), i.oauth2(serve(t, i.ServeHTTP)))))
	do, undo := step.Do(t.Context()), step.Undo(t.Context())
	if issued, _ := i.counts(); issued != 2 || do.String() != "retry http_401" || undo.String() != "succeeded never_ran" {
		t.Errorf("%d tokens gave %s, then %s", issued, do, undo)
	}
}

func TestTokensThatExpireAndSecretsThatAreRotatedFailNoSagaUnderLoad(t *testing.T) {
	t.Parallel()
	const inFlight, sagasPerSecret, leastRotations, leastTokens = 16, 100, 5, 3
	tokens, secrets := newIssuer(t, 1), newIssuer(t, 0)
	tokensURL := serve(t, tokens.ServeHTTP)
	withToken := described(t, tokensURL, tokens.oauth2(tokensURL))
	withSecret := described(t, serve(t, secrets.ServeHTTP), "headers: {Authorization: \"Bearer {file:"+secrets.file+"}\"}\nactions: {ship: {}}")
	withSecret.Service = "post"

	ctx, js := natstest.Context(t), natstest.Server(t).JetStream()
	definitions := must(saga.Parse("s.yaml", []byte("{name: s, steps: [{name: a, do: bank.debit}, {name: b, do: post.ship}]}")))
	co := must(coordinator.New(js, coordinator.Config{Definitions: definitions, Logger: slog.New(slog.DiscardHandler)}))
	natstest.Run(t, co.Run)
	<-co.Ready()
	natstest.Run(t, must(bridge.New(js, withToken)).Run)
	natstest.Run(t, must(bridge.New(js, withSecret)).Run)
	c := must(client.New(js, client.Config{}))
	defer c.Close()

	var ran atomic.Int32
	var all sync.WaitGroup
	for range inFlight {
		all.Go(func() {
			for issued := 0; (issued < leastTokens || ran.Load() < leastRotations*sagasPerSecret) && !t.Failed(); issued, _ = tokens.counts() {
				if s, err := c.Run(ctx, client.StartRequest{Name: "s"}); err != nil || s.Err() != nil {
					t.Errorf("%+v (%v)", s, err)
				}
				if ran.Add(1)%sagasPerSecret == 0 {
					secrets.rotate()
				}
			}
		})
	}
	all.Wait()
	issued, _ := tokens.counts()
	t.Logf("%d sagas ran over %d tokens and %d secrets", ran.Load(), issued, secrets.rotations)
}
