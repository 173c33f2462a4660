package expr

import (
	"fmt"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/edition"
)

const (
	// MaxCost bounds one evaluation. A unit is about one operation, or 16 bytes of text.
	MaxCost        = 500_000
	maxResultBytes = 4 << 20
)

var (
	errCost     = fmt.Errorf("the expression is too costly: it takes more than %d operations", MaxCost)
	errTooLarge = fmt.Errorf("%w: the result has more than %d MiB", events.ErrLimit, maxResultBytes>>20)
)

// Scope gives the variables of an evaluation.
type Scope interface {
	// Var gives a variable other than steps and errors. "saga.started" is one of its own, and so is [Seed].
	Var(name string) (*Value, bool)
	// Member gives one member of the group "steps" or "errors".
	Member(group, name string) (*Value, bool)
	// Members names a group's members, in any order.
	Members(group string) []string
}

// ruled is a Scope that may keep an earlier edition's rules. Any other has the newest.
type ruled interface{ Edition() int }

// run is the state of one evaluation.
type run struct {
	scope Scope
	// spent never counts lazy parsing: what is cached differs between a live run and its replay.
	spent int
	// locals holds the variables of the macros under way, outermost first.
	locals []*Value
	// turns holds the position of each loop under way, outermost first.
	turns []int
	// seen spares a loop from asking the scope again, which may build a value anew each time.
	seen map[[2]string]*Value
}

// node is a compiled expression.
type node func(*run) (*Value, error)

// firstRules reports whether what failed in the first edition must still fail, and in the same words, so that a
// history that holds the failure verifies.
func (r *run) firstRules() bool {
	s, ok := r.scope.(ruled)
	return ok && s.Edition() < edition.Second
}

// firstEdition is a scope with the first edition's rules, and no variables.
type firstEdition struct{ Scope }

func (firstEdition) Edition() int { return edition.First }

func (r *run) spend(cost int) error {
	if r.spent += cost; r.spent > MaxCost {
		return errCost
	}
	return nil
}

const bytesPerUnit = 16

func (r *run) spendBytes(n int) error { return r.spend(n / bytesPerUnit) }

// lookup gives a group's member, or a variable if group is empty. It gives nil for one that is absent.
func (r *run) lookup(group, name string) (*Value, error) {
	key := [2]string{group, name}
	v, ok := r.seen[key]
	if ok || r.scope == nil {
		return v, nil
	}
	if group == "" {
		v, ok = r.scope.Var(name)
	} else {
		v, ok = r.scope.Member(group, name)
	}
	switch {
	case !ok:
		return nil, nil
	case v == nil:
		v = null
	case !v.valid():
		return nil, fmt.Errorf("%s is not valid JSON", name)
	}
	if len(r.locals) > 0 {
		if r.seen == nil {
			r.seen = map[[2]string]*Value{}
		}
		r.seen[key] = v
	}
	return v, nil
}

// group gives all of steps or errors as a map.
func (r *run) group(group string) (*Value, error) {
	fields := map[string]*Value{}
	if r.scope == nil {
		return mapValue(fields), nil
	}
	for _, name := range r.scope.Members(group) {
		v, err := r.lookup(group, name)
		if err != nil {
			return nil, err
		}
		if v != nil {
			fields[name] = v
		}
	}
	return mapValue(fields), r.spend(4 * len(fields))
}
