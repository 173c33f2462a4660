package report

import (
	"io"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// WriteJSON writes a value as one line of JSON. A saga's steps, which may hold hundreds of MiB, go one at a time.
// If the value cannot be encoded, nothing is written.
func WriteJSON(w io.Writer, value any) error {
	var steps []client.Step
	withoutSteps := func(s client.Saga) *client.Saga {
		if len(s.Steps) > 0 {
			steps, s.Steps = s.Steps, []client.Step{}
		}
		return &s
	}
	switch v := value.(type) {
	case *client.Saga:
		if v != nil {
			value = withoutSteps(*v)
		}
	case Replayed:
		if v.Timeline != nil {
			v.Timeline = new(*v.Timeline)
			v.Saga = withoutSteps(*v.Saga)
			value = v
		}
	}
	line, err := jsonx.Marshal(value)
	if err != nil {
		return err
	}
	return jsonx.Splice(w, append(line, '\n'), "steps", steps, func(step client.Step) ([]byte, error) { return jsonx.Marshal(step) })
}
