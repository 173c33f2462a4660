package report

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/sagajet/sagajet/client"
)

// Diff returns the unified difference between two versions of a definition. An empty version is the current one.
func Diff(ctx context.Context, c *client.Client, name, from, to string) ([]byte, error) {
	var labels [2]string
	var texts [2][]byte
	for i, version := range []string{from, to} {
		definition, err := c.Definition(ctx, name, version)
		if err != nil {
			return nil, err
		}
		canonical, err := definition.MarshalJSON()
		var text bytes.Buffer
		if err = cmp.Or(err, json.Indent(&text, canonical, "", "  ")); err != nil {
			return nil, err
		}
		labels[i], texts[i] = name+"@"+cmp.Or(version, definition.Version()), append(text.Bytes(), '\n')
	}
	return diff.Diff(labels[0], texts[0], labels[1], texts[1]), nil
}
