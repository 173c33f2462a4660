// Package planted compiles bugs into a copy of the product, to show that a test catches them. The source itself is not touched.
package planted

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Copy is the product with bugs, each of which is switched on by its name in the environment.
type Copy struct {
	t         *testing.T
	root, dir string
	sources   map[string]string
}

// NewCopy returns a copy with no bugs yet, of the module at root.
func NewCopy(t *testing.T, root string) *Copy {
	root, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	return &Copy{t: t, root: root, dir: t.TempDir(), sources: map[string]string{}}
}

// Plant replaces right, which a file must have once, with wrong. In wrong, BUG is true when this bug is switched on.
func (c *Copy) Plant(name, file, right, wrong string) {
	path := filepath.Join(c.root, file)
	if c.sources[path] == "" {
		source, err := os.ReadFile(path)
		if err != nil {
			c.t.Fatal(err)
		}
		c.sources[path] = string(source)
	}
	if n := strings.Count(c.sources[path], right); n != 1 {
		c.t.Fatalf("%s: %s has %q %d times, and the bug needs it once", name, file, right, n)
	}
	c.sources[path] = strings.Replace(c.sources[path], right, strings.ReplaceAll(wrong, "BUG", `(planted == "`+name+`")`), 1)
	dir := filepath.Dir(path)
	c.sources[filepath.Join(dir, "planted.go")] = "package " + filepath.Base(dir) + `; import "os"; var planted = os.Getenv("PLANTED_BUG")`
}

// BuildTests compiles the tests of the present package against the copy. Run runs them with one bug switched on, also in
// any program that they build, and returns their output.
func (c *Copy) BuildTests() (run func(bug string, args ...string) string) {
	replace := map[string]string{}
	for path, source := range c.sources {
		replace[path] = c.write(filepath.Base(filepath.Dir(path))+"-"+filepath.Base(path), []byte(source))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace}) // strings
	env := append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+c.write("overlay.json", overlay))
	program := filepath.Join(c.dir, "planted.test")
	build := exec.CommandContext(c.t.Context(), "go", "test", "-c", "-vet=off", "-o", program)
	build.Env = env
	if output, err := build.CombinedOutput(); err != nil {
		c.t.Fatalf("%v\n%s", err, output)
	}
	return func(bug string, args ...string) string {
		cmd := exec.CommandContext(c.t.Context(), program, args...)
		cmd.Env = append([]string{"PLANTED_BUG=" + bug}, env...)
		output, _ := cmd.CombinedOutput() // it is meant to fail, and its output says how
		return string(output)
	}
}

func (c *Copy) write(name string, content []byte) string {
	path := filepath.Join(c.dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		c.t.Fatal(err)
	}
	return path
}
