package broker_test

import (
	"maps"
	"slices"

	"github.com/sagajet/sagajet/internal/core/broker"
)

// model is the rules for locks, written out with no index and no shortcut. It lists the claims in order of arrival.
type model []claim

type claim struct {
	broker.Claim
	// lenders is nil while it waits. Then it has, by key, the saga that it is borrowed from, or "".
	lenders map[string]string
}

func (c claim) permits(key string) int {
	for _, k := range c.Keys {
		if k.Name == key {
			return k.Permits
		}
	}
	return 0
}

func (m model) find(instance string, id int) int {
	return slices.IndexFunc(m, func(c claim) bool { return c.Instance == instance && c.ID == id })
}

func (m model) holding(instance, key string) int {
	return slices.IndexFunc(m, func(c claim) bool { return c.Instance == instance && c.lenders != nil && c.permits(key) > 0 })
}

// lender returns the nearest ancestor that holds a key, or "".
func (m model) lender(c claim, key string) string {
	for _, ancestor := range slices.Backward(c.Ancestors) {
		if m.holding(ancestor, key) >= 0 {
			return ancestor
		}
	}
	return ""
}

func (m model) mayTake(i int, key broker.Key) bool {
	if m.holding(m[i].Instance, key.Name) >= 0 {
		return true
	}
	lender, room, holders := m.lender(m[i], key.Name), key.Permits, map[string]bool{}
	if lender != "" {
		room = 1
	}
	for j, other := range m {
		switch {
		case other.permits(key.Name) == 0 || other.Instance == m[i].Instance:
		case other.lenders != nil && other.lenders[key.Name] == lender:
			holders[other.Instance], room = true, min(room, other.permits(key.Name))
		case j < i && m.holding(other.Instance, key.Name) < 0 && m.lender(other, key.Name) == lender:
			return false
		}
	}
	return len(holders) < room
}

func (m model) mayGo(i int) bool {
	return m[i].lenders == nil && !slices.ContainsFunc(m[i].Keys, func(key broker.Key) bool { return !m.mayTake(i, key) })
}

func (m model) firstToGo() int {
	for i := range m {
		if m.mayGo(i) {
			return i
		}
	}
	return -1
}

func (m model) grant(i int) {
	lenders := map[string]string{}
	for _, key := range m[i].Keys {
		lenders[key.Name] = m.lender(m[i], key.Name)
		if own := m.holding(m[i].Instance, key.Name); own >= 0 {
			lenders[key.Name] = m[own].lenders[key.Name]
		}
	}
	m[i].lenders = lenders
}

// without returns a copy less some claims. What was borrowed from a saga that no longer holds it stays with the borrower.
func (m model) without(gone func(claim) bool) model {
	rest := slices.DeleteFunc(slices.Clone(m), gone)
	for i, c := range rest {
		rest[i].lenders = maps.Clone(c.lenders)
		for key, lender := range c.lenders {
			for lender != "" && rest.holding(lender, key) < 0 {
				lender = m[m.holding(lender, key)].lenders[key]
			}
			rest[i].lenders[key] = lender
		}
	}
	return rest
}

// doomed returns what still waits once every saga that waits for nothing, not even through a descendant, has ended.
func (m model) doomed() model {
	m = slices.Clone(m)
	for {
		for i := m.firstToGo(); i >= 0; i = m.firstToGo() {
			m.grant(i)
		}
		free := slices.IndexFunc(m, func(c claim) bool {
			return !slices.ContainsFunc(m, func(w claim) bool {
				return w.lenders == nil && (w.Instance == c.Instance || slices.Contains(w.Ancestors, c.Instance))
			})
		})
		if free < 0 {
			return slices.DeleteFunc(m, func(c claim) bool { return c.lenders != nil })
		}
		ended := m[free].Instance
		m = m.without(func(c claim) bool { return c.Instance == ended })
	}
}
