package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

var collectionFunctions = map[string]function{
	"merge":       {"merge(a, b)", 2, math.MaxInt, merge},
	"lists.range": {"lists.range(count)", 1, 1, listRange},
	"reverse":     {"list.reverse() or text.reverse()", 1, 1, reverse},
	"slice":       {"list.slice(start, end)", 3, 3, onList(slice)},
	"flatten":     {"list.flatten(depth)", 1, 2, onList(flatten)},
	"sort":        {"list.sort()", 1, 1, onList(func(r *run, items, _ []*Value) (*Value, error) { return r.sorted(items, items) })},
	"distinct":    {"list.distinct()", 1, 1, onList(distinct)},
	"hasAny":      {"list.hasAny(other)", 2, 2, overlap(func(shared, _, _ int) bool { return shared > 0 })},
	"hasAll":      {"list.hasAll(other)", 2, 2, overlap(func(shared, _, b int) bool { return shared == b })},
	"hasOnly":     {"list.hasOnly(other)", 2, 2, overlap(func(shared, a, _ int) bool { return shared == a })},
	"hasExactly":  {"list.hasExactly(other)", 2, 2, overlap(func(shared, a, b int) bool { return shared == a && shared == b })},
}

// onList gives f the items of the first argument, and the other arguments.
func onList(f func(r *run, items, rest []*Value) (*Value, error)) func(*run, []*Value) (*Value, error) {
	return func(r *run, args []*Value) (*Value, error) {
		if args[0].kind != kindList {
			return nil, fmt.Errorf("a list is needed, not a %s", args[0].kind)
		}
		return f(r, args[0].list(), args[1:])
	}
}

// merge gives the fields of all the maps. Of two with one key the later is kept, whole.
func merge(r *run, args []*Value) (*Value, error) {
	fields := map[string]*Value{}
	for _, m := range args {
		if m.kind != kindMap {
			return nil, fmt.Errorf("a map is needed, not a %s", m.kind)
		}
		for _, key := range m.object().keys() {
			if err := r.spend(4 + len(key)/bytesPerUnit); err != nil {
				return nil, err
			}
			fields[key] = m.object().fields[key]
		}
	}
	return mapValue(fields), r.spend(12)
}

func listRange(r *run, args []*Value) (*Value, error) {
	count, err := r.integer(args[0])
	if err != nil || count < 0 {
		return nil, cmp.Or(err, errors.New("the count is negative"))
	}
	if err := r.spend(min(count, MaxCost) * numberCost); err != nil {
		return nil, err
	}
	items := make([]*Value, count)
	for i := range items {
		items[i] = intValue(i)
	}
	return listValue(items), nil
}

func reverse(r *run, args []*Value) (*Value, error) {
	if args[0].kind == kindList {
		items := slices.Clone(args[0].list())
		slices.Reverse(items)
		return listValue(items), r.spend(len(items))
	}
	runes, err := r.runes(args[0])
	slices.Reverse(runes)
	return stringValue(string(runes)), err
}

func slice(r *run, items, bounds []*Value) (*Value, error) {
	start, errStart := r.integer(bounds[0])
	end, errEnd := r.integer(bounds[1])
	if err := cmp.Or(errStart, errEnd); err != nil {
		return nil, err
	}
	if start < 0 || start > end || end > len(items) {
		return nil, fmt.Errorf("the range is outside the list, which has %d items", len(items))
	}
	return listValue(items[start:end:end]), nil
}

func flatten(r *run, items, rest []*Value) (*Value, error) {
	depth, err := r.integerOr(rest, 1)
	if err != nil || depth < 0 {
		return nil, cmp.Or(err, errors.New("the depth is negative"))
	}
	flat, err := r.appendFlat(nil, items, depth)
	return listValue(flat), err
}

