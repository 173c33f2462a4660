package main

import (
	"context"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// startDBOS gives DBOS the ledger's pool, so that a transactional step and its checkpoint are one commit.
func startDBOS(ctx context.Context, r *rig) (runner, error) {
	r.engine = []int{r.Postgres.PID}
	app, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", ApplicationVersion: "1", SystemDBPool: r.ledger.pool, Logger: warnings()})
	if err != nil {
		return nil, err
	}
	rows, err := dbos.NewDataSource(app, r.ledger.pool)
	if err != nil {
		return nil, err
	}
	workflow := func(ctx dbos.Context, o order) (bool, error) { return r.dbosSaga(ctx, rows, o) }
	dbos.RegisterWorkflow(app, workflow, dbos.WithWorkflowName("saga"))
	if err := dbos.Launch(app); err != nil {
		return nil, err
	}
	return func(ctx context.Context, o order) error {
		ended := make(chan error, 1) // its calls cannot be given up without cancelling the workflow
		go func() { ended <- runWorkflow(app, workflow, o) }()
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}, nil
}

func runWorkflow(app dbos.Context, workflow dbos.Workflow[order, bool], o order) error {
	handle, err := dbos.RunWorkflow(app, workflow, o, dbos.WithWorkflowID(o.id()))
	if err != nil {
		return err
	}
	completed, err := handle.GetResult()
	if err != nil {
		return err
	}
	return o.checkEnd(completed)
}

func (h *handlers) dbosSaga(ctx dbos.Context, rows *dbos.DataSource, o order) (bool, error) {
	return runSaga(func(step int) (bool, error) {
		name := dbos.WithStepName(stepName(step))
		if o.Workload != postgres {
			return dbos.RunAsStep(ctx, func(ctx context.Context) (bool, error) { return h.do(ctx, o, step) }, name)
		}
		return dbos.RunAsTransaction(ctx, rows, func(ctx context.Context, tx dbos.Tx) (bool, error) {
			_, err := tx.Exec(ctx, updateRow, account(o, step))
			return true, err
		}, name)
	}, func(step int) error {
		_, err := dbos.RunAsStep(ctx, func(context.Context) (bool, error) { h.undo(step); return true, nil }, dbos.WithStepName(undoName(step)))
		return err
	})
}
