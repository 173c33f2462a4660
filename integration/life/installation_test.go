//go:build linux && !race

package life

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/internal/testkit/disk"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
)

// installation is the processes under test: `coordinator serve` with its embedded server, or three NATS servers and two
// coordinators. Every server syncs each write.
type installation struct {
	t            *testing.T
	retention    time.Duration
	servers      []*server
	coordinators []*replica
	url          string
	// releases counts the versions that have been made. The coordinators have the one deployed, and had previous before.
	releases, deployed, previous int
}

type server struct {
	*proctest.Process
	// disk is nil where FUSE cannot be mounted.
	disk *disk.Disk
	// monitor is the monitoring address of a server that is not embedded.
	monitor string
}

// replica is one coordinator.
type replica struct {
	*proctest.Process
	// definitions is the file that it reads when it starts.
	http, definitions string
}

// nap is how long the first release sleeps. Each later one adds a millisecond, which makes it a version that is new.
const nap = 4 * time.Second

// definitionsOf returns a release's file. An odd one has another step, edits the trigger, and puts a new one before it.
func definitionsOf(release int) string {
	sleep := fmt.Sprint(nap.Milliseconds()+int64(release), "ms")
	if release%2 == 0 {
		return fmt.Sprintf(definitions, `{subject: bank.orders, type: order.placed, id: "${event.id}", start: true}`, sleep, "")
	}
	return fmt.Sprintf(definitions, `{subject: bank.desk, type: order.withdrawn, id: "${event.id}", cancel: true},
     {subject: bank.orders, type: order.placed, when: "${event.data.amount > 0}", id: "${event.id}", start: true}`,
		sleep, `- {name: notify, do: mail.notify, compensate: none}`)
}

const definitions = `
name: transfer
on: [%s]
defaults:
  timeout: 3s
  retry: {delay: 200ms, max_delay: 1s}
  compensate: {timeout: 3s, retry: {delay: 200ms, max_delay: 1s}, recheck: 2s}
steps:
  - {name: debit, do: north.debit, compensate: north.refund}
  - {name: nap, when: "${input.sleeps}", sleep: %s}
  - {name: credit, do: south.credit, compensate: south.reverse}
  %s
  - {name: tell, emit: {subject: bank.done, type: transfer.done}, with: "${saga.id}"}
---
name: noise
defaults: {timeout: 3s, retry: {delay: 200ms, max_delay: 1s}}
steps:
  - {name: copy, for_each: "${input.copies}", do: noise.take, with: "${input.padding}", compensate: none}
`

func install(t *testing.T, servers int, retention time.Duration) *installation {
	in := &installation{t: t, retention: retention}
	if servers == 1 {
		s, dir := newServer(t)
		address := proctest.Address(t)
		in.url = "nats://" + address
		s.Process = in.addCoordinator("--data", filepath.Join(dir, "data"), "--listen", address).Process
		in.servers = []*server{s}
	} else {
		in.startCluster(servers)
		for _, id := range []string{"one", "two"} {
			in.addCoordinator(in.joining(id, servers)...)
		}
	}
	return in
}

func newServer(t *testing.T) (_ *server, dir string) {
	mounted, err := disk.Mount(t)
	if err != nil {
		return new(server), t.TempDir()
	}
	return &server{disk: mounted}, mounted.Dir
}

func (in *installation) startCluster(servers int) {
	var routes, urls []string
	for range servers {
		routes = append(routes, proctest.Address(in.t))
	}
	for i, route := range routes {
		s, dir := newServer(in.t)
		name, address, file := fmt.Sprint("nats", i), proctest.Address(in.t), filepath.Join(in.t.TempDir(), "nats.conf")
		s.monitor = proctest.Address(in.t)
		must(in.t, os.WriteFile(file, fmt.Appendf(nil, `server_name: %s, listen: %q, http: %q
			jetstream {store_dir: %q, max_file_store: 1TB, sync_interval: always}
			cluster {name: life, listen: %q, routes: ["nats://%s"]}`,
			name, address, s.monitor, dir, route, strings.Join(routes, `", "nats://`)), 0o600))
		s.Process = proctest.Start(in.t, name, nil, "nats-server", "-c", file)
		in.servers, urls = append(in.servers, s), append(urls, "nats://"+address)
	}
	in.url = strings.Join(urls, ",")
	natstest.Eventually(in.t, "the cluster is whole", in.whole)
}

func (in *installation) addCoordinator(flags ...string) *replica {
	r := in.startReplica(fmt.Sprint("coordinator", len(in.coordinators)), in.deployed, flags...)
	in.coordinators = append(in.coordinators, r)
	return r
}

func (in *installation) startReplica(name string, release int, flags ...string) *replica {
	r := &replica{http: proctest.Address(in.t), definitions: filepath.Join(in.t.TempDir(), "sagas.yaml")}
	in.give(r, release)
	r.Process = proctest.Start(in.t, name, nil, append([]string{
		"coordinator", "serve", "--sagas", r.definitions, "--http", r.http,
		"--max-bytes", strconv.Itoa(storeBytes>>20) + "MiB", "--retention", in.retention.String(),
	}, flags...)...)
	r.Await("msg=ready")
	return r
}

// give sets what a replica will carry when it next starts.
func (in *installation) give(r *replica, release int) {
	must(in.t, os.WriteFile(r.definitions, []byte(definitionsOf(release)), 0o600))
}

// joining returns the flags of a coordinator that has no server of its own.
func (in *installation) joining(id string, servers int) []string {
	return []string{"-s", in.url, "--replicas", strconv.Itoa(servers), "--create-streams", "--id", id}
}

// nextRelease returns one that is new, and differs in its steps and triggers from the one that is deployed.
func (in *installation) nextRelease() int {
	in.releases++
	if in.releases%2 == in.deployed%2 {
		in.releases++
	}
	return in.releases
}

// whole reports whether every server of a cluster has caught up, so that another can be spared.
func (in *installation) whole() bool {
	return !slices.ContainsFunc(in.servers, func(s *server) bool {
		return s.monitor != "" && !strings.Contains(fetch("http://"+s.monitor+"/healthz"), `"ok"`)
	})
}

func (in *installation) readiness(coordinator int) string {
	return fetch("http://" + in.coordinators[coordinator].http + "/readyz")
}

// fetch returns a page, or the error's text.
func fetch(url string) string {
	response, err := (&http.Client{Timeout: 2 * time.Second}).Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a part will not be what the caller waits for
	return string(body)
}

func (in *installation) processes() (all []*proctest.Process) {
	for _, s := range in.servers {
		all = append(all, s.Process)
	}
	for _, r := range in.coordinators {
		all = append(all, r.Process)
	}
	return all
}