func (r *run) appendFlat(flat, items []*Value, depth int) (_ []*Value, err error) {
	if err := r.spend(len(items)); err != nil {
		return nil, err
	}
	for _, item := range items {
		if item.kind != kindList || depth == 0 {
			flat = append(flat, item)
		} else if flat, err = r.appendFlat(flat, item.list(), depth-1); err != nil {
			return nil, err
		}
	}
	return flat, nil
}

// sorted puts items in the order of their keys, and keeps the order of those with equal keys.
func (r *run) sorted(items, keys []*Value) (*Value, error) {
	before := r.spent
	order := make([]int, len(keys))
	for i, key := range keys {
		order[i] = i
		if key.kind != keys[0].kind {
			return nil, fmt.Errorf("a %s and a %s cannot be compared", keys[0].kind, key.kind)
		}
		if _, err := r.compare(key, key); err != nil {
			return nil, err
		}
	}
	// Charged in advance, so that the cost does not depend on how this version of Go sorts.
	if err := r.spend((r.spent - before + len(keys)) * (1 + bits.Len(uint(len(keys)))/2)); err != nil {
		return nil, err
	}
	slices.SortStableFunc(order, func(a, b int) int {
		var free run
		sign, _ := free.compare(keys[a], keys[b]) // each key was compared above
		return sign
	})
	result := make([]*Value, len(order))
	for i, from := range order {
		result[i] = items[from]
	}
	return listValue(result), nil
}

// set holds values by a text that equal ones share, so that few have to be compared.
type set map[string][]*Value

// add reports whether v was new.
func (s set) add(r *run, v *Value) (bool, error) {
	key, err := r.fingerprint(v, 2)
	if err != nil {
		return false, err
	}
	for _, other := range s[key] {
		if same, err := r.equal(v, other); same || err != nil {
			return false, err
		}
	}
	s[key] = append(s[key], v)
	return true, r.spend(4)
}

// fingerprint gives a text that equal values share. It looks only so many levels deep.
func (r *run) fingerprint(v *Value, levels int) (string, error) {
	var parts []*Value
	switch v.kind {
	case kindString:
		return v.text(), r.spend(1 + len(v.text())/bytesPerUnit)
	case kindNumber:
		n, err := r.number(v)
		if err != nil {
			return "", err
		}
		return n.rat.RatString(), r.spend(numberCost)
	case kindTimestamp:
		return strconv.FormatInt(v.time().UnixMilli(), 10), r.spend(1)
	case kindList:
		parts = v.list()
	case kindMap:
		for _, key := range v.object().keys() {
			parts = append(parts, v.object().fields[key])
		}
	}
	if err := r.spend(1 + len(parts)); err != nil || levels == 0 {
		return "", err
	}
	var text []byte
	for _, part := range parts {
		key, err := r.fingerprint(part, levels-1)
		if err != nil {
			return "", err
		}
		text = append(append(text, key...), ',')
	}
	return string(text), nil
}

// unique gives the items that are not in seen yet, and adds them to it.
func (r *run) unique(seen set, items []*Value) (kept []*Value, err error) {
	for _, item := range items {
		added, err := seen.add(r, item)
		if err != nil {
			return nil, err
		}
		if added {
			kept = append(kept, item)
		}
	}
	return kept, r.spend(4)
}

func distinct(r *run, items, _ []*Value) (*Value, error) {
	kept, err := r.unique(set{}, items)
	return listValue(kept), err
}

// overlap judges two lists by how many different values they share, and how many each has.
func overlap(judge func(shared, inFirst, inSecond int) bool) func(*run, []*Value) (*Value, error) {
	return onList(func(r *run, first, rest []*Value) (*Value, error) {
		if rest[0].kind != kindList {
			return nil, fmt.Errorf("a list is needed, not a %s", rest[0].kind)
		}
		seen := set{}
		a, errA := r.unique(seen, first)
		b, errB := r.unique(set{}, rest[0].list())
		onlyB, err := r.unique(seen, b)
		return boolValue(judge(len(b)-len(onlyB), len(a), len(b))), cmp.Or(errA, errB, err)
	})
}
