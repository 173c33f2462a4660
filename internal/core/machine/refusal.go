package machine

import "fmt"

// NotFound is the refusal of a request to a saga that has no record.
func NotFound(id string) *Refusal {
	return &Refusal{RefusedNotFound, fmt.Sprintf("no saga has the id %q: it has not started, or it ended and is past its retention", id)}
}

// UnknownSaga is the refusal of a start that names no definition.
func UnknownSaga(name string) *Refusal {
	return &Refusal{RefusedUnknownSaga, fmt.Sprintf("no saga named %q is defined", name)}
}
