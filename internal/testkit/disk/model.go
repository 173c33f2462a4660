package disk

import (
	"maps"
	"slices"
)

// node is a file or a directory.
type node struct {
	ino uint64
	// entries is nil for a file.
	entries map[string]*node
	data    []byte
	// unsynced takes back each write since the last sync.
	unsynced undoLog
	// changed is the number of the last change to a directory that a sync of this node forces.
	changed int
	// exposed says that a file beside this one was removed or replaced while this one had unsynced data.
	exposed bool
}

type undoLog []func()

// undo takes back all but the first so many, and forgets those.
func (l *undoLog) undo(keep int) {
	for _, undo := range slices.Backward((*l)[keep:]) {
		undo()
	}
	*l = nil
}

// write puts data at an offset, and leaves the file with a size.
func (n *node) write(data []byte, offset, size int) {
	end, oldSize := offset+len(data), len(n.data)
	if size < oldSize {
		offset, end = size, oldSize
	}
	old := slices.Clone(n.data[min(offset, oldSize):min(end, oldSize)])
	n.unsynced = append(n.unsynced, func() {
		n.resize(oldSize)
		copy(n.data[min(offset, oldSize):], old)
	})
	n.resize(size)
	copy(n.data[offset:], data)
}

func (n *node) resize(size int) {
	n.data = append(n.data[:min(size, len(n.data))], make([]byte, max(size-len(n.data), 0))...)
}

// tree is the files, as programs see them and as the disk has them.
type tree struct {
	root    *node
	lastIno uint64
	// forced counts the changes to directories that are on the disk, and unforced takes back each later one.
	forced   int
	unforced undoLog
}

func newTree() *tree { return &tree{root: &node{ino: 1, entries: map[string]*node{}}, lastIno: 1} }

// entry is a name in a directory.
type entry struct {
	dir  *node
	name string
}

func (e entry) node() *node { return e.dir.entries[e.name] }

func (e entry) set(n *node) {
	if n == nil {
		delete(e.dir.entries, e.name)
	} else {
		e.dir.entries[e.name] = n
	}
}

// change gives entries new nodes, all or none. A nil node removes its entry.
func (t *tree) change(after map[entry]*node) {
	before, number := map[entry]*node{}, t.forced+len(t.unforced)+1
	for e, n := range after {
		before[e], e.dir.changed = e.node(), number
		if e.set(n); n != nil {
			n.changed = number
		}
		if before[e] != nil {
			for neighbour := range maps.Values(e.dir.entries) {
				neighbour.exposed = neighbour.exposed || len(neighbour.unsynced) > 0
			}
		}
	}
	t.unforced = append(t.unforced, func() {
		for e, n := range before {
			e.set(n)
		}
	})
}

func (t *tree) create(at entry, directory bool) *node {
	t.lastIno++
	n := &node{ino: t.lastIno}
	if directory {
		n.entries = map[string]*node{}
	}
	t.change(map[entry]*node{at: n})
	return n
}

func (t *tree) remove(at entry) { t.change(map[entry]*node{at: nil}) }

func (t *tree) rename(from, to entry) { t.change(map[entry]*node{from: nil, to: from.node()}) }

func (t *tree) sync(n *node) {
	n.unsynced, n.exposed = nil, false
	if n.changed > t.forced {
		t.unforced, t.forced = slices.Delete(t.unforced, 0, n.changed-t.forced), n.changed
	}
}

// cut discards all unsynced data, and the unforced changes to directories but for the first so many.
func (t *tree) cut(keep int) {
	t.forced += len(t.unforced)
	t.unforced.undo(keep)
	t.root.discardUnsynced()
}

func (n *node) discardUnsynced() {
	n.unsynced.undo(0)
	n.exposed = false
	for _, child := range n.entries {
		child.discardUnsynced()
	}
}
