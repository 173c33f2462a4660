package saga

import (
	"slices"
	"strconv"
)

type position struct{ line, column int }

type nodeKind string

// The kinds of node, as messages name them.
const (
	nullKind   nodeKind = "null"
	boolKind   nodeKind = "a boolean"
	numberKind nodeKind = "a number"
	textKind   nodeKind = "text"
	listKind   nodeKind = "a list"
	mapKind    nodeKind = "a map"
)

// node is a value in a YAML or JSON file. Aliases share their anchor's node.
type node struct {
	position
	kind nodeKind
	// text is a scalar as it was written. It is empty for a null that was not written at all.
	text   string
	items  []*node
	fields []*field
	// doubt says why a scalar cannot be used as data, where it matters whether it is a number or text.
	doubt string
	// faulty says that a mistake in the node has been reported, so that what follows from it need not be.
	faulty bool
	// miskeyed says that a map has a repeated or misspelt key, which has been reported.
	miskeyed bool
	// size is a lower bound of the node's bytes as JSON, and depth is its nesting, both with aliases expanded.
	size, depth int
}

type field struct {
	position
	key   string
	value *node
}

func (n *node) scalar() bool { return n.kind == textKind || n.kind == numberKind || n.kind == boolKind }

func (n *node) field(key string) *field {
	if i := slices.IndexFunc(n.fields, func(f *field) bool { return f.key == key }); i >= 0 {
		return n.fields[i]
	}
	return nil
}

// measure sets size and depth from those of the node's children.
func (n *node) measure() *node {
	n.size, n.depth = len(n.text)+1, 1
	include := func(child *node) { n.size, n.depth = n.size+child.size, max(n.depth, child.depth+1) }
	for _, item := range n.items {
		include(item)
	}
	for _, f := range n.fields {
		n.size += len(f.key) + len(`"":`)
		include(f.value)
	}
	return n
}

// damaged reports whether a mistake was found in the node or below it.
func (n *node) damaged() bool {
	return n.faulty || n.miskeyed || slices.ContainsFunc(n.items, (*node).damaged) ||
		slices.ContainsFunc(n.fields, func(f *field) bool { return f.value.damaged() })
}

// dropRepeats reports the keys that a map has twice, and keeps the first of each.
func (n *node) dropRepeats(r *report) {
	first := make(map[string]*field, len(n.fields))
	n.fields = slices.DeleteFunc(n.fields, func(f *field) bool {
		earlier := first[f.key]
		if earlier == nil {
			first[f.key] = f
			return false
		}
		hint := "keep one of the two"
		if f.key == "name" {
			hint = `begin each step with "- ", and put "---" between sagas`
		}
		r.refuse(f.position, hint, "the key %.80q is given on line %d already", f.key, earlier.line)
		n.miskeyed = true
		return true
	})
}

// path leads from a definition to one of its values, by keys and list indexes.
type path []string

func (p path) to(keys ...string) path { return append(slices.Clip(p), keys...) }
func (p path) at(index int) path      { return p.to(strconv.Itoa(index)) }

// locate finds a value or, if it is absent, what should hold it. It also says whether that is known to be faulty.
func (n *node) locate(p path) (at position, faulty bool) {
	at = n.position
	for _, key := range p {
		if f := n.field(key); f != nil {
			if at, n = f.position, f.value; n.scalar() {
				at = n.position
			}
		} else if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.items) {
			n = n.items[i]
			at = n.position
		} else {
			break
		}
	}
	return at, n.faulty
}
