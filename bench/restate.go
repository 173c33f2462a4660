package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/ingress"
	restateserver "github.com/restatedev/sdk-go/server"
)

// restateConfig yields to the RESTATE_… variables of the environment, for trying other settings.
const restateConfig = `
base-dir = "restate"
listen-mode = "tcp"
bind-address = %[1]q
advertised-address = "http://%[1]s/"
disable-telemetry = true
disable-prometheus = true
log-filter = "warn"
default-num-partitions = 1
default-journal-retention = "0s"
rocksdb-perf-level = "disable"

[admin]
bind-address = %[2]q
disable-web-ui = true

[ingress]
bind-address = %[3]q

[worker]
max-command-batch-size = 256

[worker.storage]
rocksdb-disable-statistics = true

[log-server]
rocksdb-disable-statistics = true
rocksdb-disable-wal-compression = true
rocksdb-disable-wal-fsync = %[4]t
`

func startRestate(ctx context.Context, r *rig) (runner, error) {
	addresses, err := freeAddresses(3)
	if err != nil {
		return nil, err
	}
	node, admin, front := addresses[0], addresses[1], addresses[2]
	config := filepath.Join(r.Dir, "restate.toml")
	if err := os.WriteFile(config, fmt.Appendf(nil, restateConfig, node, admin, front, !r.Setup.Synced), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(r.Setup.Program, "--config-file", config, "--no-logo")
	cmd.Env = append(os.Environ(), "DO_NOT_TRACK=1")
	engine, err := r.spawn(cmd, syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	endpoint, err := r.serveRestateSteps()
	if err != nil {
		return nil, err
	}
	if err := engine.await(ctx, func() error { return registerWithRestate(ctx, admin, endpoint) }); err != nil {
		return nil, err
	}
	transport := &http.Transport{Protocols: onlyHTTP2(), DisableCompression: true}
	client := ingress.NewClient("http://"+front, ingress.WithHttpClient(&http.Client{Transport: transport}))
	sagas := ingress.Service[order, bool](client, "Saga", "run")
	run := func(ctx context.Context, o order) error {
		completed, err := sagas.Request(ctx, o, restate.WithIdempotencyKey(o.id()))
		if err != nil {
			return err
		}
		return o.checkEnd(completed)
	}
	// The ingress learns of the service a little after the admin API has taken it.
	if err := engine.await(ctx, func() error { return run(ctx, order{Workload: succeed}) }); err != nil {
		return nil, err
	}
	_, err = r.take(ctx, succeed)
	return run, err
}

func onlyHTTP2() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

func (h *handlers) restateSaga(ctx restate.Context, o order) (bool, error) {
	return runSaga(func(step int) (bool, error) {
		return restate.Run(ctx, func(ctx restate.RunContext) (bool, error) { return h.do(ctx, o, step) })
	}, func(step int) error {
		return restate.RunVoid(ctx, func(restate.RunContext) error { h.undo(step); return nil })
	})
}

func (r *rig) serveRestateSteps() (url string, _ error) {
	service := restate.NewService("Saga").Handler("run", restate.NewServiceHandler(r.restateSaga))
	handler, err := restateserver.NewRestate().WithLogger(warnings().Handler(), true).Bind(service).Handler()
	if err != nil {
		return "", err
	}
	listener, err := listen()
	if err != nil {
		return "", err
	}
	web := &http.Server{Handler: handler, Protocols: onlyHTTP2(), ReadHeaderTimeout: time.Minute}
	go web.Serve(listener) //nolint:errcheck // it ends with the driver, and an earlier failure fails the run
	return "http://" + listener.Addr().String(), nil
}

func registerWithRestate(ctx context.Context, admin, endpoint string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+admin+"/deployments", strings.NewReader(fmt.Sprintf(`{"uri":%q}`, endpoint)))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	if body, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("registering the service: %s: %s", response.Status, body)
	}
	return nil
}
