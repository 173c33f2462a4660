package main

import "strings"

type graphCmd struct {
	Files []string `arg:"" name:"file" predictor:"file" help:"YAML or JSON files, directories of them, or - for standard input."`
}

func (graphCmd) Help() string {
	return `Dotted arrows lead to compensations. It needs no server.

Examples:

	coordinator graph checkout.yaml > checkout.mmd`
}

func (c *graphCmd) Run(e *env) error {
	definitions, err := e.readDefinitions(c.Files...)
	for i, d := range definitions {
		if e.json {
			_ = e.printJSON(map[string]string{"name": d.Name, "mermaid": d.Mermaid()}) // close reports a failed write
			continue
		}
		if i > 0 {
			e.printf("")
		}
		e.printf("%s", strings.TrimRight(d.Mermaid(), "\n"))
	}
	return err
}
