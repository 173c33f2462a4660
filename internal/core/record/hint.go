package record

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/events"
)

// Hint says that a saga is unfinished, stuck, owing or due for a timer. Hints let a coordinator take over, and a
// listing answer, without reading the sagas that have ended.
//
// Such a saga has one by the time its partition's position passes its last input. A hint may be stale. Its key holds
// that input's sequence, so that a deposed coordinator cannot overwrite a newer one.
type Hint struct {
	Format    int           `json:"format"`
	Saga      string        `json:"saga"`
	Instance  string        `json:"instance"`
	Name      string        `json:"name"`
	Partition int           `json:"partition"`
	Status    events.Status `json:"status"`
	Owing     bool          `json:"owing,omitempty"`
	LastSeq   uint64        `json:"last_seq"`
	Due       events.Millis `json:"due,omitempty"`
}

// Hint returns the hint that the saga needs, if it needs one.
func (h *Head) Hint(partition int) (Hint, bool) {
	s := h.Saga
	return Hint{
		Format: Format, Saga: s.ID, Instance: s.Instance, Name: s.Name, Partition: partition,
		Status: s.Status, Owing: len(s.Owed) > 0, LastSeq: h.LastSeq, Due: s.Due,
	}, h.Kept() || len(s.Owed) > 0
}

// Key returns "h.<partition>.<status>.<owing or clear>.<token>.<last sequence>".
func (h Hint) Key() string {
	debt := "clear"
	if h.Owing {
		debt = "owing"
	}
	return strings.Join([]string{
		"h", strconv.Itoa(h.Partition), string(h.Status), debt, events.IDToken(h.Saga), strconv.FormatUint(h.LastSeq, 10),
	}, ".")
}

// Encode returns the hint's value.
func (h Hint) Encode() []byte { return marshal(&h) }

// ReadHint reads a hint's value.
func ReadHint(value []byte) (Hint, error) {
	var h Hint
	err := decode(value, &h, &h.Format)
	if err == nil && h.Saga == "" {
		err = fmt.Errorf("%w: a hint names no saga", ErrDamaged)
	}
	return h, err
}

// Filters that match the keys of hints.
const (
	Hints      = "h.>"
	OwingHints = "h.*.*.owing.>"
)

// PartitionHints matches the hints of one partition.
func PartitionHints(partition int) string { return "h." + strconv.Itoa(partition) + ".>" }

// StatusHints matches the hints of one status.
func StatusHints(status events.Status) string { return "h.*." + string(status) + ".>" }

// OwingStatusHints matches the hints of the sagas of one status that owe something.
func OwingStatusHints(status events.Status) string { return "h.*." + string(status) + ".owing.>" }
