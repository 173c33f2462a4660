package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"
)

const (
	tokenTimeout = 15 * time.Second
	// A token is renewed when a third of its life is left, or this long before its end if that is later.
	maxRenewalLead = 5 * time.Minute
	// renewalPause follows an early renewal that failed.
	renewalPause = time.Second
)

// OAuth2 is a client's credentials. A token is renewed before it expires, and once after a 401.
type OAuth2 struct {
	TokenURL string
	// In ClientID and ClientSecret, {env:NAME} and {file:PATH} stand for secrets.
	ClientID, ClientSecret string
	Scopes                 []string
	// Params are further fields of the request for a token, such as audience.
	Params map[string]string
}

// tokens keeps one valid token for all of a service's requests.
type tokens struct {
	vault      *vault
	client     *http.Client
	id, secret func() string
	// config is used by one fetch at a time. It remembers how the endpoint wants the credentials.
	config   clientcredentials.Config
	fetching singleflight.Group
	current  atomic.Pointer[token]
}

type token struct {
	authorization string
	// Both are zero for a token that names no end.
	renewAt, expiry time.Time
}

func (b *builder) tokens(transport http.RoundTripper) *tokens {
	o, at := b.OAuth2, place{"oauth2"}
	address, known := b.address(at.to("token_url"), o.TokenURL)
	if u, err := url.Parse(address); known && (err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil) {
		b.refuse(at.to("token_url"), "", "token_url must be like https://HOST/PATH, with no credentials")
	}
	if o.ClientID == "" || o.ClientSecret == "" {
		b.refuse(at, "", "oauth2 needs client_id and client_secret")
	}
	t := &tokens{
		vault: b.vault, id: b.secretText(at.to("client_id"), o.ClientID), secret: b.wholeSecret(at.to("client_secret"), o.ClientSecret),
		config: clientcredentials.Config{TokenURL: address, Scopes: o.Scopes, EndpointParams: url.Values{}},
		// A redirect would take the secret elsewhere.
		client: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	for name, value := range o.Params {
		t.config.EndpointParams.Set(name, value)
	}
	return t
}

// authorization returns the header's value. While a token is valid, its successor is fetched in the background.
func (t *tokens) authorization(ctx context.Context) (string, error) {
	held, now := t.current.Load(), time.Now()
	if held != nil && (held.expiry.IsZero() || now.Before(held.renewAt)) {
		return held.authorization, nil
	}
	fetched := t.fetching.DoChan("", func() (any, error) { return t.renew(held) })
	if held != nil && now.Before(held.expiry) {
		return held.authorization, nil
	}
	select {
	case <-ctx.Done():
		return "", errors.New("the token endpoint has not answered yet")
	case result := <-fetched:
		if result.Err != nil {
			return "", result.Err
		}
		return result.Val.(*token).authorization, nil
	}
}

// drop forgets a token that was refused, unless another has taken its place.
func (t *tokens) drop(authorization string) {
	if held := t.current.Load(); held != nil && held.authorization == authorization {
		t.current.CompareAndSwap(held, nil)
	}
}

// renew fetches a token, unless that was done since the caller looked and found old.
func (t *tokens) renew(old *token) (*token, error) {
	if held := t.current.Load(); held != nil && (old == nil || held.expiry != old.expiry) {
		return held, nil
	}
	fresh, err := t.fetch()
	if err == nil {
		t.current.Store(fresh)
	} else if retryAt := time.Now().Add(renewalPause); old != nil && retryAt.Before(old.expiry) {
		t.current.CompareAndSwap(old, &token{old.authorization, retryAt, old.expiry})
	}
	return fresh, err
}

func (t *tokens) fetch() (*token, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, t.client), tokenTimeout)
	defer cancel()
	t.vault.reread()
	t.config.ClientID, t.config.ClientSecret = t.id(), t.secret()
	asked := time.Now()
	got, err := t.config.Token(ctx)
	if err != nil {
		return nil, t.explain(err)
	}
	t.vault.remember(t, got.AccessToken)
	fresh := &token{authorization: got.Type() + " " + got.AccessToken}
	if !got.Expiry.IsZero() {
		life := time.Until(got.Expiry)
		fresh.expiry = asked.Add(life) // the endpoint began to count before its answer came
		fresh.renewAt = fresh.expiry.Add(-min(life/3, maxRenewalLead))
	}
	return fresh, nil
}

// explain leaves out the endpoint's URL and its answer, which may hold secrets in any spelling.
func (t *tokens) explain(err error) error {
	text := "the token endpoint gave no token: " + err.Error()
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		text = fmt.Sprintf("the token endpoint answered %d %s", refused.Response.StatusCode, refused.ErrorCode)
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		text = "the token endpoint gave no response: " + failed.Err.Error()
	}
	return fmt.Errorf("%.300s", bytes.TrimSpace(t.vault.blank([]byte(text), 0)))
}
