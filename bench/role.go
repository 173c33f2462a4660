package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/pprof"
	"syscall"
	"time"
)

// The program starts copies of itself. This variable gives a copy its role, and its input brings the details.
const roleVariable = "SAGAJET_BENCH_ROLE"

const (
	roleIsolated = "isolated"
	roleDriver   = "driver"
	roleServer   = "server"
)

func selfAs(ctx context.Context, role string, details any) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(details)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stdin = append(os.Environ(), roleVariable+"="+role), bytes.NewReader(input)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 20*time.Second
	return cmd, nil
}

// play runs a role, and returns the exit code.
func play[T any](ctx context.Context, role func(context.Context, T) error) int {
	var details T
	err := json.NewDecoder(os.Stdin).Decode(&details)
	if err == nil {
		err = role(ctx, details)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// profile writes a CPU profile to path, if there is one, until stop is called.
func profile(path string) (stop func(), _ error) {
	if path == "" {
		return func() {}, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		if err := file.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}, pprof.StartCPUProfile(file)
}
