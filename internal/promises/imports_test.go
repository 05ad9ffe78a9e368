package promises

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testenv"
)

const module = "github.com/trawl/trawl/"

// mayImport gives the other top-level folders that each one's source may import.
var mayImport = map[string][]string{
	"internal":  {},
	"sdk":       {"internal"},
	"index":     {"internal"},
	"dag":       {"internal"},
	"operators": {"internal", "index", "dag"},
	"engine":    {"internal", "index", "dag", "operators"},
	"proxy":     {"internal", "index", "dag", "engine"},
	"configs":   {"sdk"},
	"tools":     {"internal", "index", "dag", "operators", "engine", "proxy", "sdk"},
}

func TestImportsPointOneWay(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = testenv.Root()
	for line := range strings.Lines(string(must[[]byte](t)(list.Output()))) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], module)
		folder, _, _ := strings.Cut(from, "/")
		allowed, known := mayImport[folder]
		if !known {
			t.Errorf("%s is in a new top-level folder: give it a place in mayImport", from)
		}
		if strings.HasPrefix(from, "internal/testutil/") {
			continue // tests' helpers sit above what they help to test
		}
		for _, path := range paths[1:] {
			to, ours := strings.CutPrefix(path, module)
			other, _, _ := strings.Cut(to, "/")
			switch {
			case !ours:
			case other != folder && !slices.Contains(allowed, other):
				t.Errorf("%s imports %s, but %s may import only %v", from, to, folder, allowed)
			case strings.HasPrefix(from, "internal/base/") && !strings.HasPrefix(to, "internal/base/"):
				t.Errorf("%s imports %s, but base knows nothing of the rest", from, to)
			}
		}
	}
}

func TestInternalStaysSmall(t *testing.T) {
	entries := must[[]os.DirEntry](t)(os.ReadDir(filepath.Join(testenv.Root(), "internal")))
	if len(entries) > 12 {
		t.Errorf("internal has %d entries: move what only one folder uses into that folder", len(entries))
	}
}

func TestConfigLinksNoDriver(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./internal/config")
	list.Dir = testenv.Root()
	linked := string(must[[]byte](t)(list.Output()))
	for _, driver := range []string{"go-redis", "parquet-go", "kafka-go"} {
		if strings.Contains(linked, driver) {
			t.Errorf("internal/config links %s: leave what needs a driver to the package that uses it", driver)
		}
	}
}
