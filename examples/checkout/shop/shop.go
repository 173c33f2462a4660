// Package shop holds the services that checkout.yaml calls. They keep their books in memory, by idempotency key, as
// outside providers do.
package shop

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/participant"
)

// Order is the saga's input.
type Order struct {
	Order int         `json:"order"`
	Items []Item      `json:"items"`
	Total json.Number `json:"total"`
}

// Item is one line of an order.
type Item struct {
	SKU   string `json:"sku"`
	Count int    `json:"count"`
}

// Shipment is the courier's answer, and the saga's output.
type Shipment struct {
	Tracking string `json:"tracking"`
}

type charge struct {
	Order  string      `json:"order"`
	Amount json.Number `json:"amount"`
}

// withdrawal is the part that the desk needs of a wait's compensation.
type withdrawal struct {
	Input Order `json:"input"`
}

// Shop is the state of all the services. Its zero value is ready.
type Shop struct {
	// Report, if set, is told of each effect, such as "reserve 2 tea", and each undoing.
	Report func(string)
	// Refuse, if set, picks effects to decline.
	Refuse func(effect string) bool

	mu             sync.Mutex
	made, reversed map[string]string
}

// Services returns the services with their actions.
func (s *Shop) Services() []*sagajet.Service {
	service := func(name string, action participant.Handler) *sagajet.Service {
		return &sagajet.Service{Name: name, Actions: []participant.Handler{action}}
	}
	number := func(o Order) string { return fmt.Sprint("order ", o.Order) }
	return []*sagajet.Service{
		service("stock", action(s, "reserve", "release", func(i Item) string { return fmt.Sprint(i.Count, " ", i.SKU) })),
		service("desk", action(s, "withdraw", "", func(w withdrawal) string { return "approval of " + number(w.Input) })),
		service("payments", action(s, "charge", "refund", func(c charge) string { return c.Amount.String() })),
		service("loyalty", action(s, "award", "revoke", func(o Order) string { return "points for " + number(o) })),
		service("courier", participant.Action[Order, Shipment]{
			Name: "dispatch",
			Do: func(_ context.Context, call participant.Call[Order]) (Shipment, error) {
				return Shipment{fmt.Sprint("TRK-", call.Input.Order)}, s.perform(call.Key, "dispatch "+number(call.Input))
			},
		}),
		service("mail", action(s, "confirm", "", number)),
	}
}

// action returns an action whose effect is one entry in the books.
func action[In any](s *Shop, name, undoName string, describe func(In) string) participant.Action[In, string] {
	a := participant.Action[In, string]{
		Name: name, UndoName: undoName,
		Do: func(_ context.Context, call participant.Call[In]) (string, error) {
			return call.Key, s.perform(call.Key, name+" "+describe(call.Input))
		},
	}
	if undoName != "" {
		a.Undo = func(_ context.Context, call participant.UndoCall[In, string]) (bool, error) {
			return s.reverse(call.StepKey, undoName+" "+describe(call.Input)), nil
		}
	}
	return a
}

func (s *Shop) perform(key, effect string) error {
	if s.Refuse != nil && s.Refuse(effect) {
		return participant.Decline("refused", "cannot "+effect)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enter(&s.made, key, effect)
	return nil
}

// reverse reports whether the key had an effect.
func (s *Shop) reverse(key, undoing string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.made[key] == "" {
		return false
	}
	s.enter(&s.reversed, key, undoing)
	return true
}

// enter writes a key into a book, once.
func (s *Shop) enter(book *map[string]string, key, entry string) {
	if *book == nil {
		*book = map[string]string{}
	}
	if (*book)[key] != "" {
		return
	}
	if (*book)[key] = entry; s.Report != nil {
		s.Report(entry)
	}
}

// Standing returns the effects that have not been undone, in the order of their keys.
func (s *Shop) Standing() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var effects []string
	for _, key := range slices.Sorted(maps.Keys(s.made)) {
		if s.reversed[key] == "" {
			effects = append(effects, s.made[key])
		}
	}
	return effects
}
