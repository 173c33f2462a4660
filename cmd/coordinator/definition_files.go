package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/saga"
)

// checkDefinitions reads files, and the definition files in directories. It reports every problem, in all of them.
func checkDefinitions(paths []string) (definitions []saga.Definition, problems []saga.Problem) {
	const maxFileBytes = 8 << 20 // saga.Lint names its own, lower limit
	type origin struct{ file, version string }
	defined := map[string]origin{}
	for _, path := range paths {
		files, err := definitionFiles(path)
		if err != nil {
			problems = append(problems, saga.Problem{Message: err.Error()})
		}
		for _, file := range files {
			data, err := readFile(file, maxFileBytes)
			if err != nil {
				problems = append(problems, unreadable(file, err))
				continue
			}
			found, more := saga.Lint(file, data)
			problems = append(problems, more...)
			for _, d := range found {
				if first, taken := defined[d.Name]; !taken {
					defined[d.Name], definitions = origin{file, d.Version()}, append(definitions, d)
				} else if first.version != d.Version() {
					message := fmt.Sprintf("%s and %s both define %s", first.file, file, d.Name)
					problems = append(problems, saga.Problem{Message: message, Hint: "keep one, or rename it"})
				}
			}
		}
	}
	return definitions, problems
}

// unreadable begins with the file's name, as every other problem does.
func unreadable(file string, err error) saga.Problem {
	if failed := (*fs.PathError)(nil); errors.As(err, &failed) {
		err = failed.Err
	}
	return saga.Problem{Message: file + ": " + err.Error()}
}

func definitionFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // reading it reports the error
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) && name[0] != '.' && !entry.IsDir() {
			files = append(files, filepath.Join(path, name))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	return files, err
}

// readDefinitions is checkDefinitions for a command that goes on to use them. It prints every problem, and fails on a mistake.
func (e *env) readDefinitions(paths ...string) ([]saga.Definition, error) {
	definitions, problems := checkDefinitions(paths)
	for _, p := range problems {
		e.remark("%s", p)
	}
	if slices.ContainsFunc(problems, func(p saga.Problem) bool { return !p.Warning }) {
		return nil, exitCode(exitFailed)
	}
	return definitions, nil
}
