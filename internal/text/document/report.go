package document

import (
	"cmp"
	"fmt"
	"slices"
)

// Problem is a mistake or a warning. It converts to saga.Problem, which documents the fields.
type Problem struct {
	File          string
	Line, Column  int
	Message, Hint string
	Warning       bool
}

// MaxProblems bounds the mistakes, and the warnings, that one file yields.
const MaxProblems = 500

// Report collects the problems of one file, or of one definition written in Go.
type Report struct {
	File               string
	Problems           []Problem
	Mistakes, Warnings int
	// Canonical says that the canonical form is being read, whose text is taken exactly as it is.
	Canonical bool
	// Synonyms give our word for a key that other tools call otherwise.
	Synonyms map[string]string
}

// Full reports whether further mistakes are passed over.
func (r *Report) Full() bool { return r.Mistakes > MaxProblems }

// Add notes a problem, once.
func (r *Report) Add(p Problem) {
	p.File = r.File
	if r.Full() || (p.Warning && r.Warnings >= MaxProblems) {
		return
	}
	if p.Warning {
		r.Warnings++
	} else if r.Mistakes++; r.Full() {
		p.Message, p.Hint = fmt.Sprintf("there are more than %d mistakes", MaxProblems), "mend these, and check again"
	}
	if !slices.Contains(r.Problems, p) { // an alias repeats its anchor's
		r.Problems = append(r.Problems, p)
	}
}

// Refuse notes a mistake.
func (r *Report) Refuse(at Position, hint, format string, args ...any) {
	r.Add(Problem{Line: at.Line, Column: at.Column, Message: fmt.Sprintf(format, args...), Hint: hint})
}

// Sort puts the problems in the order of the file.
func (r *Report) Sort() {
	slices.SortStableFunc(r.Problems, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
}
