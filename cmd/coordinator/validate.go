package main

import (
	"strings"

	"github.com/sagajet/sagajet/internal/ops/report"
)

type validateCmd struct {
	Files  []string `arg:"" name:"file" predictor:"file" help:"YAML or JSON files, directories of them, or - for standard input."`
	Strict bool     `help:"Fail on a warning too."`
}

func (validateCmd) Help() string {
	return `It needs no server.

Examples:

	coordinator validate transfer.yaml
	coordinator validate --strict sagas/`
}

func (c *validateCmd) Run(e *env) (err error) {
	found := report.Validation(checkDefinitions(c.Files))
	if e.json {
		err = e.printJSON(found)
	} else {
		for _, p := range found.Problems {
			e.remark("%s", p)
		}
		for _, s := range found.Sagas {
			e.printf("%s is valid (version %s)", s.Name, s.Version)
			for _, schedule := range s.Schedules {
				var ticks []string
				for _, tick := range schedule.Next {
					ticks = append(ticks, tick.Format(stamp))
				}
				e.printf("  %q in %s ticks next at %s", schedule.Cron, schedule.Zone, strings.Join(ticks, ", "))
			}
		}
	}
	if !found.Valid || (c.Strict && len(found.Problems) > 0) {
		return exitCode(exitFailed)
	}
	return err
}
