package main

import (
	"github.com/sagajet/sagajet/client"
)

const embeddedServerName = "sagajet-embedded"

type defineCmd struct {
	Files         []string `arg:"" name:"file" predictor:"file" help:"YAML or JSON files, directories of them, or - for standard input."`
	CreateStreams bool     `env:"SAGAJET_CREATE_STREAMS" help:"Make a stream for each subject of 'on' or 'emit' that has none. The default on the embedded server."`
}

func (defineCmd) Help() string {
	return `Sagas in flight keep the version that they started with. If one definition is refused, none is stored.

Examples:

	coordinator define transfer.yaml
	coordinator define --create-streams sagas/`
}

func (c *defineCmd) Run(e *env) error {
	definitions, err := e.readDefinitions(c.Files...)
	if err != nil {
		return err
	}
	sagas, err := e.client()
	if err != nil {
		return err
	}
	embedded := e.js.Conn().ConnectedServerName() == embeddedServerName
	defined, err := sagas.Define(e.ctx, client.DefineRequest{
		Definitions: definitions, CreateStreams: c.CreateStreams || embedded, Warn: func(text string) { e.remark("warning: %s", text) },
	})
	for _, d := range defined {
		switch {
		case e.json:
			_ = e.printJSON(d) // close reports a failed write
		case d.Changed:
			e.printf("defined %s, version %s", d.Name, d.Version)
		default:
			e.printf("%s is unchanged, version %s", d.Name, d.Version)
		}
	}
	return err
}
