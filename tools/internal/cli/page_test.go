package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

var update = flag.Bool("update", false, "write docs/commands.md")

const pageHead = `<!-- Generated from the help texts by go generate ./tools/internal/cli. -->

# Commands

Results go to standard output: a table on a terminal, and JSON otherwise. Progress bars and logs go to standard error.
The exit status is 0, 1 for a failure, or 2 for a wrong call. Ctrl-C or SIGTERM stops a command cleanly, and a second one at once.

`

func commandsPage() string {
	root := new(app).root()
	var list, sections strings.Builder
	for _, c := range root.Commands() {
		fmt.Fprintf(&list, "| [`%s`](#%[1]s) | %s |\n", c.Name(), c.Short)
		fmt.Fprintf(&sections, "\n## %s\n\n```\ntrawl %s\n\n%s\n", c.Name(), c.Use, c.Long)
		if flags := c.Flags().FlagUsagesWrapped(110); flags != "" {
			fmt.Fprintf(&sections, "\nFlags:\n%s", flags)
		}
		fmt.Fprintf(&sections, "\nExamples:\n%s\n```\n", c.Example)
	}
	return fmt.Sprintf("%s| command | does |\n| --- | --- |\n%s\nEvery command takes `--help`, and:\n\n```\n%s```\n%s",
		pageHead, &list, root.PersistentFlags().FlagUsages(), &sections)
}

func TestCommandsPage(t *testing.T) {
	path, want := filepath.Join(testenv.Root(), "docs", "commands.md"), commandsPage()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("docs/commands.md is out of date: run go generate ./tools/internal/cli (%v)", err)
	}
}
