package promises

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

// readersFiles are what the manual supposes its reader to have.
func readersFiles() map[string]string {
	const (
		tables = `tables:
  items: {kind: kv, source: in/items.csv, key: id, fields: {title: text, price: float}}
  history: {kind: kvv, source: purchases.csv, key: customer, value: sku}
  trending: {kind: kv, key: sku, counts: {heat: {half_life: 6h}}}
events:
  log: {tables: {trending: {columns: {sku: sku}}}}
`
		feed = `{"params": {"user": {"type": "string", "default": "1"}, "k": {"default": 20}},
  "nodes": [{"id": "page", "op": "search", "table": "items", "limit": "$k"}]}`
		request = `{"dag": "feed", "params": {"user": "17850"}}`
		items   = "id,title,price\n22423,Cake stand,12\n85123A,Lantern,3\n47566,Bunting,5\n"
	)
	log, _ := purchases()
	return map[string]string{
		"trawl.yaml": tables, "trial.yaml": tables + "store: trial-store\n", "deploy/trawl.yaml": tables,
		"dags/feed.json": feed, "dags/popular.json": feed,
		"request.json": request, "requests.jsonl": request, "data/requests.jsonl": request,
		"in/items.csv": items, "changes.csv": items, "new-prices.csv": items, "changes.jsonl": `{"id": "47566", "price": 4}`,
		"purchases.csv": log, "products.csv": "sku,title\nsku1,Mug\n", "holdout.csv": "user,item\n17850,22423\n",
		"catalogue.csv": items, "admin.token": "sesame",
		"clicks.csv": "customer,sku,at\n17850,22423,2026-03-01T12:01:00Z\n",
		"data/served/1.jsonl": `{"time": "2026-03-01T12:00:00Z", "trace_id": "1", "dag": "feed", "params": {"user": 17850},` +
			`"results": {"page": [{"id": "22423", "features": {"price": 12}}]}}`,
	}
}

// prelude notes every failure, also one that && or a pipe would hide. Commands that do not end,
// or that need a service or a toolchain, have tests of their own: here they are only parsed.
const prelude = `
trawl() {
  case $1 in
    serve|demo|step) set -- "$@" --help;;
    bench) set -- "$@" --server "$NODE";;
  esac
  "$BINARY" "$@" || echo "trawl $*" >>"$FAILURES"
}
curl() { command curl --fail --noproxy '*' "$@" || echo "curl $*" >>"$FAILURES"; }
jq() { cat; }
alias make=: go=: spark-submit=: kubectl=: docker=:
`

var (
	shellBlock   = regexp.MustCompile("(?s)```sh\n(.*?)```|\nExamples:\n(.*?)```|```console\n\\$ ([^\n]*)")
	anyAddress   = regexp.MustCompile(`\w+://[^/\s'"]+|[\w.]+:\d{4}\b`)
	aNodeAddress = regexp.MustCompile(`[\w.]*:770[01]\b`)
)

// script joins a page's commands, fitted to the test's node and releases, and to its timeouts.
func script(page, node string) string {
	var commands string
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		commands += `cd "$START"` + "\n" + strings.Join(block[1:], "") + "\n"
	}
	return strings.NewReplacer(
		" 41", " 1", " 42", " 2", "--duration 30s", "--duration 200ms", "seconds=10", "seconds=1",
		"./trawl", "trawl", "./export-catalogue", "cat catalogue.csv", "/tmp/trawl-shop", "$START/shop",
		`"$TRAWL_TEST_PYTHON"`, `cd "$ROOT"; ls`, "cat plan.json parts.jsonl", "cat plan.json",
	).Replace(aNodeAddress.ReplaceAllString(commands, node))
}

