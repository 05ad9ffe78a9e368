// Command trawl builds, serves and queries tables for recommendations.
package main

import (
	"os"

	"github.com/trawl/trawl/tools/internal/cli"
)

func main() { os.Exit(cli.Main()) }
