package main

import "github.com/sagajet/sagajet/internal/ops/report"

type versionCmd struct{}

func (versionCmd) Help() string {
	return `Examples:

	coordinator version --json`
}

func (versionCmd) Run(e *env) error {
	build := report.ThisBuild()
	if e.json {
		return e.printJSON(build)
	}
	e.printf("coordinator %s, built with %s", build.Version, build.Go)
	return nil
}
