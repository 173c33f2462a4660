package saga

import (
	"errors"

	"github.com/sagajet/sagajet/events"
)

// Validate reports the mistakes in a definition.
func (d Definition) Validate() error {
	if len(d.Steps) == 0 {
		return errors.New("the saga has no steps")
	}
	return events.CheckName("the saga's name", d.Name)
}
