package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

func TestServiceFilesAreValidatedServedAndChecked(t *testing.T) {
	t.Parallel()
	var rooms, requests atomic.Int32
	hotel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		rooms.Add(map[string]int32{"POST /reservations": 1, "DELETE /reservations/7": -1}[r.Method+" "+r.URL.Path])
		fmt.Fprint(w, `{"id": 7}`)
	}))
	defer hotel.Close()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"hotel.yaml": "service: hotel\nurl: " + hotel.URL + `
actions:
  reserve: {path: /reservations}
  release: {method: DELETE, path: "/reservations/${output.id}"}
webhook: {subject: hotel.events, verify: {header: X-Signature}, secret: "{env:HOOK}"}`,
		"stay.yaml":  "name: stay\non: [{subject: hotel.>, id: \"${event.data.id}\", start: true}]\nsteps:\n  - {name: room, do: hotel.reserve, compensate: hotel.release}",
		"wrong.saga": "name: wrong\nsteps: [{name: a, do: hotel.reserv}]", "wrong.service": "service: a\nurl: http://127.0.0.1:1\nactions: {a: {pth: /}}",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	secret := []string{"HOOK=key"}
	holdOutput(t, command(dir, nil, "validate", "."), 0, "the service hotel is valid")
	holdOutput(t, command(dir, nil, "validate", "--strict", "stay.yaml", "--service", "hotel.yaml"), 1, "stay.yaml:4:49: warning: step room: hotel.release needs")
	holdOutput(t, command(dir, nil, "validate", "wrong.saga", "hotel.yaml"), 1, `wrong.saga:2:23: step a: the service hotel has no action "reserv"`)
	holdOutput(t, command(dir, nil, "schema", "--service"), 0, `"token_url"`)
	holdOutput(t, command(dir, nil, "bridge", "--service", "wrong.service"), 1, `wrong.service:3:15: "pth" is not a key of an action`)
	holdOutput(t, command(dir, nil, "serve", "--service", "."), 1, "hotel.yaml:6:73: the secret is missing")
	holdOutput(t, command(dir, secret, "serve", "--service", ".", "--sagas", "wrong.saga"), 1, "has no action")
	holdOutput(t, command(dir, secret, "serve", "--sagas", "hotel.yaml"), 1, "take it with --service")

	p := background(t, command(dir, secret, "serve", "--sagas", ".", "--service", ".", "--listen", "127.0.0.1:0", "--max-bytes", "64MiB",
		"--http", "127.0.0.1:0", "--http-token", "ops=0123456789abcdef"))
	p.logs("(?s)unknown: resolve.*msg=ready")
	server := p.logs(`nats=(\S+)`)
	holdOutput(t, command(dir, nil, "check", "hotel.reserve", "--input", "{}", "--yes", "-s", server), 0, "passed  a compensation undoes it")
	if rooms.Load() != 0 || requests.Load() != 2 {
		t.Errorf("the check made %d requests, and left %d rooms", requests.Load(), rooms.Load())
	}

	const body = `{"id": "by-hook"}`
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte(body))
	for signature, want := range map[string]int{"00": 401, hex.EncodeToString(mac.Sum(nil)): 200} {
		request, _ := http.NewRequest(http.MethodPost, p.logs(`http=(\S+)`)+"/v1/webhooks/hotel", strings.NewReader(body))
		request.Host, request.Header["X-Signature"] = "hooks.example", []string{signature} // as through a proxy, and with no token
		if response, err := http.DefaultClient.Do(request); err != nil || response.Body.Close() != nil || response.StatusCode != want {
			t.Errorf("got %v, %v; want %d", response, err, want)
		}
	}
	natstest.Eventually(t, "the webhook has started a saga", func() bool { return rooms.Load() == 1 })
	p.terminate()
}
