// Package bridge makes a plain HTTP service a participant, behind the same guard as a Go one.
//
// Each action and compensation is a POST to the service's URL plus the action's name, as a binary-mode CloudEvent with
// an Idempotency-Key header. The response's status gives the outcome: see [Statuses].
package bridge

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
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
	// Secrets are blanked out of whatever the service answers, as the value of an Authorization header always is.
	// In an output, only those of eight bytes or more are.
	Secrets []string
	// Statuses changes what some statuses mean.
	Statuses Statuses
	// TLS may name a private CA, and a client certificate.
	TLS *tls.Config
	// KeyTTL and Linger are those of participant.Action.
	KeyTTL, Linger time.Duration
}

// New returns the participant that stands for an HTTP service. It touches neither that nor the NATS server.
func New(js jetstream.JetStream, config Config) (*participant.Participant, error) {
	action, err := Action(config)
	if err != nil {
		return nil, err
	}
	config.Concurrency = cmp.Or(config.Concurrency, defaultConcurrency)
	return participant.New(js, config.Config, action)
}

// Action returns the handler that passes on every action that no other serves. It lets a service mix Go and HTTP
// actions, and lets handlertest try an HTTP service.
func Action(config Config) (participant.Handler, error) {
	base, err := parseURL(config.URL)
	if err = cmp.Or(events.CheckName("the service's name", config.Service), err, checkHeader(config.Header), config.Statuses.check()); err != nil {
		return nil, fmt.Errorf("bridge %.64s: %w", config.Service, err)
	}
	s := &service{
		base: base, header: canonical(config.Header), statuses: config.Statuses, source: "/sagajet/" + events.Namespace(config.Namespace).String(),
		// It has no Proxy, and is used without a Client, so nothing is sent anywhere but to the URL.
		transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: config.TLS.Clone(),
			TLSHandshakeTimeout: connectTimeout, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaderBytes,
			MaxIdleConnsPerHost: cmp.Or(config.Concurrency, defaultConcurrency), IdleConnTimeout: idleTimeout,
		},
	}
	s.secrets = newSecrets(config.Secrets, s.header)
	return participant.Action[json.RawMessage, json.RawMessage]{
		Name: participant.AnyAction, Do: s.do, Undo: s.undo, KeyTTL: config.KeyTTL, Linger: config.Linger,
	}, nil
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
		return nil, errors.New("the URL may not have a query or a fragment, since the action's name is added to its path")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return nil, errors.New("the URL's port must be 1 to 65535")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	return u, nil
}
