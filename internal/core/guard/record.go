package guard

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

const recordVersion = 1

// record is all that the guard knows of one step. A closed one whose call never began is a tombstone.
type record struct {
	Version  int    `json:"v"`
	Instance string `json:"i"`
	// Closed is the phase that closed the record. A person's retry reopens one that a void closed.
	Closed events.Phase `json:"closed,omitempty"`
	// Forgotten says that the step was older than the guard's memory when this record was made.
	Forgotten bool `json:"forgotten,omitempty"`
	Do        call `json:"do"`
	// Runs are the compensation's, from the first.
	Runs []call `json:"runs,omitempty"`

	extras *jsonx.Extras
}

// call is the state of the forward call, or of one run of the compensation.
type call struct {
	// Outcome is empty until an attempt gives an answer other than retry.
	Outcome events.Outcome `json:"is,omitempty"`
	// Unknown says that some attempt may have had an effect that Outcome does not tell of.
	Unknown bool          `json:"unknown,omitempty"`
	Round   int           `json:"round,omitempty"`
	Claim   uint64        `json:"claim,omitempty"`
	Until   events.Millis `json:"until,omitempty"`

	Output json.RawMessage `json:"out,omitempty"`
	Error  *events.Error   `json:"error,omitempty"`
	// Poll is the number of the poll that was answered pending, with State and DelayMillis.
	Poll        int             `json:"poll,omitempty"`
	State       json.RawMessage `json:"state,omitempty"`
	DelayMillis int64           `json:"delay,omitempty"`

	// Blind and StillPending are fixed when a run begins.
	Blind        bool `json:"blind,omitempty"`
	StillPending bool `json:"still_pending,omitempty"`
	Found        bool `json:"found,omitempty"`
}

// forward numbers the forward call among a record's calls. The runs follow it.
const forward = 0

// call returns nil for a run that has not begun.
func (r *record) call(run int) *call {
	switch {
	case run == forward:
		return &r.Do
	case run <= len(r.Runs):
		return &r.Runs[run-1]
	}
	return nil
}

// neverRan reports whether the step is sure to have had no effect so far.
func (r *record) neverRan() bool {
	c := &r.Do
	return !r.Forgotten && !c.Unknown && c.Claim == 0 && c.Outcome != events.Succeeded && c.Outcome != events.Pending
}

func (r *record) encode() []byte {
	value, err := jsonx.Append(make([]byte, 0, 128+len(r.Do.Output)), r)
	if err != nil {
		panic(err) // a record holds nothing that cannot be encoded
	}
	return r.extras.IntoByIndex(value)
}

var errUnreadable = errors.New("the guard record cannot be read")

func decodeRecord(value []byte) (record, error) {
	var r record
	extras, err := jsonx.UnmarshalKeeping(value, &r)
	r.extras = extras
	switch {
	case r.Version > recordVersion:
		return r, fmt.Errorf("%w: it has format %d, and this build knows up to %d: upgrade sagajet", errUnreadable, r.Version, recordVersion)
	case err != nil || r.Version < 1:
		return r, fmt.Errorf("%w: it is damaged, or sagajet did not write it", errUnreadable)
	}
	return r, nil
}

func (c *call) settled() bool { return c.Outcome != "" && c.Outcome != events.Pending }

// expireClaim removes a dead claim, and reports whether there was one.
func (c *call) expireClaim(now events.Millis) bool {
	if c.Claim == 0 || now < c.Until {
		return false
	}
	c.Claim, c.Until = 0, 0
	c.Unknown = c.Unknown || c.Outcome == ""
	return true
}

// retryAs begins a person's retry.
func (c *call) retryAs(round int) {
	c.Round = round
	switch c.Outcome {
	case events.Declined, events.Failed:
		c.Outcome, c.Error = "", nil
	case events.Pending:
		c.Poll = -1 // the polls may be counted anew
	}
}

// apply records a handler's answer. Nothing overwrites a success.
func (c *call) apply(a *Answer, poll int) {
	c.Found = c.Found || (a.Outcome == events.Succeeded && a.Found)
	if c.Outcome == events.Succeeded {
		return
	}
	switch a.Outcome {
	case events.Retry:
		c.Unknown = c.Unknown || (c.Outcome == "" && !a.NoEffect)
		return
	case events.Failed:
		c.Unknown = c.Unknown || c.Outcome == events.Pending || !a.NoEffect
	}
	c.Outcome, c.Output, c.Error = a.Outcome, a.Output, a.Error
	c.Poll, c.State, c.DelayMillis = 0, nil, 0
	if a.Outcome == events.Pending {
		c.Poll, c.State, c.DelayMillis = poll, a.State, millis(a.Delay)
	}
}

// Key returns the key of a step's record: at most 201 letters, digits and -_/=. characters. Distinct steps have
// distinct keys.
func Key(sagaID, step string) string {
	const maxStep, digits = 100, "0123456789abcdef"
	id := events.IDToken(sagaID)
	var key strings.Builder
	key.Grow(len(id) + len(step) + 5)
	key.WriteString(id)
	key.WriteByte('.')
	for i := range len(step) {
		if c := step[i]; (c|0x20 >= 'a' && c|0x20 <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '-' || c == '/' {
			key.WriteByte(c)
		} else {
			key.Write([]byte{'=', digits[c>>4], digits[c&15]})
		}
	}
	if key.Len()-len(id)-1 > maxStep {
		sum := sha256.Sum256([]byte(step))
		return id + ".==" + hex.EncodeToString(sum[:])
	}
	return key.String()
}
