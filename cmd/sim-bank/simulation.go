package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/internal/testkit/bank"
)

type simulation struct {
	options
	stdout, stderr io.Writer

	log       *slog.Logger
	banks     *bank.Banks
	processes map[string]*process
	// fresh says that nothing is left of an earlier run, so that ids can be short.
	fresh bool

	ended             atomic.Int64
	restarts, crashes int
}

func (s *simulation) run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	level := slog.LevelError // the faults would fill the screen with warnings
	if s.BanksOnly {
		level = slog.LevelInfo
	}
	s.log = slog.New(slog.NewTextHandler(s.stderr, &slog.HandlerOptions{Level: level}))
	s.banks = &bank.Banks{
		Ledger: bank.NewMemoryLedger(), Faults: bank.Faults{Level: s.Faults, Seed: s.Seed},
		Namespace: s.NATS.Namespace, NoTombstones: s.NoTombstones, Logger: s.log,
	}
	if s.DB != "" {
		ledger, err := bank.OpenSQLLedger(ctx, s.DB)
		if err != nil {
			return err
		}
		defer ledger.Close()
		s.banks.Ledger = ledger
	}
	if outside, _ := s.NATS.NamesServer(); !outside {
		user, password, token := s.NATS.Login()
		server, err := embedded.Start(embedded.Config{Dir: s.Data, User: user, Password: password, Token: token})
		if err != nil {
			return err
		}
		defer server.Close()
		s.NATS.Server, s.fresh = server.URL(), s.DB == "" && s.Data == ""
	}
	defer s.stopProcesses()
	if err := s.startProcesses(ctx, fail); err != nil {
		return err
	}
	if s.BanksOnly {
		s.log.Info("the banks are open", "faults", s.Faults)
		<-ctx.Done()
		return unlessInterrupted(ctx)
	}
	if err := s.transferAndAudit(ctx); ctx.Err() == nil || err == nil || errors.Is(err, errAudit) {
		return err
	}
	return context.Cause(ctx)
}

func unlessInterrupted(ctx context.Context) error {
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (s *simulation) startProcesses(ctx context.Context, fail func(error)) error {
	s.processes = map[string]*process{}
	start := func(name string, run func(context.Context, jetstream.JetStream, func()) error) error {
		p := &process{name: name, run: run, failed: func(err error) { fail(fmt.Errorf("%s: %w", name, err)) }}
		p.connect = func(name string) (jetstream.JetStream, error) {
			if s.BanksOnly {
				return s.NATS.Await(ctx, "sim-bank "+name, s.log)
			}
			return s.NATS.Connect("sim-bank " + name)
		}
		s.processes[name] = p
		return p.start(ctx)
	}
	if !s.NoCoordinator && !s.BanksOnly {
		if err := start(theCoordinator, s.coordinate); err != nil {
			return err
		}
	}
	for _, service := range bank.Services {
		if s.NoBanks {
			break
		}
		err := start(service, func(ctx context.Context, js jetstream.JetStream, ready func()) error {
			return s.banks.Serve(ctx, js, service, ready)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) stopProcesses() {
	var stops sync.WaitGroup
	for _, p := range s.processes {
		stops.Go(func() { p.stop(false) })
	}
	stops.Wait()
}

func (s *simulation) coordinate(ctx context.Context, js jetstream.JetStream, ready func()) error {
	c, err := coordinator.New(js, coordinator.Config{Namespace: s.NATS.Namespace, ID: "sim-bank", Logger: s.log})
	if err != nil {
		return err
	}
	go func() {
		select {
		case <-c.Ready():
			ready()
		case <-ctx.Done():
		}
	}()
	return c.Run(ctx)
}

func (s *simulation) transferAndAudit(ctx context.Context) error {
	js, err := s.NATS.Connect("sim-bank")
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	sagas, err := s.define(ctx, js)
	if err != nil {
		return err
	}
	defer sagas.Close()
	inspector, err := s.openInspector(ctx, js)
	if err != nil {
		return err
	}
	defer inspector.close()
	report, err := s.transfer(ctx, sagas)
	if err != nil {
		return err
	}
	if err := s.print(report); err != nil {
		return err
	}
	inspector.leaveOpen(s.stderr)
	if report.Violations > 0 {
		return errAudit
	}
	return nil
}

func (s *simulation) define(ctx context.Context, js jetstream.JetStream) (*client.Client, error) {
	definitions, err := bank.Definitions()
	if err != nil {
		return nil, err
	}
	sagas, err := client.New(js, client.Config{Namespace: s.NATS.Namespace})
	if err == nil {
		_, err = sagas.Define(ctx, client.DefineRequest{Definitions: definitions})
	}
	return sagas, err
}

func (s *simulation) transfer(ctx context.Context, sagas *client.Client) (report bank.Report, err error) {
	ledger := s.banks.Ledger
	before, err := ledger.Money(ctx)
	if err != nil {
		return report, err
	}
	advance := s.announce()
	load := bank.Load{
		Client: sagas, Faults: s.banks.Faults, Prefix: "t-", Transfers: s.Transfers, InFlight: s.InFlight, Rate: s.Rate,
		Ended: func() {
			s.ended.Add(1)
			advance()
		},
	}
	if !s.fresh {
		load.Prefix = "t" + strconv.FormatInt(time.Now().UnixMilli(), 36) + "-"
	}
	var took time.Duration
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return s.upset(running) })
	group.Go(func() error {
		defer func(began time.Time) { took = time.Since(began) }(time.Now())
		return load.Run(running)
	})
	if err := group.Wait(); err != nil {
		return report, err
	}
	for !s.banks.Quiet() && ctx.Err() == nil { // a command that is still held up could yet do harm
		time.Sleep(20 * time.Millisecond)
	}
	report, err = load.Audit(ctx, ledger, before)
	report.SagasPerSecond = math.Round(10*float64(s.Transfers)/took.Seconds()) / 10
	return report, err
}