func TestTheManualsCommandsRun(t *testing.T) {
	testenv.Program(t, "curl")
	for name, page := range pages(t) {
		// The recipe needs a real log and Python, and tools/internal/dataset runs it.
		if !shellBlock.MatchString(page) || name == filepath.Join("docs", "ranking.md") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			p := testbin.New(t, readersFiles())
			p.Run("build")
			p.Run("build")
			if name == filepath.Join("configs", "README.md") {
				writeDemo(t, p, filepath.Join(p.Dir, "shop"))
				if err := os.CopyFS(filepath.Join(p.Dir, "examples"), os.DirFS(filepath.Join(testenv.Root(), "configs", "examples"))); err != nil {
					t.Fatal(err)
				}
			}
			runPage(t, p, page)
		})
	}
}

func runPage(t *testing.T, p *testbin.Project, page string) {
	server := p.Serve()
	var traced struct {
		ID string `json:"trace_id"`
	}
	if _, body := server.Post("/v1/query", `{"dag": "feed", "debug": true, "timeout_ms": 10000}`); json.Unmarshal([]byte(body), &traced) != nil {
		t.Fatal(body)
	}
	node := strings.TrimPrefix(server.URL, "http://")
	commands := script(page, node)
	for _, address := range anyAddress.FindAllString(regexp.MustCompile(`#.*|--http \S+`).ReplaceAllString(commands, ""), -1) {
		if address != server.URL {
			t.Fatalf("a command would call %s, which is not the test's node", address)
		}
	}
	p.Write("failures", "")
	p.Write("page.sh", prelude+commands)
	shell := exec.CommandContext(t.Context(), "sh", "-ex", "page.sh")
	shell.Dir = p.Dir
	shell.Env = append(os.Environ(), "BINARY="+testbin.Path(t), "START="+p.Dir, "ROOT="+testenv.Root(),
		"FAILURES="+filepath.Join(p.Dir, "failures"), "NODE="+node, "ID="+traced.ID)
	output, err := shell.CombinedOutput()
	if failures := read(t, p.Dir, "failures"); err != nil || failures != "" {
		t.Errorf("failed (%v):\n%s\n%s", err, failures, output)
	}
}

// Commands are also named in sentences and tables, where they may be incomplete.
func TestTheCommandsThatTheManualNamesExist(t *testing.T) {
	flags, makefiles := lines(t, "flags.txt"), readAll(t, "Makefile", "tools/*.mk", "tools/bench/*.mk")
	named := regexp.MustCompile("`(trawl|make|go test) ([a-z.][^`#&|\n]*)")
	for name, page := range pages(t) {
		for _, match := range named.FindAllStringSubmatch(page+strings.ReplaceAll(script(page, ""), "\n", "\n`"), -1) {
			words := strings.Fields(match[2])
			var lacks []string
			switch match[1] {
			case "trawl":
				for _, flag := range append(regexp.MustCompile(` --?[a-z][a-z-]*`).FindAllString(match[2], -1), " --help") {
					if !slices.Contains(flags, "trawl "+words[0]+flag) {
						lacks = append(lacks, words[0]+flag)
					}
				}
			case "make":
				if !regexp.MustCompile(`(?m)^` + strings.Replace(regexp.QuoteMeta(words[0]), `\*`, `.*`, 1) + `:`).MatchString(makefiles) {
					lacks = words[:1]
				}
			default:
				pattern := `func (Test|Fuzz)`
				if run := slices.Index(words, "-run"); run >= 0 {
					pattern = fmt.Sprintf(`func \w*(%s)`, strings.Trim(words[run+1], `'"^$`))
				}
				if !regexp.MustCompile(pattern).MatchString(readAll(t, filepath.Join(words[0], "*_test.go"))) {
					lacks = []string{"such a test"}
				}
			}
			if lacks != nil {
				t.Errorf("%s names %s %s, but there is no %s", name, match[1], match[2], strings.Join(lacks, " or "))
			}
		}
	}
}

func readAll(t *testing.T, patterns ...string) (text string) {
	for _, path := range inCheckout(t, patterns...) {
		text += read(t, path)
	}
	return text
}
