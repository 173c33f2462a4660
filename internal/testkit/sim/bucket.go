package sim

import "errors"

var errTimeout = errors.New("the server did not answer")

// bucket is a key-value store that remembers older values, for stale reads.
type bucket struct {
	revision uint64
	entries  map[string]*entry
}

// entry has revision zero for a key that is missing.
type entry struct {
	value    []byte
	revision uint64
	older    *entry
}

var missing = new(entry)

func (b *bucket) get(key string) *entry {
	if e := b.entries[key]; e != nil {
		return e
	}
	return missing
}

// read is get that may be stale.
func (b *bucket) read(key string, d *dice) *entry {
	e := b.get(key)
	if e.older != nil && d.strikes(readStale) {
		for e = e.older; e.older != nil && d.oneIn(2); {
			e = e.older
		}
	}
	return e
}

func (b *bucket) put(key string, value []byte) uint64 {
	if b.entries == nil {
		b.entries = map[string]*entry{}
	}
	b.revision++
	b.entries[key] = &entry{value, b.revision, b.get(key)}
	return b.revision
}

func (b *bucket) remove(key string) { b.entries[key] = &entry{older: b.get(key)} }

// revive gives a deleted key one of its older values, at the revision that it had then, as a server may after a crash.
func (b *bucket) revive(key string, d *dice) bool {
	if b.get(key).revision != 0 {
		return false
	}
	var values []*entry
	for e := b.get(key); e != nil; e = e.older {
		if e.revision != 0 {
			values = append(values, e)
		}
	}
	e := values[d.below(len(values))]
	b.entries[key] = &entry{e.value, e.revision, b.get(key).older}
	return true
}
