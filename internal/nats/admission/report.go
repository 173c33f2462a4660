package admission

import (
	"encoding/json"
	"maps"
	"slices"
)

const reportFormat = 1

// Report is what a coordinator has measured for those who start sagas. Its zero value refuses nothing.
type Report struct {
	Format int `json:"format"`
	// Applied is the position before the rest was measured. It is zero in a report that has nothing to say.
	Applied uint64 `json:"applied,omitempty"`
	// Unfinished is how many sagas will be written again. It is zero while the state is nearly empty.
	Unfinished int64 `json:"unfinished,omitempty"`
	// Refused says, by a saga's name, why it may not start: the guard of one of its services is nearly full.
	Refused map[string]string `json:"refused,omitempty"`
}

// Refuse adds a refusal.
func (r *Report) Refuse(name, why string) {
	if r.Refused == nil {
		r.Refused = map[string]string{}
	}
	r.Refused[name] = why
}

// refusal takes an empty name for any saga.
func (r Report) refusal(name string) string {
	if name == "" && len(r.Refused) > 0 {
		name = slices.Min(slices.Collect(maps.Keys(r.Refused)))
	}
	return r.Refused[name]
}

// Encode returns the report as it is stored and announced.
func (r Report) Encode() []byte {
	r.Format = reportFormat
	value, _ := json.Marshal(r) // strings and numbers
	return value
}

// ReadReport gives the zero value for a report that is missing, damaged or newer, since a report is only advice.
func ReadReport(value []byte) (r Report) {
	if json.Unmarshal(value, &r) != nil || r.Format > reportFormat {
		return Report{}
	}
	return r
}
