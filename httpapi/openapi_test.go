package httpapi_test

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/httpapi"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

type parameter struct {
	Ref      string `json:"$ref"`
	Name, In string
}

type operation struct {
	Parameters []parameter
	Responses  map[string]struct {
		Ref string `json:"$ref"`
	}
}

// spec is openapi.yaml.
type spec struct {
	Paths      map[string]map[string]operation
	Components struct{ Parameters map[string]parameter }

	schemas *jsonschema.Compiler
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readSpec() *spec {
	s, file := &spec{schemas: jsonschema.NewCompiler()}, must(os.ReadFile("openapi.yaml"))
	must(0, yaml.Unmarshal(file, s))
	must(0, s.schemas.AddResource("openapi.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(yaml.YAMLToJSON(file)))))))
	return s
}

func (s *spec) operations() (patterns []string) {
	for path, methods := range s.Paths {
		for method := range methods {
			patterns = append(patterns, strings.ToUpper(method)+" "+path)
		}
	}
	return patterns
}

func (s *spec) operation(pattern string) operation {
	method, path, _ := strings.Cut(pattern, " ")
	return s.Paths[path][strings.ToLower(method)]
}

// check holds an answer to the file.
func (s *spec) check(t testing.TB, pattern string, response *http.Response, body []byte) {
	t.Helper()
	status := strconv.Itoa(response.StatusCode)
	listed, found := s.operation(pattern).Responses[status]
	if !found && response.StatusCode >= http.StatusBadRequest {
		listed, found = s.operation(pattern).Responses["default"]
	}
	if !found {
		t.Errorf("%s answered %s, which openapi.yaml does not list", pattern, status)
	}
	if !found || response.Header.Get("Content-Type") != "application/json" {
		return
	}
	if listed.Ref == "" {
		method, path, _ := strings.Cut(pattern, " ")
		listed.Ref = "#/paths/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(path) + "/" + strings.ToLower(method) + "/responses/" + status
	}
	schema := must(s.schemas.Compile("openapi.json" + listed.Ref + "/content/application~1json/schema"))
	if err := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(body)))); err != nil {
		t.Errorf("%s answered %s\n%v", pattern, body, err)
	}
}

func TestTheOpenAPIFileListsExactlyTheRoutesAndTheirParameters(t *testing.T) {
	s, routes := readSpec(), httpapi.Routes()
	routes["GET /healthz"], routes["GET /readyz"], routes["GET /metrics"], routes["POST /v1/webhooks/{service}"] = nil, nil, nil, nil
	if listed, served := slices.Sorted(slices.Values(s.operations())), slices.Sorted(maps.Keys(routes)); !slices.Equal(listed, served) {
		t.Fatalf("listed %q\nserved %q", listed, served)
	}
	for pattern, read := range routes {
		in := map[string][]string{}
		for _, p := range s.operation(pattern).Parameters {
			if p.Ref != "" {
				p = s.Components.Parameters[path.Base(p.Ref)]
			}
			in[p.In] = append(in[p.In], p.Name)
		}
		if !slices.Equal(slices.Sorted(slices.Values(in["query"])), slices.Sorted(slices.Values(read))) || len(in["path"]) != strings.Count(pattern, "{") {
			t.Errorf("%s reads %v, and the file lists %v", pattern, read, in)
		}
	}
}

// caller asks a running server.
type caller struct {
	t      *testing.T
	server *httpapi.Server
	stop   func()
	spec   *spec
	// patterns finds a request's operation, and used notes it.
	patterns *http.ServeMux
	used     map[string]bool
}

func serve(t *testing.T, js jetstream.JetStream, config httpapi.Config) *caller {
	config.ConfirmTimeout = cmp.Or(config.ConfirmTimeout, natstest.Patience)
	config.Webhooks = must(bridge.Webhooks(js))
	c := &caller{t: t, server: must(httpapi.Listen(js, "127.0.0.1:0", config)), spec: readSpec(), patterns: http.NewServeMux(), used: map[string]bool{}}
	c.stop = natstest.Run(t, c.server.Run)
	for _, pattern := range c.spec.operations() {
		c.patterns.Handle(pattern, http.NotFoundHandler())
	}
	return c
}

// send sends a request such as "GET /v1/counts", with one header or none.
func (c *caller) send(line, body string, header ...string) *http.Response {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(natstest.Context(c.t), method, c.server.URL()+path, strings.NewReader(body)))
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
		request.Host = request.Header.Get("Host")
	}
	return must(http.DefaultClient.Do(request))
}

func (c *caller) status(line string, header ...string) int {
	response := c.send(line, "", header...)
	defer response.Body.Close()
	return response.StatusCode
}

// want holds an answer to a status, to texts and to the OpenAPI file, and returns it.
func (c *caller) want(line, body string, status int, texts ...string) string {
	c.t.Helper()
	response := c.send(line, body)
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))
	if response.StatusCode != status || slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(answer, []byte(text)) }) {
		c.t.Errorf("%s: want %d with %q, got %d %.2000s", line, status, texts, response.StatusCode, answer)
	}
	if _, pattern := c.patterns.Handler(response.Request); pattern != "" {
		c.used[pattern] = true
		c.spec.check(c.t, pattern, response, answer)
	}
	return string(answer)
}
