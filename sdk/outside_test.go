package sdk_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

const module = "github.com/trawl/trawl"

func runGo(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Stderr = dir, &stderr
	command.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0")
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// The test lists what may be linked, so that a package which moves cannot slip past it.
func TestTheSDKLinksNoneOfTheEngine(t *testing.T) {
	allowed := []string{
		module + "/sdk", module + "/internal/base", module + "/internal/discovery", module + "/internal/query",
		module + "/internal/rpc/client", module + "/internal/rpc/frame",
		module + "/internal/table", module + "/internal/wire",
		"github.com/agnivade/levenshtein", "github.com/cespare/xxhash", "github.com/go-zookeeper/zk",
		"github.com/google/flatbuffers", "golang.org/x", "google.golang.org",
	}
	linked := runGo(t, ".", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./...")
	for path := range strings.FieldsSeq(linked) {
		if !slices.ContainsFunc(allowed, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }) {
			t.Errorf("the SDK links %s", path)
		}
	}
}

const caller = `package main

import (
	"context"
	"fmt"
	"os"

	"` + module + `/sdk"
)

func main() {
	client, _ := sdk.New(sdk.Config{Addresses: os.Args[1:]})
	response, err := client.Query(context.Background(), sdk.Request{Stored: "similar", Params: map[string]any{"item": "tea"}})
	if err != nil {
		panic(err)
	}
	var page []struct{ Title string "trawl:\"items.title\"" }
	err = response.Decode("page", &page)
	fmt.Print(page, err)
}
`

const embedder = `package main

import (
	"context"
	"fmt"
	"os"

	"` + module + `/engine"
)

func main() {
	e, err := engine.Open(context.Background(), os.Args[1])
	if err != nil {
		panic(err)
	}
	defer e.Close()
	response, err := e.Query(context.Background(), []byte("{\"dag\": \"similar\", \"params\": {\"item\": \"tea\"}}"))
	fmt.Print(string(response), err)
}
`

func TestProgramsOfAnotherModule(t *testing.T) {
	p := shop(t, "")
	files := map[string]string{"caller/main.go": caller, "embedder/main.go": embedder}
	for _, name := range []string{"go.mod", "go.sum"} { // the same versions, so that all are at hand
		text, err := os.ReadFile(filepath.Join(testenv.Root(), name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(text)
	}
	outside := testbin.New(t, files).Dir
	runGo(t, outside, "mod", "edit", "-module=outside", "-require="+module+"@v0.0.0", fmt.Sprintf("-replace=%s=%s", module, testenv.Root()))

	if got := runGo(t, outside, "run", "./embedder", filepath.Join(p.Dir, "trawl.yaml")); !strings.Contains(got, `"items.title":"Blue mug"`) {
		t.Errorf("the embedded engine gives %s", got)
	}
	if got := runGo(t, outside, "run", "./caller", p.Serve().RPC); got != "[{Blue mug} {Steel kettle}] <nil>" {
		t.Errorf("the SDK gives %s", got)
	}
}
