// Package suggest finds the word that someone probably meant.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the choice that word is most likely a misspelling of, or "" if none is near.
func Closest(word string, choices []string) string {
	const maxBytes = 80
	if len(word) > maxBytes {
		return ""
	}
	best, bestDistance := "", min(len(word)/4+2, len(word), 4)
	for _, choice := range choices {
		if max(len(choice)-len(word), len(word)-len(choice)) >= bestDistance {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	return best
}

// Hint asks whether the closest choice was meant, or else lists the choices after intro.
func Hint(word string, choices []string, intro string) string {
	if best := Closest(word, choices); best != "" {
		return `did you mean "` + best + `"?`
	}
	const maxListed = 40
	if len(choices) > maxListed {
		return intro + " " + strings.Join(choices[:maxListed], ", ") + ", …"
	}
	return intro + " " + strings.Join(choices, ", ")
}
