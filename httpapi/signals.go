package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/ops/filters"
)

func (a *api) signal(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	data, err := readText(w, r, maxRequestBytes)
	early, earlyErr := filters.Switch(query, "early")
	strict, strictErr := filters.Switch(query, "strict")
	if err = cmp.Or(err, earlyErr, strictErr); err != nil {
		return err
	}
	if query.Has("signal_id") && query.Get("signal_id") == "" {
		return badRequest("signal_id is empty: give it a value, or leave it out")
	}
	result, err := a.client.Signal(r.Context(), client.SignalRequest{
		ID: r.PathValue("id"), Signal: r.PathValue("name"), Data: json.RawMessage(data), Early: early, Strict: strict, SignalID: query.Get("signal_id"),
	})
	if err != nil {
		return err
	}
	return writeResult(w, result, "")
}

func (a *api) complete(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Step   string          `json:"step"`
		Output json.RawMessage `json:"output"`
		Error  *events.Error   `json:"error"`
	}
	early, err := filters.Switch(r.URL.Query(), "early")
	if err = cmp.Or(err, readObject(w, r, &body)); err != nil {
		return err
	}
	result, err := a.client.Complete(r.Context(), client.CompleteRequest{
		ID: r.PathValue("id"), Step: body.Step, Output: body.Output, Error: body.Error, Early: early,
	})
	if err != nil {
		return err
	}
	return writeResult(w, result, "")
}
