package events

import (
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

// The limits on a saga's labels.
const (
	MaxLabels     = 8
	MaxLabelBytes = 256
)

// CheckLabels holds labels to the limits. Its error names the label.
func CheckLabels(labels map[string]string) error {
	names := slices.Sorted(maps.Keys(labels))
	for i, name := range names {
		switch value, err := labels[name], CheckName("a label's name", name); {
		case err != nil:
			return err
		case i == MaxLabels:
			return fmt.Errorf("%w: label %s is one too many: a saga may have %d", ErrLimit, name, MaxLabels)
		case len(value) > MaxLabelBytes:
			return fmt.Errorf("%w: label %s has %d bytes, and may have %d", ErrLimit, name, len(value), MaxLabelBytes)
		case !utf8.ValidString(value):
			return fmt.Errorf("label %s is not UTF-8", name)
		}
	}
	return nil
}
