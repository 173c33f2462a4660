package bridge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/internal/text/document"
	"github.com/sagajet/sagajet/internal/text/suggest"
	"github.com/sagajet/sagajet/saga"
)

// LintSagas is saga.Lint that also checks the definitions against the services that have Endpoints.
func LintSagas(filename string, data []byte, services ...Config) (valid []saga.Definition, problems []saga.Problem) {
	definitions, problems := saga.Lint(filename, data)
	if len(services) == 0 {
		return definitions, problems
	}
	c := &comparison{endpoints: map[string]map[string]uses{}, report: document.Report{File: filename}}
	for _, config := range services {
		b := newBuilder(config, false)
		for name := range config.Endpoints {
			c.endpoints[config.Service] = with(c.endpoints[config.Service], name, b.endpoint(nil, name).uses)
		}
	}
	trees := (&document.Report{File: filename}).Read(data)
	for _, d := range definitions {
		c.tree = trees[slices.IndexFunc(trees, func(n *document.Node) bool { return defines(n, d.Name) })]
		c.unknown = d.Defaults.Compensate.Unknown
		before := c.report.Mistakes
		c.steps(place{"steps"}, d.Steps)
		c.steps(place{"on_failure"}, d.OnFailure)
		if c.report.Mistakes == before {
			valid = append(valid, d)
		}
	}
	for _, p := range c.report.Problems {
		problems = append(problems, saga.Problem(p))
	}
	slices.SortStableFunc(problems, func(a, b saga.Problem) int { return a.Line - b.Line })
	return valid, problems
}

func defines(tree *document.Node, name string) bool {
	f := tree.Field("name")
	return f != nil && strings.TrimSpace(f.Value.Text) == name
}

// comparison holds the definitions of one file against services.
type comparison struct {
	// endpoints are by service, and then by action.
	endpoints map[string]map[string]uses
	report    document.Report
	// tree and unknown are the source and the default of the definition in hand.
	tree    *document.Node
	unknown saga.Unknown
}

func (c *comparison) steps(list place, steps []saga.Step) {
	for i, step := range steps {
		at := list.to(strconv.Itoa(i))
		c.steps(at.to("steps"), step.Steps)
		c.steps(at.to("parallel"), step.Parallel)
		c.steps(at.to("race"), step.Race)
		if do := c.find(at.to("do"), step, step.Do); do.undoOnly != "" {
			c.note(at.to("do"), step, saga.Problem{
				Message: fmt.Sprintf("%s reads %s, which only a compensation has", step.Do, do.undoOnly), Hint: "use it in compensate, or have it read input",
			})
		}
		undo := step.Compensate
		if undo == nil {
			continue
		}
		switch reads := c.find(at.to("compensate"), step, undo.Do); {
		case step.Do == "" && reads.undoOnly != "":
			c.note(at.to("compensate"), step, saga.Problem{
				Message: fmt.Sprintf("%s reads %s, which only the compensation of a do step has", undo.Do, reads.undoOnly),
				Hint:    "have it read input, and give that in the compensation's with",
			})
		case reads.needsOutput && cmp.Or(undo.Unknown, c.unknown) != saga.Resolve:
			c.note(at.to("compensate"), step, saga.Problem{
				Message: fmt.Sprintf("%s needs the step's output, so it fails with effect_unknown if the response of %s is lost", undo.Do, step.Do),
				Hint:    "add unknown: resolve to the compensation, or have it find the effect by step_key", Warning: true,
			})
		}
	}
}

// find refuses an action that its service does not have.
func (c *comparison) find(at place, step saga.Step, target string) uses {
	service, action, _ := strings.Cut(target, ".")
	actions := c.endpoints[service]
	found, ok := actions[action]
	if actions != nil && !ok {
		c.note(at, step, saga.Problem{
			Message: fmt.Sprintf("the service %s has no action %q", service, action), Hint: suggest.Hint(action, slices.Sorted(maps.Keys(actions)), "it has"),
		})
	}
	return found
}

func (c *comparison) note(at place, step saga.Step, p saga.Problem) {
	position, _ := c.tree.Locate(at)
	p.Line, p.Column, p.Message = position.Line, position.Column, "step "+step.Name+": "+p.Message
	c.report.Add(document.Problem(p))
}
