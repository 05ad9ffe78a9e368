// Command reference writes the operator reference and the JSON Schema of a DAG from
// the operators' declarations. It takes the root of the checkout.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/trawl/trawl/operators"
)

func files() map[string][]byte {
	return map[string][]byte{
		"docs/operators.md":       page(operators.All()),
		"configs/dag.schema.json": dagSchema(operators.All()),
	}
}

func main() {
	for name, content := range files() {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), content, 0o666); err != nil {
			log.Fatal(err)
		}
	}
}
