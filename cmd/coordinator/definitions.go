package main

import (
	"fmt"
	"slices"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/text/suggest"
	"github.com/sagajet/sagajet/saga"
)

type definitionsCmd struct {
	Name string `arg:"" optional:"" help:"Print this definition, as JSON."`
}

func (definitionsCmd) Help() string {
	return `It shows the versions that new sagas get, those that Go programs have defined included.

Examples:

	coordinator definitions
	coordinator definitions checkout | coordinator graph -`
}

func (c *definitionsCmd) Run(e *env) error {
	sagas, err := e.client()
	if err != nil {
		return err
	}
	definitions, err := sagas.Definitions(e.ctx)
	switch {
	case err != nil:
		return err
	case c.Name != "":
		return c.printOne(e, definitions)
	case len(definitions) == 0:
		e.remark("no saga is defined")
		return nil
	}
	rows := [][]cell{heading("NAME", "VERSION")}
	for _, d := range definitions {
		if e.json {
			_ = e.printJSON(map[string]any{"name": d.Name, "version": d.Version(), "definition": d}) // close reports a failed write
		}
		rows = append(rows, []cell{plain(d.Name), plain(d.Version())})
	}
	if !e.json {
		e.printTable(rows)
	}
	return nil
}

func (c *definitionsCmd) printOne(e *env, definitions []saga.Definition) error {
	var names []string
	for _, d := range definitions {
		names = append(names, d.Name)
	}
	if i := slices.Index(names, c.Name); i >= 0 {
		return e.printJSON(definitions[i])
	}
	hint := "no saga is defined"
	if len(names) > 0 {
		hint = suggest.Hint(c.Name, names, "defined:")
	}
	return fmt.Errorf("%w %.80q; %s", client.ErrUnknownSaga, c.Name, hint)
}
