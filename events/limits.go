package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// The limits on what a saga carries.
const (
	MaxIDBytes      = 256
	MaxNameBytes    = 64
	MaxPayloadBytes = 256 << 10
	MaxPayloadDepth = 64
	// MaxStateBytes bounds a pending answer's state, so that the largest compensation fits NATS's default 1 MiB.
	MaxStateBytes   = 64 << 10
	MaxErrorBytes   = 8 << 10
	MaxSteps        = 1000
	MaxEarlySignals = 64
	MaxChildDepth   = 8
)

// ErrLimit is wrapped by the error for anything that is past a limit.
var ErrLimit = errors.New("past a limit")

// CheckID checks a saga id.
func CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("the saga id is empty")
	case len(id) > MaxIDBytes:
		return fmt.Errorf("%w: the saga id has %d bytes, and may have %d", ErrLimit, len(id), MaxIDBytes)
	case !utf8.ValidString(id):
		return errors.New("the saga id is not UTF-8")
	}
	return nil
}

// CheckName checks the name of a saga, step, service or action. What says which, for the error.
func CheckName(what, name string) error {
	if name == "" || len(name) > MaxNameBytes || !plain(name, "_-") {
		return fmt.Errorf("%s %.80q must be 1 to %d of letters, digits, _ and -", what, name, MaxNameBytes)
	}
	return nil
}

// CheckSignal checks a signal's name, which is any text as long as an id, and its data.
func CheckSignal(name string, data []byte) error {
	if name == "" || len(name) > MaxIDBytes || !utf8.ValidString(name) {
		return fmt.Errorf("a signal's name must be 1 to %d bytes of UTF-8", MaxIDBytes)
	}
	return CheckPayload("the signal's data", data)
}

// CheckPayload checks an input, an output, or a signal's or command's data. An absent one is fine.
func CheckPayload(what string, payload []byte) error {
	switch {
	case len(payload) == 0:
		return nil
	case len(payload) > MaxPayloadBytes:
		return fmt.Errorf("%w: %s has %d bytes, and may have %d KiB", ErrLimit, what, len(payload), MaxPayloadBytes>>10)
	case len(payload) > MaxPayloadDepth && jsonx.Depth(payload) > MaxPayloadDepth:
		return fmt.Errorf("%w: %s is nested more than %d deep", ErrLimit, what, MaxPayloadDepth)
	case !utf8.Valid(payload):
		return fmt.Errorf("%s is not UTF-8", what)
	case !json.Valid(payload):
		return fmt.Errorf("%s is not JSON: %w", what, json.Unmarshal(payload, new(json.RawMessage)))
	}
	return nil
}

// CheckCompletion holds a completion to the limits.
func CheckCompletion(c *Completion) error {
	switch {
	case c.Step == "" || len(c.Step) > MaxIDBytes || !utf8.ValidString(c.Step):
		return fmt.Errorf("a completion must name its step, in up to %d bytes of UTF-8", MaxIDBytes)
	case c.Error != nil && len(c.Output) > 0:
		return errors.New("a completion has an output or an error, not both")
	case c.Error != nil && len(c.Error.Code)+len(c.Error.Message)+len(c.Error.Details) > MaxPayloadBytes:
		return fmt.Errorf("%w: the error has more than %d KiB", ErrLimit, MaxPayloadBytes>>10)
	case c.Error != nil:
		return CheckPayload("the error's details", c.Error.Details)
	}
	return CheckPayload("the output", c.Output)
}
