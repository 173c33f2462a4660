package machine

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
)

// labelsOf returns the labels of a saga that is about to begin. One that gives null is left out.
func labelsOf(p *plan.Plan, start *events.Start) (map[string]string, error) {
	if len(p.Labels)+len(start.Labels) == 0 {
		return nil, nil
	}
	labels := map[string]string{}
	maps.Copy(labels, start.Labels)
	unborn := &State{ID: start.Saga, Name: p.Name, Input: orNull(start.Input), plan: p, Rules: p.Rules}
	for _, name := range slices.Sorted(maps.Keys(p.Labels)) {
		if _, given := labels[name]; given {
			continue
		}
		value, err := evalPayload(p.Labels[name], unborn.scope(&Step{node: p.Nodes[0]}), "label "+name)
		if err != nil {
			return nil, err
		}
		text := string(value)
		switch value[0] {
		case 'n':
			continue
		case '{', '[':
			return nil, fmt.Errorf("label %s must give text, a number, or true or false", name)
		case '"':
			_ = json.Unmarshal(value, &text) // it is a JSON string
		}
		labels[name] = text
	}
	return labels, events.CheckLabels(labels)
}
