// Command schemagen writes the JSON Schema of trawl.yaml to the file that it is given.
package main

import (
	"log"
	"os"

	"github.com/trawl/trawl/internal/config"
	_ "github.com/trawl/trawl/internal/source/formats" // registers the values of format
)

func main() {
	schema, err := config.JSONSchema()
	if err == nil {
		err = os.WriteFile(os.Args[1], schema, 0o666)
	}
	if err != nil {
		log.Fatal(err)
	}
}
