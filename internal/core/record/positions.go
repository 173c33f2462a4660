package record

import (
	"errors"
	"fmt"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// ErrJournalBehind says that the journal has lost messages that the state has applied.
var ErrJournalBehind = errors.New("the journal is behind the state, after a restore or a loss of unsynced writes: " +
	"restore the journal and the buckets from one backup")

// PositionsKey is the key of the partitions' positions.
const PositionsKey = "positions"

// Position is a place in the journal. Its time tells a message from another that took its sequence after a restore.
type Position struct {
	Seq  uint64        `json:"seq"`
	Time events.Millis `json:"time"`
}

// Positions says, for each partition, up to where every input is applied and every outbox sent.
type Positions []Position

type storedPositions struct {
	Format     int       `json:"format"`
	Partitions Positions `json:"partitions"`
}

// ReadPositions reads the positions' value, which is empty in a new installation.
func ReadPositions(value []byte, partitions int) (Positions, error) {
	if len(value) == 0 {
		return make(Positions, partitions), nil
	}
	var stored storedPositions
	if err := decode(value, &stored, &stored.Format); err != nil {
		return nil, fmt.Errorf("reading the positions: %w", err)
	}
	if len(stored.Partitions) != partitions {
		return nil, fmt.Errorf("%w: the state has %d partitions, and the journal %d: restore both from one backup",
			ErrDamaged, len(stored.Partitions), partitions)
	}
	return stored.Partitions, nil
}

// Encode returns the value that replaces an earlier one, whose fields of a later build it keeps.
func (p Positions) Encode(earlier []byte) []byte {
	extras, _ := jsonx.UnmarshalKeeping(earlier, new(storedPositions)) // an empty value has none
	return extras.IntoByIndex(marshal(storedPositions{Format, p}))
}

// Oldest returns the position that is furthest behind.
func (p Positions) Oldest() Position {
	oldest := p[0]
	for _, position := range p {
		if position.Seq < oldest.Seq {
			oldest = position
		}
	}
	return oldest
}
