package record

import (
	"encoding/json"
	"time"

	"github.com/sagajet/sagajet/internal/core/machine"
)

// NoClient stands in a notice's subject for the client's token when there is none.
const NoClient = "-"

// Patience is how long a sender is taken to listen for the verdict on a request, unless the request names less.
const Patience = 3 * time.Second

// Notice tells a client, by core NATS, the verdict on its request or that a saga has ended. It may be lost.
type Notice struct {
	Format int `json:"format"`
	// Seq is that of the request, or zero for a saga's end.
	Seq     uint64           `json:"seq,omitempty"`
	Refusal *machine.Refusal `json:"refusal,omitempty"`
	// Head is the saga's, once the request was applied.
	Head json.RawMessage `json:"head,omitempty"`
}

// Encode returns the notice's body.
func (n Notice) Encode() []byte {
	n.Format = Format
	return marshal(&n)
}

// ReadNotice reads a notice's body.
func ReadNotice(body []byte) (Notice, error) {
	var n Notice
	err := decode(body, &n, &n.Format)
	return n, err
}
