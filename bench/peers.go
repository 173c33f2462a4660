package main

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

func (o *options) findPeer(engine string) ([]setup, error) {
	switch engine {
	case engineRestate:
		return findProgram(setup{Engine: engine}, o.Restate, "--restate")
	case engineTemporal:
		return findProgram(setup{Engine: engine, Variant: "dev server"}, o.Temporal, "--temporal")
	case engineDBOS:
		if _, err := findPostgres(); err != nil {
			return nil, err
		}
		return bothClasses(setup{Engine: engine}), nil
	}
	if len(o.dtms) == 0 {
		return nil, errors.New("give its address with --dtm")
	}
	return o.dtms, nil
}

func findProgram(s setup, program, flag string) ([]setup, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, fmt.Errorf("%s was not found: give its path with %s", program, flag)
	}
	if s.Program, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	return bothClasses(s), nil
}

func parseDTM(text string) (setup, error) {
	parts := strings.Split(text, ",")
	if len(parts) < 3 || (parts[0] != className(true) && parts[0] != className(false)) {
		return setup{}, fmt.Errorf("--dtm %q: write the class (synced or unsynced), the store and the gRPC address, as in synced,redis,127.0.0.1:36790", text)
	}
	s := setup{Engine: engineDTM, Synced: parts[0] == className(true), Variant: parts[1], Address: parts[2]}
	if _, _, err := net.SplitHostPort(s.Address); err != nil {
		return setup{}, fmt.Errorf("--dtm %q: %w", text, err)
	}
	for _, part := range parts[3:] {
		pid, err := strconv.Atoi(part)
		if err != nil || len(statFields(pid)) == 0 {
			return setup{}, fmt.Errorf("--dtm %q: %q is not the id of a running process", text, part)
		}
		s.PIDs = append(s.PIDs, pid)
	}
	return s, nil
}

// runSaga is the saga as code, for the peers that record a function's steps. It reports whether it completed.
func runSaga(do func(step int) (accepted bool, _ error), undo func(step int) error) (bool, error) {
	for step := range stepCount {
		accepted, err := do(step)
		if err != nil {
			return false, err
		}
		if accepted {
			continue
		}
		for step--; step >= 0 && err == nil; step-- {
			err = undo(step)
		}
		return false, err
	}
	return true, nil
}
