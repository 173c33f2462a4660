package retention

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// FloorKey is the key of a bucket's floor.
const FloorKey = "floor"

type storedFloor struct {
	Format   int    `json:"format"`
	Revision uint64 `json:"revision"`

	extras *jsonx.Extras
}

// Floor returns the lowest revision that counts.
func Floor(ctx context.Context, s Store) (uint64, error) {
	floor, _, err := readFloor(ctx, s)
	return floor.Revision, err
}

func readFloor(ctx context.Context, s Store) (stored storedFloor, revision uint64, err error) {
	entry, err := s.Get(ctx, FloorKey)
	if err != nil || entry.Revision == 0 {
		return stored, 0, err
	}
	extras, err := jsonx.UnmarshalKeeping(entry.Value, &stored)
	stored.extras = extras
	switch {
	case stored.Format > record.Format:
		return storedFloor{}, 0, fmt.Errorf("the floor, in format %d, was %w", stored.Format, record.ErrNewer)
	case err != nil:
		return storedFloor{}, 0, fmt.Errorf("the key %q cannot be read: restore its bucket from a backup: %w", FloorKey, err)
	case stored.Revision > entry.Revision:
		// No floor is stored ahead of its own key. The bucket was copied key by key, so its revisions began anew.
		stored.Revision = 0
	}
	return stored, entry.Revision, nil
}

// RaiseFloor stores a floor, unless another coordinator has stored a higher one.
func RaiseFloor(ctx context.Context, s Store, to uint64) error {
	floor, revision, err := readFloor(ctx, s)
	if err != nil || floor.Revision >= to {
		return err
	}
	value, _ := json.Marshal(storedFloor{Format: record.Format, Revision: to}) // two numbers
	return s.Swap(ctx, FloorKey, floor.extras.Into(value), revision)
}
