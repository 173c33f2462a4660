package integration

import (
	"os/exec"
	"strings"
	"testing"
)

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	const module, server, cel = "github.com/sagajet/sagajet/", "github.com/nats-io/nats-server", "cel.dev/"
	const nats = "github.com/nats-io/nats.go"
	drivers := []string{"github.com/jackc/", "github.com/go-sql-driver/", "modernc.org/", "testing"}
	above := func(names ...string) []string {
		for i := range names {
			names[i] = module + names[i]
		}
		return append(append(names, server), drivers...)
	}
	forbidden := map[string][]string{
		"events":                append(above("bus", "participant", "saga", "client", "coordinator", "internal/nats/jet"), cel, nats),
		"bus":                   append(above("participant", "saga", "client", "coordinator"), cel),
		"participant":           append(above("saga", "client", "coordinator"), cel),
		"participant/outbox":    append(above("saga", "client", "coordinator"), cel),
		"bridge":                above("client", "coordinator"),
		"saga":                  append(above("client", "coordinator", "internal/nats/jet"), nats),
		"internal/core/machine": append(above("client", "coordinator", "internal/nats/jet", "internal/core/record"), nats),
		"internal/core/guard":   append(above("saga"), cel),
		"internal/core/...":     append(above("bus", "participant", "client", "coordinator", "internal/nats", "internal/ops", "internal/sql"), nats),
		"internal/text/...":     append(above("events", "internal/core", "internal/nats", "internal/ops"), nats),
		"internal/nats/...":     above("client", "coordinator", "internal/ops", "internal/testkit"),
		"client":                above("coordinator", "internal/core/engine", "httpapi"),
		"httpapi":               above("coordinator", "internal/core/engine"),
		"coordinator":           above("client", "httpapi", "internal/ops/inspector", "bridge"),
		"":                      above("httpapi", "internal/ops/inspector", "bridge"),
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
