package retention

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sagajet/sagajet/internal/core/record"
)

// FloorKey is the key of a bucket's floor.
const FloorKey = "floor"

type storedFloor struct {
	Format   int    `json:"format"`
	Revision uint64 `json:"revision"`
}

// Floor returns the lowest revision that counts.
func Floor(ctx context.Context, s Store) (uint64, error) {
	floor, _, err := readFloor(ctx, s)
	return floor, err
}

func readFloor(ctx context.Context, s Store) (floor, revision uint64, err error) {
	entry, err := s.Get(ctx, FloorKey)
	if err != nil || entry.Revision == 0 {
		return 0, 0, err
	}
	var stored storedFloor
	err = json.Unmarshal(entry.Value, &stored)
	switch {
	case stored.Format > record.Format:
		return 0, 0, fmt.Errorf("the floor, in format %d, was %w", stored.Format, record.ErrNewer)
	case err != nil:
		return 0, 0, fmt.Errorf("the key %q cannot be read: restore its bucket from a backup: %w", FloorKey, err)
	}
	return stored.Revision, entry.Revision, nil
}

// RaiseFloor stores a floor, unless another coordinator has stored a higher one.
func RaiseFloor(ctx context.Context, s Store, to uint64) error {
	floor, revision, err := readFloor(ctx, s)
	if err != nil || floor >= to {
		return err
	}
	value, _ := json.Marshal(storedFloor{record.Format, to}) // two numbers
	return s.Swap(ctx, FloorKey, value, revision)
}
