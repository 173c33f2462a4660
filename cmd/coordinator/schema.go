package main

import (
	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/saga"
)

type schemaCmd struct {
	Service bool `help:"Print that of a service file."`
}

func (schemaCmd) Help() string {
	return `Editors use it to complete and check definitions.

Examples:

	coordinator schema > saga.schema.json
	coordinator schema --service > service.schema.json`
}

func (c schemaCmd) Run(e *env) error {
	schema := saga.Schema
	if c.Service {
		schema = bridge.Schema
	}
	_, err := e.out.Write(schema())
	return err
}
