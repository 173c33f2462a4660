package replay

import (
	"bufio"
	"bytes"
	"encoding/json"
)

// Resum writes the events of a file again, with sums that fit them.
func Resum(file []byte) []byte {
	var mended bytes.Buffer
	out := &exporter{w: bufio.NewWriter(&mended)}
	for line := range bytes.Lines(file) {
		if event := (attributes{}); json.Unmarshal(line, &event) == nil && event != nil {
			out.write(event)
		}
	}
	_ = out.w.Flush()
	return mended.Bytes()
}
