package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// firstDifference goes down into two JSON values, and returns the first part in which they differ, or nil.
func firstDifference(path string, recorded, replayed json.RawMessage) *Difference {
	if jsonx.Equal(recorded, replayed) {
		return nil
	}
	var objectA, objectB map[string]json.RawMessage
	if json.Unmarshal(recorded, &objectA) == nil && json.Unmarshal(replayed, &objectB) == nil && objectA != nil && objectB != nil {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(objectA)), maps.Keys(objectB))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			if d := firstDifference(path+"."+key, objectA[key], objectB[key]); d != nil {
				return d
			}
		}
	}
	var listA, listB []json.RawMessage
	if json.Unmarshal(recorded, &listA) == nil && json.Unmarshal(replayed, &listB) == nil && len(listA) == len(listB) {
		for i := range listA {
			if d := firstDifference(fmt.Sprintf("%s[%d]", path, i), listA[i], listB[i]); d != nil {
				return d
			}
		}
	}
	return &Difference{Where: path, Recorded: excerpt(recorded), Replayed: excerpt(replayed)}
}

func excerpt(value json.RawMessage) string {
	const maxBytes = 200
	switch {
	case len(value) == 0:
		return "nothing"
	case len(value) > maxBytes:
		return strings.ToValidUTF8(string(value[:maxBytes]), "") + "…"
	}
	return string(value)
}
