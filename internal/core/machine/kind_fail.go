package machine

import (
	"encoding/json"

	"github.com/sagajet/sagajet/events"
)

// failKind ends with the error that the definition gives.
type failKind struct{ basic }

func (failKind) begin(t *turn, step *Step) error {
	failure, err := evalAs[struct {
		Code             string
		Message, Details json.RawMessage
	}](step.node.Value, t.scope(step), "fail", "an error with a code")
	if err != nil {
		return err
	}
	e := &events.Error{Code: failure.Code}
	if json.Unmarshal(failure.Message, &e.Message) != nil {
		e.Message = string(failure.Message)
	}
	if string(failure.Details) != "null" {
		e.Details = failure.Details
	}
	t.end(step, Failed, e)
	t.escalate(step)
	return nil
}
