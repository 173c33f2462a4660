package integration

import (
	"os/exec"
	"strings"
	"testing"
)

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	const module, server, cel = "github.com/sagajet/sagajet/", "github.com/nats-io/nats-server", "cel.dev/"
	drivers := []string{"github.com/jackc/", "github.com/go-sql-driver/", "modernc.org/", "testing"}
	above := func(names ...string) []string {
		for i := range names {
			names[i] = module + names[i]
		}
		return append(append(names, server), drivers...)
	}
	forbidden := map[string][]string{
		"events":           append(above("bus", "participant", "saga", "client", "coordinator", "internal/jet"), cel, "github.com/nats-io/"),
		"bus":              append(above("participant", "saga", "client", "coordinator"), cel),
		"participant":      append(above("saga", "client", "coordinator"), cel),
		"bridge":           append(above("saga", "client", "coordinator"), cel),
		"saga":             append(above("client", "coordinator", "internal/jet"), "github.com/nats-io/"),
		"internal/machine": append(above("client", "coordinator", "internal/jet", "internal/record"), "github.com/nats-io/"),
		"internal/guard":   append(above("participant", "internal/jet"), "github.com/nats-io/nats.go"),
		"client":           above("coordinator", "internal/engine", "httpapi"),
		"httpapi":          above("coordinator", "internal/engine"),
		"coordinator":      above("httpapi", "internal/inspector", "bridge"),
		"":                 above("httpapi", "internal/inspector", "bridge"),
	}
	for name, prefixes := range forbidden {
		listed, err := exec.Command("go", "list", "-deps", strings.TrimSuffix(module+name, "/")).Output()
		must(t, err)
		for dependency := range strings.FieldsSeq(string(listed)) {
			for _, prefix := range prefixes {
				if dependency == prefix || strings.HasPrefix(dependency, strings.TrimSuffix(prefix, "/")+"/") {
					t.Errorf("%q depends on %s", name, dependency)
				}
			}
		}
	}
}
