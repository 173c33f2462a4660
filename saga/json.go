package saga

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Format is the newest format of definition that this build reads, and the one it writes.
const Format = 1

// MarshalJSON writes the definition's canonical form, which [Parse] reads.
func (d Definition) MarshalJSON() ([]byte, error) {
	return jsonx.Marshal(sagaForm{
		Format: Format, Name: d.Name, Deadline: span(d.Deadline), On: convert(d.On, newTriggerForm),
		Defaults: defaultsForm{
			Timeout: span(d.Defaults.Timeout), Deadline: span(d.Defaults.Deadline), Retry: newRetryForm(d.Defaults.Retry),
			Compensate: compensationForm(d.Defaults.Compensate),
		},
		Rollback: d.Rollback, Steps: convert(d.Steps, newStepForm), Output: template{d.Output},
	})
}

// UnmarshalJSON reads what MarshalJSON wrote. It does not validate, so that a saga in flight keeps its definition
// under a stricter build. For what a person wrote, use [Parse].
func (d *Definition) UnmarshalJSON(data []byte) error {
	var head struct{ Format int }
	if err := json.Unmarshal(data, &head); err != nil {
		return fmt.Errorf("reading a definition: %w", err)
	}
	if head.Format > Format {
		return fmt.Errorf("the definition has format %d, and this build reads up to %d; upgrade it", head.Format, Format)
	}
	var f sagaForm
	if err := decodeStrictly(data, &f); err != nil {
		return fmt.Errorf("reading a definition: %w", err)
	}
	*d = Definition{
		Name: f.Name, Deadline: f.Deadline.get(), On: convert(f.On, triggerForm.get),
		Defaults: Defaults{
			Timeout: f.Defaults.Timeout.get(), Deadline: f.Defaults.Deadline.get(), Retry: f.Defaults.Retry.get(),
			Compensate: Compensation(f.Defaults.Compensate),
		},
		Rollback: f.Rollback, Steps: convert(f.Steps, stepForm.get), Output: f.Output.value,
	}
	return nil
}

// Version returns a short hash of the canonical form. It is empty if a template cannot be written as JSON, which
// [Definition.Validate] reports.
func (d Definition) Version() string {
	data, err := d.MarshalJSON()
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

func decodeStrictly(data []byte, into any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	dec.UseNumber()
	return dec.Decode(into)
}

func convert[From, To any](list []From, each func(From) To) []To {
	var out []To
	for _, item := range list {
		out = append(out, each(item))
	}
	return out
}
