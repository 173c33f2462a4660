package main

import (
	"cmp"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/ops/filters"
)

type filterFlags struct {
	Status  []string `placeholder:"STATUS" predictor:"status" help:"Any of running, compensating, stuck, completed, compensated and abandoned."`
	Name    string   `placeholder:"NAME" help:"The name of the definition."`
	Service string   `placeholder:"SERVICE" help:"The service that a saga waits for, is stuck on or failed at."`
	Action  string   `placeholder:"ACTION" help:"Likewise the action, or service.action."`
	Code    string   `placeholder:"CODE" help:"The code of the original error or of the compensation's."`
	Search  string   `placeholder:"TEXT" help:"A part of the id."`
	Since   string   `placeholder:"WHEN" help:"Changed within a duration such as 2h, or since a time."`
	Label   []string `sep:"none" placeholder:"NAME=VALUE" help:"Has this label. It may be repeated."`
	Version string   `placeholder:"VERSION" help:"The version of the definition."`
	Parent  string   `placeholder:"ID" help:"A child of this saga."`
	Waiting string   `placeholder:"SIGNAL|STEP" help:"Waits for this signal, or at this step."`
	Failing bool     `help:"Unfinished, and its last attempt erred."`
	Owed    bool     `help:"Something is owed."`
	Paused  bool     `help:"Paused."`
	Sending bool     `help:"Ended, and still has a void or a recheck to send."`
}

func (f filterFlags) filter() (filter client.Filter, err error) {
	filter = client.Filter{
		Status: filters.List[events.Status](f.Status), Name: f.Name, Service: f.Service, Action: f.Action, Code: f.Code,
		Search: f.Search, Owed: f.Owed, Paused: f.Paused, Sending: f.Sending, Version: f.Version, Parent: f.Parent, Waiting: f.Waiting, Failing: f.Failing,
	}
	var labelErr error
	filter.Labels, labelErr = filters.Labels(f.Label)
	filter.Since, err = filters.Since(f.Since)
	if err = cmp.Or(err, labelErr, filter.Check()); err != nil {
		return filter, usageError{err}
	}
	return filter, nil
}
