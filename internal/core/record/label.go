package record

import (
	"maps"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/events"
)

// The index has an entry for each label of each saga: "l.<name>.<hash of the value>.<instance>.<token>". It is written
// after the first head, and before the position passes the start. Like a hint, it only leads to a head, and may be stale.

// Labels matches the key of every entry of the index.
const Labels = "l.>"

func labelPrefix(name, value string) string { return "l." + name + "." + hashOf([]byte(value)) + "." }

// Labelled matches the entries of the sagas that have a label.
func Labelled(name, value string) string { return labelPrefix(name, value) + ">" }

// LabelEntries returns the saga's entries in the index.
func (h *Head) LabelEntries() (entries []Page) {
	s := h.Saga
	for _, name := range slices.Sorted(maps.Keys(s.Labels)) {
		entries = append(entries, Page{labelPrefix(name, s.Labels[name]) + s.Instance + "." + events.IDToken(s.ID), marshal(page[int]{Format: Format})})
	}
	return entries
}

// LabelOwner reads an entry's key.
func LabelOwner(key string) (token, instance string, ok bool) {
	parts := strings.Split(key, ".")
	if len(parts) != 5 {
		return "", "", false
	}
	return parts[4], parts[3], true
}
