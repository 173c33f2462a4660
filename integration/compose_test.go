//go:build unix

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
)

// compose runs the services of docker-compose.yml as plain processes, with hosts, ports and paths substituted.
type compose struct {
	t        testing.TB
	Services map[string]struct {
		Command, Volumes, Profiles []string
		Environment                map[string]string
	}
	addresses map[string]string
}

func readCompose(t testing.TB) *compose {
	text, err := os.ReadFile("../docker-compose.yml")
	must(t, err)
	var merged any // decoding to a struct at once would not follow nested merge keys
	must(t, yaml.UnmarshalWithOptions(text, &merged, yaml.AllowDuplicateMapKey()))
	plain, err := json.Marshal(merged)
	c := &compose{t: t, addresses: map[string]string{}}
	must(t, err, json.Unmarshal(plain, c))
	return c
}

// address returns what stands in for a service's HOST:PORT.
func (c *compose) address(hostPort string) string {
	if c.addresses[hostPort] == "" {
		c.addresses[hostPort] = proctest.Address(c.t)
	}
	return c.addresses[hostPort]
}

var (
	hostPort     = regexp.MustCompile(`(0\.0\.0\.0|nats\d?):\d{4}`)
	interpolated = regexp.MustCompile(`\$\{\w+:-(.*?)\}`)
)

// start runs a service. Its links replace the addresses that it would connect to.
func (c *compose) start(name string, links map[string]string, extra ...string) *proctest.Process {
	c.t.Helper()
	service, root := c.Services[name], c.t.TempDir()
	substitute := func(text string) string {
		text = hostPort.ReplaceAllStringFunc(interpolated.ReplaceAllString(text, "$1"), func(found string) string {
			if linked := links[found]; linked != "" {
				return linked
			}
			return c.address(strings.Replace(found, "0.0.0.0", name, 1))
		})
		for _, volume := range service.Volumes {
			inside := strings.Split(volume, ":")[1]
			text = strings.ReplaceAll(text, inside, filepath.Join(root, inside))
		}
		return text
	}
	for _, volume := range service.Volumes {
		if parts := strings.Split(volume, ":"); strings.HasPrefix(parts[0], "./") {
			content, err := os.ReadFile(filepath.Join("..", parts[0]))
			path := filepath.Join(root, parts[1])
			must(c.t, err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(substitute(string(content))), 0o600))
		}
	}
	var command, env []string
	for _, word := range service.Command {
		command = append(command, substitute(word))
	}
	for variable, value := range service.Environment {
		env = append(env, variable+"="+substitute(value))
	}
	return proctest.Start(c.t, name, env, append(command, extra...)...)
}

func TestComposeFileRunsATransfer(t *testing.T) {
	for profile, api := range map[string]string{"": "coordinator:8080", "cluster": "coordinator2:8080"} {
		t.Run("profile "+profile, func(t *testing.T) {
			t.Parallel()
			c := readCompose(t)
			var coordinators []*proctest.Process
			for name, service := range c.Services { // in any order, since each waits for what it needs
				if strings.Join(service.Profiles, "") == profile {
					if p := c.start(name, nil); slices.Contains(service.Command, "serve") {
						coordinators = append(coordinators, p)
					}
				}
			}
			for _, p := range coordinators {
				p.Await("msg=ready")
			}
			// On a slow machine the first transfers may time out while the banks are still starting.
			for id, status := 0, events.Compensated; status != events.Completed; id++ {
				body := fmt.Appendf(nil, `{"name": "transfer", "id": "c%d", "input": {"from": "acct-001", "to": "acct-002", "amount": 1990}}`, id)
				request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+c.address(api)+"/v1/sagas?wait=60s", bytes.NewReader(body))
				must(t, err)
				request.Header = http.Header{"Authorization": {"Bearer only-for-this-machine"}, "Content-Type": {"application/json"}}
				response, err := http.DefaultClient.Do(request)
				must(t, err)
				var saga client.Saga
				must(t, json.NewDecoder(response.Body).Decode(&saga), response.Body.Close())
				if status = saga.Status; !status.Ended() || id > 20 {
					t.Fatalf("HTTP %d: %+v", response.StatusCode, saga)
				}
			}
		})
	}
}
