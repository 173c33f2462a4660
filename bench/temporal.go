package main

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"go.temporal.io/sdk/activity"
	temporal "go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

const (
	temporalQueue   = "bench"
	temporalPollers = 16
	temporalSlots   = 4096
)

// temporalSettings lift the rate limits, and let a worker take tasks with no trip through a queue.
var temporalSettings = []string{
	"system.enableEagerWorkflowStart=true", "system.enableActivityEagerExecution=true",
	"frontend.rps=1000000", "frontend.namespaceRPS=1000000", "frontend.namespaceCount=100000",
	"history.rps=1000000", "matching.rps=1000000",
	"frontend.persistenceMaxQPS=1000000", "history.persistenceMaxQPS=1000000", "matching.persistenceMaxQPS=1000000",
	"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1",
}

func temporalCommand(s setup, port int) *exec.Cmd {
	args := []string{"server", "start-dev", "--headless", "--ip", loopback, "--port", strconv.Itoa(port), "--log-level", "error"}
	if s.Synced {
		args = append(args, "--db-filename", "temporal.db", "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL")
	}
	for _, setting := range temporalSettings {
		args = append(args, "--dynamic-config-value", setting)
	}
	cmd := exec.Command(s.Program, args...)
	cmd.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=true", "DO_NOT_TRACK=1")
	return cmd
}

func startTemporal(ctx context.Context, r *rig) (runner, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	engine, err := r.spawn(temporalCommand(r.Setup, port), syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	var client temporal.Client
	err = engine.await(ctx, func() (err error) {
		if err := listening(address(port)); err != nil {
			return err
		}
		client, err = temporal.DialContext(ctx, temporal.Options{HostPort: address(port), Logger: temporallog.NewStructuredLogger(warnings())})
		return err
	})
	if err == nil {
		err = engine.await(ctx, func() error { return r.temporalWorker(client).Start() })
	}
	return func(ctx context.Context, o order) error {
		started, err := client.ExecuteWorkflow(ctx, temporal.StartWorkflowOptions{
			ID: o.id(), TaskQueue: temporalQueue, EnableEagerStart: true, WorkflowTaskTimeout: time.Minute,
		}, "saga", o)
		if err != nil {
			return err
		}
		var completed bool
		if err := started.Get(ctx, &completed); err != nil {
			return err
		}
		return o.checkEnd(completed)
	}, err
}

func (h *handlers) temporalWorker(client temporal.Client) worker.Worker {
	w := worker.New(client, temporalQueue, worker.Options{
		MaxConcurrentWorkflowTaskPollers: temporalPollers, MaxConcurrentActivityTaskPollers: temporalPollers,
		MaxConcurrentWorkflowTaskExecutionSize: temporalSlots, MaxConcurrentActivityExecutionSize: temporalSlots,
		DeadlockDetectionTimeout: time.Minute,
	})
	w.RegisterWorkflowWithOptions(temporalSaga, workflow.RegisterOptions{Name: "saga"})
	w.RegisterActivityWithOptions(h.do, activity.RegisterOptions{Name: "do"})
	w.RegisterActivityWithOptions(func(step int) error { h.undo(step); return nil }, activity.RegisterOptions{Name: "undo"})
	return w
}

func temporalSaga(ctx workflow.Context, o order) (bool, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	return runSaga(func(step int) (accepted bool, err error) {
		err = workflow.ExecuteActivity(ctx, "do", o, step).Get(ctx, &accepted)
		return accepted, err
	}, func(step int) error {
		return workflow.ExecuteActivity(ctx, "undo", step).Get(ctx, nil)
	})
}
