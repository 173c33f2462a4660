package replay

import (
	"encoding/json"
	"slices"

	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// payloadFields are the fields of messages and views that hold users' data.
var payloadFields = []string{"input", "output", "data", "state", "with", "details"}

// WithoutPayloads returns a history that holds no input, output, signal data or error details, to export for someone
// who may not see them. Ids, error messages and the definition stay. Since decisions may rest on payloads, it carries
// its timeline, and cannot be verified or run again.
func (h *History) WithoutPayloads() (*History, error) {
	timeline, err := h.Replay()
	if err != nil {
		return nil, err
	}
	bare := *h
	bare.state, bare.stored, bare.recorded = nil, nil, &Timeline{Entries: timeline.Entries, Total: timeline.Total}
	view, err := jsonx.Marshal(timeline.Saga)
	if err == nil {
		err = json.Unmarshal(withoutPayloads(view), &bare.recorded.Saga)
	}
	if err != nil {
		return nil, err
	}
	bare.inputs, bare.sent = slices.Clone(h.inputs), slices.Clone(h.sent)
	for _, messages := range [][]message{bare.inputs, bare.sent} {
		for i := range messages {
			var event attributes
			if err := json.Unmarshal(messages[i].body, &event); err != nil {
				return nil, err
			}
			event["data"] = withoutPayloads(event["data"])
			if messages[i].body, err = jsonx.Marshal(event); err != nil {
				return nil, err
			}
		}
	}
	return &bare, nil
}

func withoutPayloads(value json.RawMessage) json.RawMessage {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case json.Unmarshal(value, &object) == nil && object != nil:
		for name, part := range object {
			if object[name] = withoutPayloads(part); slices.Contains(payloadFields, name) {
				delete(object, name)
			}
		}
		value, _ = jsonx.Marshal(object)
	case json.Unmarshal(value, &list) == nil && list != nil:
		for i := range list {
			list[i] = withoutPayloads(list[i])
		}
		value, _ = jsonx.Marshal(list)
	}
	return value
}
