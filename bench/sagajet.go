package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/pgxguard"
	"github.com/sagajet/sagajet/saga"
)

// Each guard has a service, and a saga of the same name.
const (
	servicePlain     = "plain"
	serviceForgetful = "forgetful"
	serviceKV        = "guarded"
	serviceSQL       = "ledger"
)

// forgetfulStore keeps nothing. An unguarded action may not have a compensation, so this is how one runs with no guard.
type forgetfulStore struct{}

func (forgetfulStore) Load(context.Context, string) ([]byte, uint64, error) { return nil, 0, nil }

func (forgetfulStore) Swap(_ context.Context, _ string, _ []byte, revision uint64, _ time.Time) (uint64, error) {
	return revision + 1, nil
}

func serviceFor(variant string, w workload) string {
	switch {
	case variant == variantUnguarded && w == compensate:
		return serviceForgetful
	case variant == variantUnguarded:
		return servicePlain
	case w == postgres:
		return serviceSQL
	}
	return serviceKV
}

func hasUndo(service string, step int) bool { return service != servicePlain && step != lastStep }

func definitions() (list []saga.Definition) {
	for _, service := range []string{servicePlain, serviceForgetful, serviceKV, serviceSQL} {
		definition := saga.Definition{Name: service}
		for step := range stepCount {
			s := saga.Step{Name: stepName(step), Do: service + "." + stepName(step)}
			if hasUndo(service, step) {
				s.Compensate = &saga.Compensation{Do: service + "." + undoName(step)}
			}
			definition.Steps = append(definition.Steps, s)
		}
		list = append(list, definition)
	}
	return list
}

func startSagajet(ctx context.Context, r *rig) (runner, error) {
	s := server{Dir: filepath.Join(r.Dir, "sagajet"), Synced: r.Setup.Synced, Coordinates: true, Profile: r.profilePath("engine")}
	if r.Setup.Variant != variantApart {
		_, run, err := r.runSagajet(ctx, s)
		return run, err
	}
	js, _, err := r.startServer(ctx, server{Dir: s.Dir, Synced: s.Synced})
	if err != nil {
		return nil, err
	}
	s.Dir, s.Address = "", js.Conn().ConnectedAddr()
	_, run, err := r.runSagajet(ctx, s)
	return run, err
}

func (r *rig) runSagajet(ctx context.Context, s server) (jetstream.JetStream, runner, error) {
	js, engine, err := r.startServer(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	c, err := client.New(js, client.Config{})
	if err != nil {
		return nil, nil, err
	}
	r.onStop(c.Close)
	if err := engine.await(ctx, func() error { return hasDefinitions(ctx, c) }); err != nil {
		return nil, nil, err
	}
	served := map[string]bool{}
	for _, w := range r.workloads() {
		if service := serviceFor(r.Setup.Variant, w); !served[service] {
			served[service] = true
			if err := r.serveSteps(ctx, js, service); err != nil {
				return nil, nil, err
			}
		}
	}
	return js, func(ctx context.Context, o order) error {
		ended, err := c.Run(ctx, client.StartRequest{Name: serviceFor(r.Setup.Variant, o.Workload), ID: o.id(), Input: o})
		if err != nil {
			return err
		}
		if ended.Status != events.Completed && ended.Status != events.Compensated {
			return fmt.Errorf("saga %s is %s: %w", o.id(), ended.Status, ended.Err())
		}
		return o.checkEnd(ended.Status == events.Completed)
	}, nil
}

func hasDefinitions(ctx context.Context, c *client.Client) error {
	stored, err := c.Definitions(ctx)
	if err == nil && len(stored) < len(definitions()) {
		return errors.New("the sagas are not defined yet")
	}
	return err
}

func (r *rig) serveSteps(ctx context.Context, js jetstream.JetStream, service string) (err error) {
	config := participant.Config{Service: service, Logger: warnings()}
	switch service {
	case serviceForgetful:
		config.Store = forgetfulStore{}
	case serviceSQL:
		if config.Store, err = pgxguard.New(r.ledger.pool, pgxguard.Config{CreateSchema: true}); err != nil {
			return err
		}
	}
	var actions []participant.Handler
	for step := range stepCount {
		if service == serviceSQL {
			actions = append(actions, rowAction(step))
		} else {
			actions = append(actions, r.noOpAction(service, step))
		}
	}
	p, err := participant.New(js, config, actions...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	var failure error
	go func() { failure = p.Run(ctx); close(ended) }()
	r.onStop(func() { cancel(); <-ended })
	select {
	case <-p.Ready():
		return nil
	case <-ended:
		return fmt.Errorf("service %s ended: %w", service, cmp.Or(failure, ctx.Err()))
	}
}

func (h *handlers) noOpAction(service string, step int) participant.Handler {
	action := participant.Action[order, bool]{
		Name: stepName(step), Unguarded: service == servicePlain,
		Do: func(ctx context.Context, call participant.Call[order]) (bool, error) {
			accepted, err := h.do(ctx, call.Input, step)
			if err == nil && !accepted {
				return false, participant.Decline("declined", "declined")
			}
			return accepted, err
		},
	}
	if hasUndo(service, step) {
		action.UndoName = undoName(step)
		action.Undo = func(context.Context, participant.UndoCall[order, bool]) (bool, error) {
			h.undo(step)
			return true, nil
		}
	}
	return action
}

func rowAction(step int) participant.Handler {
	action := pgxguard.TxAction[order, bool]{
		Name: stepName(step),
		Do: func(ctx context.Context, tx pgx.Tx, call participant.Call[order]) (bool, error) {
			_, err := tx.Exec(ctx, updateRow, account(call.Input, step))
			return true, err
		},
	}
	if hasUndo(serviceSQL, step) {
		action.UndoName = undoName(step)
		action.Undo = func(ctx context.Context, tx pgx.Tx, call participant.UndoCall[order, bool]) (bool, error) {
			_, err := tx.Exec(ctx, restoreRow, account(call.Input, step))
			return true, err
		}
	}
	return action
}
