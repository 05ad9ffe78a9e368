package dataset_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
	"github.com/trawl/trawl/tools/internal/eval"
)

// prelude keeps the output of the last trawl command.
const prelude = `
trawl() { "$BINARY" "$@" >last.json; }
python() { "$TRAWL_TEST_PYTHON" -B "$@"; }
`

// checks holds the training to the time before the test, and served scores to the library's own.
const checks = `
import lightgbm, pandas, train
earlier, final = (pandas.to_datetime(pandas.read_csv(f + "/holdout.csv").time) for f in ("earlier", "shop"))
assert pandas.read_parquet("earlier/sources/history.parquet").time.max() <= earlier.min()
assert earlier.max() < final.min(), "the labels of training reach into the holdout"
rows = pandas.read_parquet("served.parquet")
scores = lightgbm.Booster(model_file="shop/ranker.txt").predict(train.features_of(rows))
assert len(rows) == 50 * 20 and rows.score.nunique() > 100, rows
assert (rows.score - scores).abs().max() < 1e-12, (rows.score - scores).abs().max()
`

func TestTheRecipeLeadsFromTheRetailLogToAServedRanker(t *testing.T) {
	if os.Getenv("TRAWL_TEST_PYTHON") == "" {
		testenv.Missing(t, "this test needs TRAWL_TEST_PYTHON to name a Python with lightgbm, pandas and pyarrow")
	}
	p, recipe := testbin.New(t, nil), filepath.Join(testenv.Root(), "configs", "ranking")
	p.Env = []string{"RETAIL=" + testenv.Shared(t, "data/online-retail/by-day"), "RECIPE=" + recipe,
		"PYTHONPATH=" + recipe, "BINARY=" + testbin.Path(t),
		"OMP_NUM_THREADS=1", // LightGBM's threads spin for each other on busy cores
	}
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	run := func(commands string) {
		shell := exec.CommandContext(t.Context(), "sh", "-ec", prelude+commands)
		shell.Dir, shell.Env = p.Dir, append(os.Environ(), p.Env...)
		if out, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", commands, err, out)
		}
	}
	page := read(testenv.Root(), "docs", "ranking.md")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1) {
		run(block[1])
	}
	var r eval.Report
	if err := json.Unmarshal([]byte(read(p.Dir, "last.json")), &r); err != nil || r.Base == nil {
		t.Fatal("the last command gave no comparison: ", err)
	}
	t.Logf("%d users\nranked: %+v\nfeed: %+v\ndifference: %+v", r.Users, r.Intervals, r.Base.Intervals, r.Difference)
	if r.K != 20 || r.Recall < 0.11 || r.ShortPages > 0 {
		t.Errorf("recall at %d is %v, against the feed's %v, with %d short pages", r.K, r.Recall, r.Base.Recall, r.ShortPages)
	}

	p.Write("shop/dags/ranked.json", strings.Replace(read(recipe, "ranked.json"), "0.05", "1", 1))
	p.Run("build", "-c", "shop/trawl.yaml", "dags")
	server, asked := p.Serve("-c", "shop/trawl.yaml"), map[string]bool{}
	for _, line := range strings.Split(read(p.Dir, "shop", "holdout.csv"), "\n")[1:] {
		if user, _, _ := strings.Cut(line, ","); !asked[user] && len(asked) < 50 {
			asked[user] = true
			ask(t, server, fmt.Sprintf(`"dag": "ranked", "params": {"user": %q}, "now": "2011-11-01T00:00:00Z"`, user))
		}
	}
	server.Stop()
	p.Write("checks.py", checks)
	run(`trawl dataset -c shop/trawl.yaml --dag ranked --events shop/holdout.csv --user user --item item --time time \
		  --window 1000h --out served.parquet
		python checks.py`)
}
