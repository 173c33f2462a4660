package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// lookEvery is how often --watch reads the files. Unlike a watch on a directory, that sees a mounted volume's swapped links.
const lookEvery = 500 * time.Millisecond

// reloader reads serve's definitions again on SIGHUP, and with watch when their files change.
type reloader struct {
	paths []string
	// services are the described ones, which definitions are checked against.
	services []bridge.Config
	watch    bool
	log      *slog.Logger
	hangups  chan os.Signal
	failed   prometheus.Gauge
	// loaded is the fingerprint of the files that were last read.
	loaded string
}

// newReloader is called before the files are first read, so that no change is missed, and no early SIGHUP kills.
func newReloader(paths []string, services []bridge.Config, watch bool, log *slog.Logger, registry prometheus.Registerer) *reloader {
	r := &reloader{paths: paths, services: services, watch: watch, log: log, hangups: make(chan os.Signal, 1), failed: prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "sagajet_reload_failed", Help: "1 while the definitions' files, as last read, could not be used.",
	})}
	registry.MustRegister(r.failed)
	signal.Notify(r.hangups, syscall.SIGHUP)
	if watch {
		r.loaded = r.fingerprint()
	}
	return r
}

func (r *reloader) serving(c *coordinator.Coordinator) service {
	return service{name: "reloading", ready: func() bool { return true }, run: func(ctx context.Context) error {
		var looks <-chan time.Time
		if r.watch {
			looks = time.Tick(lookEvery)
		}
		for last := r.loaded; ; {
			select {
			case <-ctx.Done():
				return nil
			case <-r.hangups:
				r.reload(ctx, c)
			case <-looks:
				// A file that is being written may be valid and yet incomplete, so it has to look the same twice.
				now := r.fingerprint()
				if now == last && now != r.loaded {
					r.loaded = now
					r.reload(ctx, c)
				}
				last = now
			}
		}
	}}
}

func (r *reloader) fingerprint() string {
	sum := sha256.New()
	for _, path := range r.paths {
		files, err := definitionFiles(path)
		fmt.Fprintln(sum, err)
		for _, file := range files {
			data, err := os.ReadFile(file)
			fmt.Fprintln(sum, file, sha256.Sum256(data), err)
		}
	}
	return string(sum.Sum(nil))
}

func (r *reloader) reload(ctx context.Context, c *coordinator.Coordinator) {
	definitions, problems := checkDefinitions(r.paths, r.services...)
	var err error
	for _, p := range problems {
		if p.Warning {
			r.log.Warn(p.String())
		} else {
			err = errors.Join(err, errors.New(p.String()))
		}
	}
	if err == nil {
		err = c.Reload(ctx, definitions)
		if err != nil && !jet.IsPermanent(err) {
			r.loaded = "" // the files are fine, so --watch tries again
		}
	}
	if err != nil {
		r.failed.Set(1)
		r.log.Error("the definitions were not reloaded, and the running ones stay", "error", err)
		return
	}
	r.failed.Set(0)
	r.log.Info("reloaded the definitions", "sagas", len(definitions))
}
