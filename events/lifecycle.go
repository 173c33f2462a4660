package events

// Status is a saga's status. A reader keeps a value that it does not know, and never takes it for success.
type Status string

// The statuses.
const (
	Running      Status = "running"
	Compensating Status = "compensating"
	Completed    Status = "completed"
	Compensated  Status = "compensated"
	Stuck        Status = "stuck"
	Abandoned    Status = "abandoned"
)

// Statuses returns every status that this build knows.
func Statuses() []Status {
	return []Status{Running, Compensating, Stuck, Completed, Compensated, Abandoned}
}

// Ended reports whether s is one of the statuses in which a saga ends.
func (s Status) Ended() bool {
	return s == Completed || s == Compensated || s == Stuck || s == Abandoned
}

// ChangeOwed is the change that a lifecycle event reports when an ended saga's owed steps change.
// Every other change is named by the new Status.
const ChangeOwed = "owed"

// LifecycleType returns the CloudEvent type of a change, such as "sagajet.saga.completed.v1".
func LifecycleType(change string) string { return "sagajet.saga." + change + ".v1" }

// Lifecycle is the data of a lifecycle event. It holds no input or output, and its errors no details.
type Lifecycle struct {
	Saga              string   `json:"saga"`
	Name              string   `json:"name"`
	Version           string   `json:"version"`
	Instance          string   `json:"instance"`
	Status            Status   `json:"status"`
	Owed              []string `json:"owed"`
	Error             *Error   `json:"error,omitempty"`
	CompensationError *Error   `json:"compensation_error,omitempty"`
}
