package main

import "github.com/sagajet/sagajet/saga"

type schemaCmd struct{}

func (schemaCmd) Help() string {
	return `Editors use it to complete and check definitions.

Examples:

	coordinator schema > saga.schema.json`
}

func (schemaCmd) Run(e *env) error {
	_, err := e.out.Write(saga.Schema())
	return err
}
