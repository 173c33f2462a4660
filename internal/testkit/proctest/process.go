package proctest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

// Process is a program that can be stopped and started again. If the test fails, the end of its log is shown.
type Process struct {
	Name string

	t         testing.TB
	args, env []string
	log       *os.File
	// from is where the present run's output begins in the log.
	from   int64
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a command whose first word is a Program's name. It gets none of the test's own NATS or sagajet settings.
func Start(t testing.TB, name string, env []string, command ...string) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NATS_") || strings.HasPrefix(v, "SAGAJET_") })
	p := &Process{
		Name: name, t: t, log: log, args: append([]string{Program(t, command[0])}, command[1:]...),
		env: slices.Concat(inherited, []string{"XDG_CONFIG_HOME=" + filepath.Dir(log.Name())}, env),
	}
	t.Cleanup(func() {
		const shown = 6 << 10
		p.Kill()
		if whole, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, whole[max(len(whole)-shown, 0):])
		}
		_ = log.Close()
	})
	p.Restart()
	return p
}

// Restart starts a process that has exited again.
func (p *Process) Restart() {
	p.t.Helper()
	if info, err := p.log.Stat(); err == nil {
		p.from = info.Size()
	}
	cmd, exited := exec.Command(p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.Env = p.log, p.log, p.env
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // Wait reports the exit code
	}()
}

// Pid returns the id of the present run.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("%s: %v", p.Name, err)
	}
}

// Kill is kill -9, and returns when the process is gone.
func (p *Process) Kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // it may have exited
		<-p.exited
	}
}

// Exited reports whether the present run has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	natstest.Eventually(p.t, p.Name+" has exited", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Output returns what the present run has written.
func (p *Process) Output() string {
	whole, _ := os.ReadFile(p.log.Name())
	return string(whole[min(p.from, int64(len(whole))):])
}

// Await waits until the present run has written something that matches a pattern, and returns the last group.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	var match []string
	wanted := regexp.MustCompile(pattern)
	natstest.Eventually(p.t, p.Name+" has written "+pattern, func() bool {
		exited := p.Exited()
		if match = wanted.FindStringSubmatch(p.Output()); match == nil && exited {
			p.t.Fatalf("%s exited before it wrote %s", p.Name, pattern)
		}
		return match != nil
	})
	return match[len(match)-1]
}
