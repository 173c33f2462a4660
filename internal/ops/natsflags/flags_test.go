package natsflags_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/internal/ops/natsflags"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, config embedded.Config) string {
	t.Helper()
	config.Dir, config.NoSync = t.TempDir(), true
	s, err := embedded.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s.URL()
}

func TestAFlagBeatsTheContext(t *testing.T) {
	url := start(t, embedded.Config{User: "ops", Password: "right"})
	home := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", home)
	write(t, filepath.Join(home, "nats/context.txt"), "good\r\n")
	write(t, filepath.Join(home, "nats/context/good.json"), fmt.Sprintf("\uFEFF"+`{"url":%q,"user":"ops","password":"right","jetstream_domain":"hub"}`, url))
	write(t, filepath.Join(home, "nats/context/stale.json"), fmt.Sprintf(`{"url":%q,"creds":"/gone.creds"}`, url))
	write(t, filepath.Join(home, "LOUD.JSON"), fmt.Sprintf(`{"url":%q,"user":"ops","password":"right"}`, url))

	for name, c := range map[string]struct {
		flags           natsflags.Flags
		domain, refusal string
	}{
		"the selected context":  {domain: "hub"},
		"a context by its path": {flags: natsflags.Flags{Context: filepath.Join(home, "nats/context/good.json"), JSDomain: "leaf"}, domain: "leaf"},
		"a path in upper case":  {flags: natsflags.Flags{Context: filepath.Join(home, "LOUD.JSON")}},
		"other credentials":     {flags: natsflags.Flags{Context: "stale", User: "ops", Password: "right"}},
		"a wrong password":      {flags: natsflags.Flags{Password: "wrong"}, refusal: "refused the credentials"},
		"no context":            {flags: natsflags.Flags{NoContext: true, Server: url}, refusal: "refused the credentials"},
		"an unknown context":    {flags: natsflags.Flags{Context: "nope"}, refusal: `no NATS context "nope"`},
		"half a certificate":    {flags: natsflags.Flags{TLSCert: "a.pem"}, refusal: "go together"},
		"a bad namespace":       {flags: natsflags.Flags{Namespace: "a.b"}, refusal: "namespace"},
	} {
		js, err := c.flags.Connect("test")
		if err != nil {
			if c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		if c.refusal != "" || js.Options().Domain != c.domain {
			t.Errorf("%s: connected, in domain %q", name, js.Options().Domain)
		}
		js.Conn().Close()
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func TestErrorsHoldNoSecret(t *testing.T) {
	address := freeAddress(t)
	for _, url := range []string{"nats://ops:s3cret@" + address, "s3cret@" + address, "nats://ops:s3cret%zz@" + address} {
		_, err := natsflags.Flags{Server: url, NoContext: true}.Connect("test")
		if err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), address) {
			t.Errorf("%s: %v", url, err)
		}
	}
}

type onWrite func([]byte)

func (f onWrite) Write(p []byte) (int, error) { f(p); return len(p), nil }

func TestAwaitWaitsForAServerThatIsAwayButNotForWrongCredentials(t *testing.T) {
	address, started := freeAddress(t), false
	log := slog.New(slog.NewTextHandler(onWrite(func(line []byte) {
		if bytes.Contains(line, []byte("waiting for NATS")) && !started {
			started = true
			start(t, embedded.Config{Listen: address, Token: "right"})
		}
	}), nil))
	js, err := natsflags.Flags{Server: address, User: "right", NoContext: true}.Await(natstest.Context(t), "test", log)
	if err != nil {
		t.Fatal(err)
	}
	js.Conn().Close()
	ctx := natstest.Context(t)
	if _, err = (natsflags.Flags{Server: address, Token: "wrong", NoContext: true}).Await(ctx, "test", log); err == nil || ctx.Err() != nil {
		t.Fatalf("with a wrong token: %v", err)
	}
}

func TestTLSNeedsTheAuthority(t *testing.T) {
	certificates := httptest.NewTLSServer(nil)
	certificates.Close()
	config := certificates.TLS.Clone()
	config.NextProtos = nil
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, TLSConfig: config, TLSTimeout: 60})
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	defer s.Shutdown()
	if !s.ReadyForConnections(natstest.Patience) {
		t.Fatal("the server did not start")
	}
	flags := natsflags.Flags{Server: s.ClientURL(), NoContext: true, Timeout: natstest.Patience}
	if _, err := flags.Connect("test"); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Fatalf("with an unknown authority: %v", err)
	}
	flags.TLSCA = filepath.Join(t.TempDir(), "ca.pem")
	write(t, flags.TLSCA, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificates.Certificate().Raw})))
	js, err := flags.Connect("test")
	if err != nil {
		t.Fatal(err)
	}
	js.Conn().Close()
}
