package faults

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
)

var thorough = flag.Bool("thorough", false,
	"fail each call both once and for good, and damage each file in more places")

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

const tables = `tables:
  t: {kind: dense, source: t.csv, key: id, vector: v, metric: dot}
`

// built is a project with one release, of the rows a and b.
func built(t *testing.T) *testbin.Project {
	p := testbin.New(t, map[string]string{
		"trawl.yaml": tables, "t.csv": "id,v\na,1 1\nb,2 1\n", "new.jsonl": vectors("new", 2),
	})
	p.Run("build")
	return p
}

func copyOf(t *testing.T, p *testbin.Project) *testbin.Project {
	other := testbin.New(t, nil)
	other.Env = p.Env
	check(os.CopyFS(other.Dir, os.DirFS(p.Dir)))
	return other
}

// vectors is a batch of so many new rows.
func vectors(prefix string, count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, `{"id":"%s%d","v":[%[2]d,1]}`+"\n", prefix, i)
	}
	return lines.String()
}

// enoughToFold makes a node fold its table at once.
const enoughToFold = 2100

func sorted(lines string) string {
	return strings.Join(slices.Sorted(strings.Lines(lines)), "")
}

func rows(p *testbin.Project) string { return sorted(p.Run("export", "t").Stdout) }
