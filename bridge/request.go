package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/participant"
)

// The CloudEvent types of the requests. The suffix is the format's version.
const (
	TypeDo   = "sagajet.http.do.v1"
	TypeUndo = "sagajet.http.undo.v1"
)

// service is the HTTP service behind a bridge.
type service struct {
	base      *url.URL
	header    http.Header
	source    string
	statuses  Statuses
	secrets   secrets
	transport *http.Transport
}

func (s *service) do(ctx context.Context, call participant.Call[json.RawMessage]) (json.RawMessage, error) {
	r, err := s.post(ctx, call.Info, s.headerFor(TypeDo, call.Info), call.Input)
	if err != nil {
		return nil, err
	}
	if err := s.verdict(r, s.statuses.meaning(r.status, false)); err != nil {
		return nil, err
	}
	return s.output(r)
}

// undoBody is what a compensation that has no `with` sends.
type undoBody struct {
	Key    string          `json:"key"`
	Input  json.RawMessage `json:"input"`
	Output json.RawMessage `json:"output,omitempty"`
	Cause  *events.Error   `json:"cause"`
}

func (s *service) undo(ctx context.Context, call participant.UndoCall[json.RawMessage, json.RawMessage]) (found bool, err error) {
	body := []byte(call.With)
	if body == nil {
		whole := undoBody{Key: call.StepKey, Input: call.Input, Cause: call.Cause}
		if call.Output != nil {
			whole.Output = *call.Output
		}
		if body, err = jsonx.Append(nil, &whole); err != nil {
			return false, err
		}
	}
	header := s.headerFor(TypeUndo, call.Info)
	header["Ce-Sagastepkey"] = attribute(call.StepKey)
	r, err := s.post(ctx, call.Info, header, body)
	if err != nil {
		return false, err
	}
	meaning := s.statuses.meaning(r.status, true)
	if err := s.verdict(r, meaning); err != nil || meaning == NothingFound {
		return false, err
	}
	return r.undone()
}

func (s *service) headerFor(eventType string, info participant.Info) http.Header {
	const own = 14
	h := make(http.Header, len(s.header)+own)
	maps.Copy(h, s.header)
	h["Content-Type"], h["Idempotency-Key"] = []string{"application/json"}, []string{info.Key}
	h["Ce-Specversion"], h["Ce-Type"] = []string{"1.0"}, []string{eventType}
	h["Ce-Source"], h["Ce-Id"] = attribute(s.source), attribute(info.Key)
	h["Ce-Sagaid"], h["Ce-Saganame"], h["Ce-Sagastep"] = attribute(info.SagaID), attribute(info.SagaName), attribute(info.Step)
	h["Ce-Sagaattempt"] = []string{strconv.Itoa(info.Attempt)}
	if info.TraceParent != "" && printable(info.TraceParent) {
		h["Traceparent"] = []string{info.TraceParent}
		if info.TraceState != "" && printable(info.TraceState) {
			h["Tracestate"] = []string{info.TraceState}
		}
	}
	return h
}

// post makes one request. The guard has made sure that the action is a plain name.
func (s *service) post(ctx context.Context, info participant.Info, header http.Header, body []byte) (*response, error) {
	target := *s.base
	if target.Path += "/" + info.Action; target.RawPath != "" {
		target.RawPath += "/" + info.Action
	}
	// With no GetBody the transport cannot send the request again by itself, as it would for the Idempotency-Key. The
	// guard would not know of that attempt.
	req := http.Request{
		Method: http.MethodPost, URL: &target, Host: header.Get("Host"), Header: header,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	answer, err := s.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		err = errors.New(string(s.secrets.blank(fmt.Appendf(nil, "POST /%s got no response: %v", info.Action, err), 0)))
		if !connected.Load() {
			return nil, participant.NotSent(err)
		}
		return nil, err
	}
	defer answer.Body.Close()
	r := &response{action: info.Action, status: answer.StatusCode, header: answer.Header}
	if answer.StatusCode >= http.StatusOK {
		r.body, r.cut = io.ReadAll(io.LimitReader(answer.Body, events.MaxPayloadBytes+1))
	}
	return r, nil
}
