package main

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

// process is the command, running in the background.
type process struct {
	*exec.Cmd
	t       *testing.T
	logFile string
}

func command(dir string, environment []string, args ...string) *exec.Cmd {
	cmd := exec.Command("coordinator", args...)
	cmd.Dir, cmd.Env = dir, append([]string{"XDG_CONFIG_HOME=" + dir, "SAGAJET_CONFIRM_TIMEOUT=1m", "NATS_TIMEOUT=1m"}, environment...)
	return cmd
}

func background(t *testing.T, cmd *exec.Cmd) *process {
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if cmd.Stderr = log; cmd.Start() != nil {
		t.Fatal("it did not start")
	}
	p := &process{cmd, t, log.Name()}
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // it may have ended already
		if t.Failed() {
			t.Log(p.log())
		}
	})
	return p
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

// logs waits for a pattern in the log, and returns its last group.
func (p *process) logs(pattern string) string {
	p.t.Helper()
	var found []string
	natstest.Eventually(p.t, "it logs "+pattern, func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(p.log())
		return found != nil
	})
	return found[len(found)-1]
}

func (p *process) terminate() {
	p.t.Helper()
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		p.t.Fatal(err)
	}
	if err := p.Wait(); err != nil {
		p.t.Fatalf("after SIGTERM: %v", err)
	}
}

func holdOutput(t *testing.T, cmd *exec.Cmd, code int, want string) {
	t.Helper()
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !bytes.Contains(out, []byte(want)) {
		t.Errorf("%v: want exit code %d and %q, got %d and %s", cmd.Args, code, want, cmd.ProcessState.ExitCode(), out)
	}
}

func holdAnswer(t *testing.T, url string, status int, want string) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != status || !bytes.Contains(body, []byte(want)) {
		t.Errorf("%s: want %d and %q, got %d and %.300s", url, status, want, response.StatusCode, body)
	}
}

func TestServeOnItsOwnServerKeepsSagasAcrossAStopAndGuardsItsDirectory(t *testing.T) {
	t.Parallel()
	const secret = "0123456789abcdef"
	dir := t.TempDir()
	for name, text := range map[string]string{"hold.YML": "{name: hold, steps: [{name: go, wait: go}]}", "token.txt": secret + "\r\n", ".#hold.yaml": "junk"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	settings := []string{
		"SAGAJET_SAGAS=.", "SAGAJET_LISTEN=127.0.0.1:0", "SAGAJET_HTTP=127.0.0.1:0", "SAGAJET_HTTP_TOKEN=ops=@token.txt",
		"SAGAJET_RETENTION=2 days", "SAGAJET_MAX_BYTES=64MiB", "SAGAJET_PARTITIONS=2", "NATS_TOKEN=nats-" + secret,
	}
	first := background(t, command(dir, settings, "serve"))
	first.logs("msg=ready")
	server, site := first.logs(`nats=(\S+)`), first.logs(`http=(\S+)`)
	holdAnswer(t, site+"/readyz", 200, "ok")
	holdAnswer(t, site+"/metrics", 401, "token")
	holdAnswer(t, strings.Replace(site, "//", "//:"+secret+"@", 1)+"/metrics", 200, "sagajet_")
	holdOutput(t, command(dir, settings, "start", "hold", "--id", "h", "-s", server), 0, "h: started")
	holdOutput(t, command(dir, nil, "ls", "-s", server), 1, "refused the credentials")
	holdOutput(t, command(dir, settings, "serve"), 1, "data directory is in use by another server: sagajet-data; stop that one")
	taken := server[strings.LastIndex(server, "127.0.0.1"):]
	holdOutput(t, command(dir, settings, "serve", "--data", "other", "--listen", taken), 1, taken+" is already in use")
	first.terminate()
	if strings.Contains(first.log(), secret) {
		t.Error("the log holds a secret")
	}

	holdOutput(t, command(dir, settings, "serve", "--partitions", "3"), 1, "has 2 partitions, not 3")
	second := background(t, command(dir, settings, "serve", "--json"))
	second.logs(`"msg":"ready"`)
	holdOutput(t, command(dir, settings, "signal", "h", "go", "-s", second.logs(`"nats":"([^"]+)`)), 0, "it is completed")
	second.terminate()
}

func TestServeWaitsForAServerThatIsAway(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, dir := listener.Addr().String(), t.TempDir()
	listener.Close()
	holdOutput(t, command(dir, nil, "ls", "-s", address), 1, "cannot reach NATS at "+address)

	impatient := background(t, command(dir, nil, "serve", "-s", address))
	impatient.logs("waiting for NATS")
	impatient.terminate()

	p := background(t, command(dir, nil, "serve", "-s", address, "--http", "127.0.0.1:0"))
	p.logs("waiting for NATS")
	site := p.logs(`http=(\S+)`)
	holdAnswer(t, site+"/healthz", 200, "ok")
	holdAnswer(t, site+"/readyz", 503, "not connected")
	server, err := embedded.Start(embedded.Config{Dir: t.TempDir(), Listen: address, NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	p.logs("msg=ready")
	holdAnswer(t, site+"/readyz", 200, "ok")
	server.Close()
	p.logs("lost the connection")
	holdAnswer(t, site+"/readyz", 503, "not connected")
	p.terminate()
	if _, err := os.Stat(filepath.Join(dir, defaultData)); err == nil {
		t.Error("it made a data directory")
	}
}
