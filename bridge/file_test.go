package bridge_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/saga"
)

func TestAWrongServiceFileIsRefusedWithItsLine(t *testing.T) {
	const hook = "webhook: {subject: a.b, verify: stripe, secret: hush"
	for line, want := range map[string]string{
		"  b: {metod: GET}":                                            `did you mean "method"?`,
		"  b: {method: FETCH}":                                         `action b: there is no method "FETCH"`,
		"  b: {path: rooms}":                                           "must begin with /",
		"  b: {path: \"/rooms?city=${input.city}\"}":                   "put its fields under query",
		"  b: {path: \"/rooms/{id}\"}":                                 "written like ${input.id}",
		"  b: {path: \"/100%${input}\"}":                               "encodes nothing",
		"  b: {path: \"/${steps.a.id}\"}":                              "steps is not available here; the variables are input, key",
		"  b: {path: \"/${body.id}\"}":                                 `no variable "body"; the variables are input, key`,
		"  b: {body: {at: \"${now}\"}}":                                "now is not available here",
		"  b: {body: [\"${secrets}\"]}":                                `no variable "secrets"`,
		"  b: {output: \"${saga.started}\"}":                           "it has id and name",
		"  b: {body: {}, form: {}}":                                    "both body and form",
		"  b: {method: GET, body: {}}":                                 "use query",
		"  b: {query: a=b}":                                            "query must be a map",
		"  b: {headers: {Host: \"${input}\"}}":                         "may change the host",
		"  b: {headers: {idempotency-key: x}}":                         "the bridge's own",
		"  b: {headers: {X-Key: \"${env:KEY}\"}}":                      "with no $",
		"  b: {status: {404: gone}}":                                   `cannot mean "gone"`,
		"  b: {poll: true}":                                            "write poll: location",
		"  b: {error: {when: refused}}":                                "not true or false",
		"  b c: {}":                                                    "the action's name",
		"  a: {}":                                                      "given on line 4 already",
		"headers: {X-Key: \"{env:SAGAJET_UNSET}\"}":                    "SAGAJET_UNSET has no value",
		"headers: {X-Key: {file:hush}}":                                "put a space after a colon",
		"key: {max_length: 8}":                                         "at least 16",
		"format: 2":                                                    "upgrade sagajet",
		"ca: missing.pem":                                              "no such file",
		"key_ttl: 5":                                                   "no unit",
		"oauth2: {token_url: hush, client_id: a, client_secret: hush}": "token_url must be like",
		"oauth2: {token_url: \"https://a.example\"}":                   "needs client_id and client_secret",
		"webhook: {subject: a.b, secret: hush}":                        "needs verify",
		"webhook: {subject: a.b, verify: stripe}":                      "needs a secret",
		"webhook: {subject: a.b, verify: strip, secret: hush}":         `did you mean "stripe"?`,
		"webhook: {subject: a.b, verify: standard, secret: hush!}":     "is base64",
		"webhook: {subject: a.*, verify: stripe, secret: hush}":        "no wildcard",
		"webhook: {subject: sagajet.a, verify: stripe, secret: hush}":  "of your own",
		hook + ", id: one}":                                            "the same for every webhook",
		hook + ", type: \"${input}\"}":                                 "the variables are headers, body",
	} {
		_, err := bridge.Parse("s.yaml", []byte("service: s\nurl: https://s.example\nactions:\n  a: {}\n"+line+"\n"))
		if err == nil || !strings.HasPrefix(err.Error(), "s.yaml:5:") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngave %v\nwant %s", line, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "describes no service", "[1]": "must be a map", "service: s\nurl: http://s.example": "has no actions",
		"service: s\nactions: {a: {}}": "the URL must be like", "url: http://s.example\nactions: {a: {}}": "the service's name",
	} {
		if _, err := bridge.Parse("s.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestAFileTakesTheBridgesSettings(t *testing.T) {
	services, problems := bridge.Lint("s.yaml", []byte("\uFEFFservice: s\r\nurl: \"{env:SAGAJET_UNSET}/v2\"\r\nstatus: 409:declined\r\nca: a.pem\r\n"+
		"cert: b.pem, b.key\r\nconcurrency: 7\r\nkey_ttl: 2 days\r\nlinger: 0s\r\nactions:\r\n  a:\r\n"))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	if c := services[0]; c.Statuses[409] != bridge.Declined || c.CAFiles[0] != "a.pem" || c.CertFiles[1] != "b.key" || c.Concurrency != 7 ||
		c.KeyTTL != 48*time.Hour || c.Linger >= 0 || len(c.Endpoints) != 1 {
		t.Errorf("got %+v", c)
	}
}

func TestDefinitionsAreCheckedAgainstServices(t *testing.T) {
	hotel := described(t, "https://s.example", `actions:
  reserve: {}
  release: {path: "/${output.id}"}
  cancel: {path: "/${has(output.id) ? output.id : step_key}"}`)
	valid, problems := bridge.LintSagas("s.yaml", []byte(`name: wrong
steps:
  - {name: a, do: bank.reserv, compensate: none}
  - name: b
    parallel:
      - {name: c, do: bank.release, compensate: none}
---
name: risky
steps:
  - {name: a, do: bank.reserve, compensate: bank.release}
  - {name: b, do: bank.reserve, compensate: {do: bank.release, unknown: resolve}}
  - {name: c, do: bank.reserve, compensate: bank.cancel}
  - {name: d, do: other.any, compensate: other.thing}
---
name: safe
defaults: {compensate: {unknown: resolve}}
steps: [{name: a, do: bank.reserve, compensate: bank.release}]
---
name: owing
steps: [{name: a, set: 1, compensate: bank.release}]
`), hotel)
	const want = `s.yaml:3:19: step a: the service bank has no action "reserv"; did you mean "reserve"?
s.yaml:6:23: step c: bank.release reads output, which only a compensation has; use it in compensate, or have it read input
s.yaml:10:45: warning: step a: bank.release needs the step's output, so it fails with effect_unknown if the response of bank.reserve is lost; ` +
		`add unknown: resolve to the compensation, or have it find the effect by step_key
s.yaml:20:39: step a: bank.release reads output, which only the compensation of a do step has; have it read input, and give that in the compensation's with`
	if got := saga.Problems(problems).Error(); got != want || len(valid) != 2 {
		t.Errorf("%d are valid, with\n%s", len(valid), got)
	}
}

func TestTheManualsAndTheExamplesServicesAreValidAndFitTheSchema(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	must(0, compiler.AddResource("service.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(bridge.Schema())))))
	schema := must(compiler.Compile("service.json"))
	fit := func(text []byte) error {
		return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(yaml.YAMLToJSON(text))))))
	}
	page := must(os.ReadFile("../docs/rest.md"))
	var files [][]byte
	for _, snippet := range regexp.MustCompile("(?s)```yaml\n(service:.*?)```").FindAllSubmatch(page, -1) {
		files = append(files, snippet[1])
	}
	for _, path := range must(filepath.Glob("../examples/travel/services/*")) {
		files = append(files, must(os.ReadFile(path)))
	}
	for _, text := range files {
		if _, problems := bridge.Lint("s.yaml", text); len(problems) > 0 || fit(text) != nil {
			t.Errorf("%s\n%v\n%v", text, problems, fit(text))
		}
	}
	if len(files) < 5 || fit([]byte("{service: s, url: u, actions: {a: {metod: GET}}}")) == nil {
		t.Errorf("there are %d files, or the schema takes a misspelt key", len(files))
	}
	for _, key := range regexp.MustCompile(`"(\w+)": \{\n(?:.*\n)?? *"description"`).FindAllSubmatch(bridge.Schema(), -1) {
		if name := string(key[1]); name != "properties" && !bytes.Contains(page, []byte("`"+name+"`")) {
			t.Errorf("the manual lacks %s", key[1])
		}
	}
}
