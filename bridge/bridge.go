// Package bridge makes an HTTP service a participant, behind the same guard as a Go one.
//
// A service that is written for it needs only a URL. Each action and compensation is then a POST to that URL plus the
// action's name, as a binary-mode CloudEvent with an Idempotency-Key header.
//
// An API that cannot be changed is described, with an [Endpoint] for each action, in Go or in a service file that
// [ParseFile] reads. [Webhooks] takes the events that it sends back.
//
// Either way, the response's status gives the outcome: see [Statuses].
package bridge

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/participant"
)

const (
	defaultConcurrency = 128
	connectTimeout     = 10 * time.Second
	// idleTimeout is below the five seconds after which common servers hang up, since a request that meets a closing
	// connection has an unknown outcome.
	idleTimeout    = 4 * time.Second
	maxHeaderBytes = 64 << 10
)

// Config configures a bridge. Service and URL are needed.
type Config struct {
	// Config is the participant's. Its Concurrency, which bounds the requests under way, is 128 by default.
	participant.Config
	// URL is the service's base: http or https, with no credentials, query or fragment.
	URL string
	// Header is added to each request.
	Header http.Header
	// SecretHeader is added too. In its values, {env:NAME} and {file:PATH} stand for secrets, and a file is read again
	// when it changes. With Endpoints, a value may also hold expressions.
	SecretHeader http.Header
	// OAuth2, if set, gets each request a token.
	OAuth2 *OAuth2
	// Secrets are blanked out of whatever the service answers, as the value of an Authorization header always is.
	// In an output, only those of eight bytes or more are.
	Secrets []string
	// Statuses changes what some statuses mean.
	Statuses Statuses
	// TLS may name a private CA, and a client certificate.
	TLS *tls.Config
	// KeyTTL and Linger are those of participant.Action.
	KeyTTL, Linger time.Duration
	// CAFiles name PEM files of authorities to trust, in place of the system's. CertFiles hold a client certificate
	// and its key.
	CAFiles, CertFiles []string
	// Key says how the idempotency key is sent.
	Key Key

	// Endpoints describe the requests of an API, by the actions' names. If there are any, no other action is served.
	Endpoints map[string]Endpoint
	// Error is for each Endpoint that has none of its own.
	Error *Refusal
	// Webhook is what [Webhooks] serves for the service.
	Webhook *Webhook
}

// Key says how a service takes an idempotency key.
type Key struct {
	// Header is Idempotency-Key by default.
	Header string
	// MaxLength, if set, is 16 or more. A longer key is hashed to fit, by participant.ShortKey.
	MaxLength int
}

// New returns the participant that stands for an HTTP service. It touches neither that nor the NATS server.
func New(js jetstream.JetStream, config Config) (*participant.Participant, error) {
	handlers, err := Handlers(config)
	if err != nil {
		return nil, err
	}
	config.Concurrency = cmp.Or(config.Concurrency, defaultConcurrency)
	return participant.New(js, config.Config, handlers...)
}

// Action returns the handler that passes on every action that no other serves. It lets a service mix Go and HTTP
// actions, and lets handlertest try an HTTP service. For one with Endpoints, use [Handlers].
func Action(config Config) (participant.Handler, error) {
	if len(config.Endpoints) > 0 {
		return nil, fmt.Errorf("bridge %.64s has a handler for each of its Endpoints: use Handlers", config.Service)
	}
	handlers, err := Handlers(config)
	if err != nil {
		return nil, err
	}
	return handlers[0], nil
}

// Handlers returns a handler for each of the service's Endpoints or, if it has none, that of [Action].
func Handlers(config Config) ([]participant.Handler, error) {
	b := newBuilder(config, true)
	handlers := b.handlers()
	if err := b.err(); err != nil {
		return nil, err
	}
	return handlers, nil
}

// parseURL never quotes the URL, which may hold a secret.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return nil, errors.New("the URL must be like http://HOST:PORT or https://HOST/PATH")
	case u.User != nil:
		return nil, errors.New("the URL may not hold credentials: send them in an Authorization header")
	case strings.ContainsAny(text, "?#"):
		return nil, errors.New("the URL may not have a query or a fragment, since each action adds to its path")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return nil, errors.New("the URL's port must be 1 to 65535")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	return u, nil
}
