package saga_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sagajet/sagajet/internal/testkit/randsaga"
	"github.com/sagajet/sagajet/saga"
)

func schemaCheck(t *testing.T) func(text string) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(saga.Schema()))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("saga.json", document) != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("saga.json")
	return func(text string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
}

func TestTheSchemaTakesWhatTheParserTakes(t *testing.T) {
	check := schemaCheck(t)
	texts := []string{transferJSON, canonical(t, parse(t, "c.yaml", checkout(t)))}
	for seed := range uint64(100) {
		texts = append(texts, canonical(t, randsaga.Definition(rand.New(rand.NewPCG(seed, 0)), "random")))
	}
	for _, text := range texts {
		if err := check(text); err != nil {
			t.Fatalf("%s\n%v", text, err)
		}
	}
}

func TestTheSchemaAndTheParserAgreeOnWhichSettingsGoWithWhichStep(t *testing.T) {
	check := schemaCheck(t)
	inner := `[{"name":"b","sleep":"1s"}]`
	for _, kind := range []string{`"when":true`, `"do":"a.b"`, `"wait":"w"`, `"sleep":"1s"`, `"fail":"x"`,
		`"emit":{"subject":"s","type":"t"}`, `"steps":` + inner, `"parallel":` + inner} {
		for _, setting := range []string{`"with":1`, `"timeout":"1 hour"`, `"timeout":5`, `"deadline":"1d"`, `"retry":{"attempts":2}`,
			`"retry":{"attempts":0}`, `"retry":{"backoff":"fast"}`, `"compensate":"a.c"`, `"compensate":"c"`, `"on_error":"continue"`,
			`"on_error":{"codes":["x"]}`, `"rollback":"parallel"`, `"concurrency":2`, `"for_each":[1],"concurrency":2,"rollback":"parallel"`,
			`"for_each":"items"`, `"x":1`} {
			text := `{"name":"s","steps":[{"name":"a",` + kind + "," + setting + `}]}`
			if _, err := saga.Parse("s.json", []byte(text)); (err == nil) != (check(text) == nil) {
				t.Errorf("%s\nthe parser: %v\nthe schema: %v", text, err, check(text))
			}
		}
	}
}

// Editors read the file, by its path or URL.
func TestTheSchemaFileIsCurrent(t *testing.T) { golden(t, "schema.json", string(saga.Schema())) }
