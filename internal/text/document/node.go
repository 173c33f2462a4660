package document

import (
	"slices"
	"strconv"
)

// Position counts from 1.
type Position struct{ Line, Column int }

// Kind is the type of a node.
type Kind string

// The kinds of node, as messages name them.
const (
	Null   Kind = "null"
	Bool   Kind = "a boolean"
	Number Kind = "a number"
	Text   Kind = "text"
	List   Kind = "a list"
	Map    Kind = "a map"
)

// Node is a value in a YAML or JSON file. Aliases share their anchor's node.
type Node struct {
	Position
	Kind Kind
	// Text is a scalar as it was written. It is empty for a null that was not written at all.
	Text   string
	Items  []*Node
	Fields []*Field
	// doubt says why a scalar cannot be used as data, where it matters whether it is a number or text.
	doubt string
	// Faulty says that a mistake in the node has been reported, so that what follows from it need not be.
	Faulty bool
	// miskeyed says that a map has a repeated or misspelt key, which has been reported.
	miskeyed bool
	// Size is a lower bound of the node's bytes as JSON, and depth is its nesting, both with aliases expanded.
	Size, depth int
}

// Field is a key of a map, with its value.
type Field struct {
	Position
	Key   string
	Value *Node
}

// Scalar reports whether the node is text, a number or a boolean.
func (n *Node) Scalar() bool { return n.Kind == Text || n.Kind == Number || n.Kind == Bool }

// Field finds a key of a map, or returns nil.
func (n *Node) Field(key string) *Field {
	if i := slices.IndexFunc(n.Fields, func(f *Field) bool { return f.Key == key }); i >= 0 {
		return n.Fields[i]
	}
	return nil
}

// measure sets size and depth from those of the node's children.
func (n *Node) measure() *Node {
	n.Size, n.depth = len(n.Text)+1, 1
	include := func(child *Node) { n.Size, n.depth = n.Size+child.Size, max(n.depth, child.depth+1) }
	for _, item := range n.Items {
		include(item)
	}
	for _, f := range n.Fields {
		n.Size += len(f.Key) + len(`"":`)
		include(f.Value)
	}
	return n
}

// Damaged reports whether a mistake was found in the node or below it.
func (n *Node) Damaged() bool {
	return n.Faulty || n.miskeyed || slices.ContainsFunc(n.Items, (*Node).Damaged) ||
		slices.ContainsFunc(n.Fields, func(f *Field) bool { return f.Value.Damaged() })
}

// dropRepeats reports the keys that a map has twice, and keeps the first of each.
func (n *Node) dropRepeats(r *Report) {
	first := make(map[string]*Field, len(n.Fields))
	n.Fields = slices.DeleteFunc(n.Fields, func(f *Field) bool {
		earlier := first[f.Key]
		if earlier == nil {
			first[f.Key] = f
			return false
		}
		hint := "keep one of the two"
		if f.Key == "name" {
			hint = `begin each step with "- ", and put "---" between sagas`
		}
		r.Refuse(f.Position, hint, "the key %.80q is given on line %d already", f.Key, earlier.Line)
		n.miskeyed = true
		return true
	})
}

// Locate finds a value or, if it is absent, what should hold it. It also says whether that is known to be faulty.
func (n *Node) Locate(p []string) (at Position, faulty bool) {
	at = n.Position
	for _, key := range p {
		if f := n.Field(key); f != nil {
			if at, n = f.Position, f.Value; n.Scalar() {
				at = n.Position
			}
		} else if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.Items) {
			n = n.Items[i]
			at = n.Position
		} else {
			break
		}
	}
	return at, n.Faulty
}
