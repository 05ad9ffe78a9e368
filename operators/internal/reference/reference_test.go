package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

func TestFilesAreCurrent(t *testing.T) {
	for name, want := range files() {
		if got, err := os.ReadFile(filepath.Join(testenv.Root(), name)); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run go generate ./operators (%v)", name, err)
		}
	}
}

func validate(t *testing.T) func(dag []byte) error {
	compiled, err := jsonschema.NewCompiler().Compile(filepath.Join(testenv.Root(), "configs", "dag.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	return func(dag []byte) error {
		decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(dag))
		if err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(decoded)
	}
}

func TestSchemaTakesTheExamplesAndRefusesMistakes(t *testing.T) {
	check := validate(t)
	examples, _ := filepath.Glob(filepath.Join(testenv.Root(), "configs", "examples", "*", "dags", "*.json"))
	if len(examples) == 0 {
		t.Fatal("found no example DAGs")
	}
	for _, path := range examples {
		if dag, err := os.ReadFile(path); err != nil || check(dag) != nil {
			t.Errorf("%s: %v, %v", path, err, check(dag))
		}
	}
	for _, node := range []string{
		`"op": "serch", "table": "t"`, `"op": "search"`, `"op": "search", "table": "t", "limt": 1`,
		`"op": "search", "table": "t", "limit": "ten"`, `"op": "normalize", "in": "b", "method": "max"`,
		`"op": "scatter", "in": "b", "rules": [{"by": "id"}]`,
	} {
		if check([]byte(`{"nodes": [{"id": "a", `+node+`}]}`)) == nil {
			t.Errorf("the schema takes %s", node)
		}
	}
}

func TestSchemaTakesTheConformanceDAGs(t *testing.T) {
	check := validate(t)
	text, err := os.ReadFile(testenv.Shared(t, "conformance/cases/operators/random-operators.json"))
	var scenario struct {
		Steps []struct{ Query struct{ DAG json.RawMessage } }
	}
	if err != nil || json.Unmarshal(text, &scenario) != nil || len(scenario.Steps) < 100 {
		t.Fatalf("cannot read the scenario: %v", err)
	}
	for _, step := range scenario.Steps {
		if dag := step.Query.DAG; dag != nil && check(dag) != nil {
			t.Fatalf("%s: %v", dag, check(dag))
		}
	}
}
