// Package lockkey reads the value of a lock step, for the checks of a definition and for the machine alike.
package lockkey

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sagajet/sagajet/events"
)

// The limits of one step.
const (
	MaxKeys    = 100
	MaxPermits = 1000
)

// Parse returns the keys in a value: one key, or a list of them. A number counts as it is written, since ids often are numbers.
func Parse(value json.RawMessage) ([]string, error) {
	items := []json.RawMessage{value}
	if value[0] == '[' {
		items = nil
		if err := json.Unmarshal(value, &items); err != nil {
			return nil, err
		}
	}
	if len(items) > MaxKeys {
		return nil, fmt.Errorf("%w: one step may take %d keys", events.ErrLimit, MaxKeys)
	}
	keys := make([]string, len(items))
	for i, item := range items {
		if item[0] == '-' || (item[0] >= '0' && item[0] <= '9') {
			keys[i] = string(item)
		} else if item[0] != '"' || json.Unmarshal(item, &keys[i]) != nil {
			return nil, errors.New("a key must be text or a number")
		}
		if keys[i] == "" {
			return nil, errors.New("a key is empty")
		}
		if len(keys[i]) > events.MaxIDBytes {
			return nil, fmt.Errorf("%w: a key has %d bytes, and may have %d", events.ErrLimit, len(keys[i]), events.MaxIDBytes)
		}
	}
	return keys, nil
}
