package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = time.Minute
)

// process is a server that the benchmark started.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func startProcess(cmd *exec.Cmd, log string) (*process, error) {
	file, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // the child has its own copy
	cmd.Stdout, cmd.Stderr = file, file
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd, log, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // its log says more
		close(p.exited)
	}()
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) stop(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only if it has ended
	select {
	case <-p.exited:
	case <-time.After(5 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// await calls ready until it succeeds.
func (p *process) await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(25 * time.Millisecond):
			continue
		case <-ctx.Done():
		case <-p.exited:
		}
		return fmt.Errorf("%s did not start: %w; its log ends: %s", filepath.Base(p.cmd.Path), err, p.lastWords())
	}
}

func (p *process) lastWords() []byte {
	log, _ := os.ReadFile(p.log) // only for a message
	return log[max(0, len(log)-600):]
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func listen() (net.Listener, error) { return net.Listen("tcp", address(0)) }

func freePort() (int, error) {
	listener, err := listen()
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// freeAddresses holds each until it has them all, so that they differ.
func freeAddresses(n int) (addresses []string, _ error) {
	for range n {
		listener, err := listen()
		if err != nil {
			return nil, err
		}
		defer listener.Close() //nolint:errcheck // never used
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func listening(address string) error {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}
