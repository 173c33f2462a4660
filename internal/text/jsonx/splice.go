package jsonx

import (
	"bytes"
	"fmt"
	"io"
)

// Splice writes a compact document, and fills its last empty list of the given name with items, encoded one at a time.
// So a large list is never in memory as a whole. Each write is whole UTF-8.
func Splice[T any](w io.Writer, document []byte, name string, items []T, encode func(T) ([]byte, error)) error {
	at := len(document)
	if len(items) > 0 {
		empty := `"` + name + `":[]`
		if at = bytes.LastIndex(document, []byte(empty)); at < 0 {
			return fmt.Errorf("the document has no empty list named %s", name)
		}
		at += len(empty) - 1
	}
	if _, err := w.Write(document[:at]); err != nil {
		return err
	}
	for i, item := range items {
		part, err := encode(item)
		if err == nil && i > 0 {
			_, err = io.WriteString(w, ",")
		}
		if err == nil {
			_, err = w.Write(part)
		}
		if err != nil {
			return err
		}
	}
	_, err := w.Write(document[at:])
	return err
}
