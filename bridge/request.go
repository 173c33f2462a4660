package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/sagajet/sagajet/participant"
)

// service is the HTTP service behind a bridge.
type service struct {
	base          *url.URL
	header        http.Header
	secretHeaders []secretHeader
	keyHeader     string
	maxKeyLength  int
	source        string
	statuses      Statuses
	vault         *vault
	// tokens is nil without OAuth2.
	tokens    *tokens
	transport *http.Transport
}

func (s *service) fit(key string) string { return participant.ShortKey(key, s.maxKeyLength) }

type request struct {
	// name stands for the request in messages, and holds none of its values.
	name, method string
	url          *url.URL
	header       http.Header
	body         []byte
	// limit is the most bytes that the response's body may have.
	limit int
}

// send makes a request. After a 401 it makes it once more, if it has other credentials to try.
func (s *service) send(ctx context.Context, build func() (*request, error)) (*response, error) {
	changes := s.vault.changes.Load()
	r, err := s.sendOnce(ctx, build)
	if err != nil || r.status != http.StatusUnauthorized {
		return r, err
	}
	s.vault.reread()
	if s.tokens != nil {
		s.tokens.drop(r.to.header.Get("Authorization"))
	} else if s.vault.changes.Load() == changes {
		return r, nil
	}
	return s.sendOnce(ctx, build)
}

func (s *service) sendOnce(ctx context.Context, build func() (*request, error)) (*response, error) {
	req, err := build()
	if err != nil {
		return nil, err
	}
	if s.tokens != nil {
		authorization, err := s.tokens.authorization(ctx)
		if err != nil {
			return nil, participant.NotSent(err)
		}
		req.header.Set("Authorization", authorization)
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	answer, err := s.transport.RoundTrip(req.forTransport().WithContext(ctx))
	if err != nil {
		err = errors.New(string(s.vault.blank(fmt.Appendf(nil, "%s got no response: %v", req.name, err), 0)))
		if !connected.Load() {
			return nil, participant.NotSent(err)
		}
		return nil, err
	}
	defer answer.Body.Close()
	r := &response{to: req, status: answer.StatusCode, header: answer.Header}
	if answer.StatusCode >= http.StatusOK {
		r.body, r.cut = io.ReadAll(io.LimitReader(answer.Body, int64(req.limit)+1))
		r.huge = len(r.body) > req.limit
		r.body = toUTF8(r.body, answer.Header.Get("Content-Type"))
	}
	return r, nil
}

// forTransport returns a request that Go's transport will not send again by itself, as it would for an idempotency
// key: the guard would not know of that attempt. So a body has no GetBody, and with no body the key's name is in
// lower case, where the transport does not look for it. Only a GET or a HEAD is still repeated.
func (req *request) forTransport() *http.Request {
	out := &http.Request{Method: req.method, URL: req.url, Host: req.header.Get("Host"), Header: req.header}
	if len(req.body) > 0 {
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(req.body)), int64(len(req.body))
		return out
	}
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if key := req.header[name]; key != nil {
			delete(req.header, name)
			req.header[strings.ToLower(name)] = key
		}
	}
	return out
}
