package embedded_test

import (
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/bus/embedded"
)

func Example() {
	server, err := embedded.Start(embedded.Config{}) // on a free port of loopback, with a temporary directory
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	fmt.Println(server.JetStream().Conn().IsConnected(), strings.HasPrefix(server.URL(), "nats://127.0.0.1:"))
	// Output: true true
}

func TestDataDirectoryIsLockedUntilClose(t *testing.T) {
	config := embedded.Config{Dir: t.TempDir()}
	for range 2 {
		server, err := embedded.Start(config)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := embedded.Start(config); !errors.Is(err, embedded.ErrLocked) {
			t.Errorf("a second server gave %v", err)
		}
		server.Close()
	}
}

func TestListeningOffLoopbackNeedsCredentials(t *testing.T) {
	for _, listen := range []string{"0.0.0.0:0", ":0", "[::]:0"} {
		if _, err := embedded.Start(embedded.Config{Listen: listen}); err == nil || !strings.Contains(err.Error(), "without credentials") {
			t.Errorf("%s gave %v", listen, err)
		}
	}
}

func TestCredentialsAreDemandedAndATakenPortIsReported(t *testing.T) {
	server, err := embedded.Start(embedded.Config{Token: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if _, err := nats.Connect(server.URL()); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a client with no token got %v", err)
	}
	if _, err := embedded.Start(embedded.Config{Listen: strings.TrimPrefix(server.URL(), "nats://")}); err == nil || !strings.Contains(err.Error(), "port") {
		t.Errorf("a second server on the port gave %v", err)
	}
}
