package bridge

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/saga"
)

// minKeyLength leaves a hashed key 96 bits.
const minKeyLength = 16

// place leads to a setting by the keys of a service file.
type place []string

func (p place) to(keys ...string) place { return append(slices.Clip(p), keys...) }
func (p place) key() string             { return p[len(p)-1] }

// fault is a mistake in a Config. A file's reader finds its line by the place.
type fault struct {
	at            place
	message, hint string
}

// builder checks a Config, and makes what runs it. It goes on after a fault, so that all are reported.
type builder struct {
	Config
	// opens says that secrets and certificates are read. A file can be checked on a machine that lacks them.
	opens  bool
	vault  *vault
	faults []fault
}

func newBuilder(config Config, opens bool) *builder {
	log := cmp.Or(config.Logger, slog.Default()).With("service", config.Service)
	b := &builder{Config: config, opens: opens, vault: &vault{log: log, known: map[any][]string{}}}
	for _, secret := range config.Secrets {
		b.vault.keep(secret)
	}
	b.check(place{"service"}, events.CheckName("the service's name", config.Service))
	return b
}

func (b *builder) refuse(at place, hint, format string, args ...any) {
	b.faults = append(b.faults, fault{at, fmt.Sprintf(format, args...), hint})
}

func (b *builder) check(at place, err error) {
	if err != nil {
		b.refuse(at, "", "%v", err)
	}
}

// text gives the fault's message, and says which action it is in.
func (f fault) text() string {
	if len(f.at) > 2 && f.at[0] == "actions" {
		return fmt.Sprintf("action %.64s: %s", f.at[1], f.message)
	}
	return f.message
}

func (b *builder) err() (err error) {
	for _, f := range b.faults {
		err = errors.Join(err, fmt.Errorf("bridge %.64s: %s", b.Service, saga.Problem{Message: f.text(), Hint: f.hint}))
	}
	return err
}

func (b *builder) described() bool { return len(b.Endpoints) > 0 }

func (b *builder) keyHeader() string {
	return http.CanonicalHeaderKey(cmp.Or(b.Key.Header, "Idempotency-Key"))
}

func (b *builder) handlers() (handlers []participant.Handler) {
	s := b.service()
	type action = participant.Action[json.RawMessage, json.RawMessage]
	if !b.described() {
		return append(handlers, action{Name: participant.AnyAction, Do: s.do, Undo: s.undo, KeyTTL: b.KeyTTL, Linger: b.Linger})
	}
	// One action leaves a quarter of the service's requests to the others, so that it cannot hold them all up.
	share := 0
	if len(b.Endpoints) > 1 {
		share = max(cmp.Or(b.Concurrency, defaultConcurrency)*3/4, 1)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Endpoints)) {
		given, e := b.Endpoints[name], b.endpoint(s, name)
		handlers = append(handlers, action{
			Name: name, UndoName: name, Do: e.do, Undo: e.undo,
			KeyTTL: cmp.Or(given.KeyTTL, b.KeyTTL), Linger: b.Linger, Concurrency: cmp.Or(given.Concurrency, share),
		})
	}
	return handlers
}

func (b *builder) service() *service {
	s := &service{
		base: &url.URL{}, keyHeader: b.keyHeader(), maxKeyLength: b.Key.MaxLength, statuses: b.Statuses, vault: b.vault,
		source: "/sagajet/" + events.Namespace(b.Namespace).String(),
	}
	if text, known := b.address(place{"url"}, b.URL); known {
		base, err := parseURL(text)
		b.check(place{"url"}, err)
		s.base = cmp.Or(base, s.base)
	}
	b.check(place{"status"}, b.Statuses.check())
	if !isHeaderName(s.keyHeader) {
		b.refuse(place{"key", "header"}, "", "the key's header must be a name, such as Idempotency-Key")
	}
	if length := b.Key.MaxLength; length != 0 && length < minKeyLength {
		b.refuse(place{"key", "max_length"}, "", "a key's length must be at least %d, or two steps may get the same", minKeyLength)
	}
	s.header, s.secretHeaders = b.headers()
	// It has no Proxy, and is used without a Client, so nothing is sent anywhere but to the URL.
	s.transport = &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: b.tls(s.base),
		TLSHandshakeTimeout: connectTimeout, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConnsPerHost: cmp.Or(b.Concurrency, defaultConcurrency), IdleConnTimeout: idleTimeout,
	}
	if b.OAuth2 != nil {
		s.tokens = b.tokens(s.transport)
	}
	return s
}

// address gives a described service's URL with its {env:NAME} put in. It is not known if that cannot be read.
func (b *builder) address(at place, text string) (_ string, known bool) {
	if !b.described() || !secretReference.MatchString(text) {
		return text, true
	}
	before := len(b.faults)
	text = secretReference.ReplaceAllStringFunc(text, func(reference string) string { return b.resolve(at, reference) })
	return text, b.opens && len(b.faults) == before
}

func (b *builder) tls(base *url.URL) *tls.Config {
	if len(b.CAFiles)+len(b.CertFiles) == 0 {
		return b.TLS.Clone()
	}
	config := cmp.Or(b.TLS.Clone(), new(tls.Config))
	if base.Scheme == "http" {
		b.refuse(place{"url"}, "", "there is a CA or a certificate, but the service's URL is not https")
	}
	if !b.opens {
		return config
	}
	if len(b.CAFiles) > 0 {
		config.RootCAs = x509.NewCertPool()
	}
	for _, path := range b.CAFiles {
		if pem, ok := b.readPEM(place{"ca"}, path); ok && !config.RootCAs.AppendCertsFromPEM(pem) {
			b.refuse(place{"ca"}, "", "%s holds no certificate in PEM form", path)
		}
	}
	if both, ok := b.readPEM(place{"cert"}, b.CertFiles...); ok && len(b.CertFiles) > 0 {
		certificate, err := tls.X509KeyPair(both, both)
		config.Certificates = []tls.Certificate{certificate}
		b.check(place{"cert"}, err)
	}
	return config
}

// readPEM joins files. It forgives indentation and stray blank lines, which the decoder does not.
func (b *builder) readPEM(at place, paths ...string) (pem []byte, ok bool) {
	for _, path := range paths {
		data, err := readTextFile(path, 4<<20)
		if err != nil {
			b.check(at, err)
			return nil, false
		}
		for line := range bytes.Lines(data) {
			if line = bytes.TrimSpace(line); len(line) > 0 {
				pem = append(append(pem, line...), '\n')
			}
		}
	}
	return pem, true
}
