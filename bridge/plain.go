package bridge

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/jsonx"
	"github.com/sagajet/sagajet/participant"
)

// The CloudEvent types of the requests. The suffix is the format's version.
const (
	TypeDo   = "sagajet.http.do.v1"
	TypeUndo = "sagajet.http.undo.v1"
)

// undoBody is what a compensation that has no `with` sends.
type undoBody struct {
	Key    string          `json:"key"`
	Input  json.RawMessage `json:"input"`
	Output json.RawMessage `json:"output,omitempty"`
	Cause  *events.Error   `json:"cause"`
}

func (s *service) do(ctx context.Context, call participant.Call[json.RawMessage]) (json.RawMessage, error) {
	r, err := s.send(ctx, func() (*request, error) { return s.post(TypeDo, call.Info, call.Input), nil })
	if err != nil {
		return nil, err
	}
	if err := s.verdict(r, s.statuses.meaning(r.status, false)); err != nil {
		return nil, err
	}
	return s.output(r)
}

func (s *service) undo(ctx context.Context, call participant.UndoCall[json.RawMessage, json.RawMessage]) (found bool, err error) {
	body, stepKey := []byte(call.With), s.fit(call.StepKey)
	if body == nil {
		whole := undoBody{Key: stepKey, Input: call.Input, Cause: call.Cause}
		if call.Output != nil {
			whole.Output = *call.Output
		}
		if body, err = jsonx.Append(nil, &whole); err != nil {
			return false, err
		}
	}
	r, err := s.send(ctx, func() (*request, error) {
		req := s.post(TypeUndo, call.Info, body)
		req.header["Ce-Sagastepkey"] = attribute(stepKey)
		return req, nil
	})
	if err != nil {
		return false, err
	}
	meaning := s.statuses.meaning(r.status, true)
	if err := s.verdict(r, meaning); err != nil || meaning == NothingFound {
		return false, err
	}
	return r.undone()
}

// post makes the request of a service that has no Endpoints. The guard has made sure that the action is a plain name.
func (s *service) post(eventType string, info participant.Info, body []byte) *request {
	target := *s.base
	if target.Path += "/" + info.Action; target.RawPath != "" {
		target.RawPath += "/" + info.Action
	}
	h, key := s.newHeader(info), s.fit(info.Key)
	h["Content-Type"], h[s.keyHeader] = []string{"application/json"}, []string{key}
	h["Ce-Specversion"], h["Ce-Type"] = []string{"1.0"}, []string{eventType}
	h["Ce-Source"], h["Ce-Id"] = attribute(s.source), attribute(key)
	h["Ce-Sagaid"], h["Ce-Saganame"], h["Ce-Sagastep"] = attribute(info.SagaID), attribute(info.SagaName), attribute(info.Step)
	h["Ce-Sagaattempt"] = []string{strconv.Itoa(info.Attempt)}
	return &request{name: "POST /" + info.Action, method: http.MethodPost, url: &target, header: h, body: body, limit: events.MaxPayloadBytes}
}
