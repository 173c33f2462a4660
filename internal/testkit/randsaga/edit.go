package randsaga

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/saga"
)

// Edit returns a valid definition that is one to three edits away from another. Whether a saga can be migrated to it
// depends on how far that has come.
func (l Language) Edit(r *rand.Rand, d saga.Definition) saga.Definition {
	for edits := 1 + r.IntN(3); edits > 0; {
		next := d
		e := &editor{generator: &generator{Rand: r, Language: l, count: 10 * (2 + r.IntN(1000))}}
		e.copyList(&next.Steps, false)
		e.copyList(&next.OnFailure, true)
		if e.edit(); next.Validate() == nil {
			d, edits = next, edits-1
		}
	}
	return d
}

// editor changes a copy of a definition's lists of steps.
type editor struct {
	*generator
	lists []list
	// steps has each step's list and position.
	steps []position
}

type list struct {
	steps        *[]saga.Step
	afterFailure bool
}

type position struct {
	list
	index int
}

func (e *editor) copyList(steps *[]saga.Step, afterFailure bool) {
	*steps = slices.Clone(*steps)
	e.lists = append(e.lists, list{steps, afterFailure})
	for i := range *steps {
		s := &(*steps)[i]
		e.steps = append(e.steps, position{list{steps, afterFailure}, i})
		for _, children := range []*[]saga.Step{&s.Steps, &s.Parallel, &s.Race} {
			if len(*children) > 0 {
				e.copyList(children, afterFailure)
			}
		}
	}
}

func (e *editor) newStep(in list) saga.Step {
	return e.step(place{depth: 2, afterFailure: in.afterFailure, noPivot: in.afterFailure})
}

func (e *editor) insert(in list, s saga.Step) {
	*in.steps = slices.Insert(*in.steps, e.IntN(len(*in.steps)+1), s)
}

func (e *editor) edit() {
	at, other := pick(e.Rand, e.steps...), pick(e.Rand, e.lists...)
	s := &(*at.steps)[at.index]
	takeOut := func() saga.Step {
		taken := *s
		*at.steps = slices.Concat((*at.steps)[:at.index], (*at.steps)[at.index+1:])
		return taken
	}
	switch e.IntN(16) {
	case 0, 1:
		e.insert(other, e.newStep(other))
	case 2, 3:
		takeOut()
	case 4:
		e.insert(pick(e.Rand, at.list, other), takeOut())
	case 5:
		s.Name = "r" + strconv.Itoa(e.count)
	case 6, 7:
		name := s.Name
		*s = e.newStep(at.list)
		s.Name = name
	default:
		e.change(s)
	}
}

// change gives a step other settings. They need not fit its kind, since an edit that is not valid is drawn again.
func (e *editor) change(s *saga.Step) {
	service, _, _ := strings.Cut(s.Do, ".")
	undo := service + "." + Undo
	if s.Do == "" {
		undo = pick(e.Rand, Services()...) + "." + Cleanup
	}
	c := *cmp.Or(s.Compensate, &saga.Compensation{Do: undo})
	switch kind := e.IntN(10); {
	case kind == 0 && s.Do != "":
		service = pick(e.Rand, Services()...)
		if s.Do = service + "." + Do; s.Compensate != nil && c.Do != "" {
			c.Do, s.Compensate = service+"."+Undo, &c
		}
	case kind < 3 && s.Saga == "":
		s.With = map[string]any{"edit": e.count}
	case kind == 3 && s.Saga == "":
		s.Compensate = pick(e.Rand, nil, &saga.Compensation{None: true}, &saga.Compensation{Do: undo}, &saga.Compensation{Emit: e.event()})
	case kind == 4 && s.Saga == "":
		c.With, s.Compensate = map[string]any{"edit": e.count, "of": "${output}"}, &c
	case kind == 5 && s.Saga == "":
		c.OnError, s.Compensate = pick(e.Rand, "", saga.Continue), &c
	case kind == 6 && s.Await != nil:
		s.Await = nil
	case kind == 6:
		s.Await = e.await("")
	case kind == 7:
		s.Pivot = !s.Pivot
	default:
		s.OnError = pick(e.Rand, saga.OnError{}, e.onError(true), e.onError(true))
	}
}
