package report

import (
	"slices"

	"github.com/sagajet/sagajet/saga"
)

// Validated is the JSON answer to a validation.
type Validated struct {
	// Valid says that no problem is worse than a warning.
	Valid    bool           `json:"valid"`
	Sagas    []Version      `json:"sagas"`
	Problems []saga.Problem `json:"problems"`
}

// Version names one version of a definition.
type Version struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Validation sums up what saga.Check found.
func Validation(definitions []saga.Definition, problems []saga.Problem) Validated {
	v := Validated{Sagas: []Version{}, Problems: append([]saga.Problem{}, problems...)}
	v.Valid = !slices.ContainsFunc(problems, func(p saga.Problem) bool { return !p.Warning })
	for _, d := range definitions {
		v.Sagas = append(v.Sagas, Version{d.Name, d.Version()})
	}
	return v
}
