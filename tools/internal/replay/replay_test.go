package replay

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/query/requestlog"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

// scripted answers each request with the next page, an id for each letter, or fails at "!".
func scripted(t *testing.T, now time.Time, pages ...string) *Side {
	return &Side{Query: func(_ context.Context, request *query.Request, emit func(*query.Result) error) error {
		page := pages[0]
		pages = pages[1:]
		if !request.Now.Equal(now) {
			t.Errorf("now is %v", request.Now)
		}
		if page == "!" {
			return errors.New("broken")
		}
		return emit(&query.Result{Outputs: []query.Output{{Node: "page", IDs: strings.Split(page, "")}}})
	}}
}

func TestTheFigures(t *testing.T) {
	now, lines := time.Unix(1e9, 0), make([]requestlog.Line, 6)
	for i := range lines {
		lines[i] = requestlog.Line{Number: i + 1, Request: new(query.Request)}
	}
	r, err := Run(t.Context(), lines, scripted(t, now, "abcd", "ab", "abcd", "", "!", "ab"),
		scripted(t, now, "abcd", "ba", "ax", "", "abc", "!"), now)
	if err != nil {
		t.Fatal(err)
	}
	if r.Identical != 2 || r.Overlap != (1+1+0.25+0)/4 || math.Abs(r.Fill-8.0/12) > 1e-9 || r.NewFailures != 1 ||
		r.Base.Failed != 1 ||
		r.Changed.Empty != 1 || fmt.Sprint(r.Worst) != "[{6 0 2 0} {3 0.25 4 2}]" {
		t.Errorf("got %+v", r)
	}
	r.Slowdown = 3
	for thresholds, want := range map[Thresholds]int{
		{0.56, 0.66, 0, 1}: 0, {0.56, 0.66, 3, 1}: 0, {0.57, 0.67, 2.9, 0}: 4,
	} {
		r.Judge(thresholds)
		if len(r.Refusals) != want {
			t.Errorf("%v: %q", thresholds, r.Refusals)
		}
	}
}

func TestReleasesThroughTheBinary(t *testing.T) {
	t.Parallel()
	const config = "tables: {t: {kind: kv, source: t.csv, key: id, fields: {price: int}}}\n"
	p := testbin.New(t, map[string]string{
		"trawl.yaml": config, "trial.yaml": config + "store: trial\ndata_dir: trial-data",
		"t.csv":           "id,price\na,1\nb,2\n",
		"dags/cheap.json": `{"nodes": [{"id": "page", "op": "search", "table": "t", "where": "t.price < 5"}]}`,
		"r.jsonl":         `{"dag": "cheap"}`, "mixed.jsonl": `{"dag": "cheap"}` + "\n" + `{"dag": "gone"}`,
	})
	p.Run("build")
	p.Refused([]string{"replay", "r.jsonl"}, "no earlier release")
	p.Write("t.csv", "id,price\na,1\nb,200\n")
	p.Run("build", "-c", "trial.yaml")
	p.Refused([]string{"replay", "r.jsonl", "-c", "trial.yaml", "--base-config", "trawl.yaml"}, "fill is 0.500")
	p.Run("build")
	p.Refused([]string{"replay", "r.jsonl"}, "fill is 0.500", "--min-fill")
	p.Run("replay", "r.jsonl", "--min-fill", "0.5")
	p.Run("replay", "r.jsonl", "--base-release", "000002", "--release", "1")
	p.Refused([]string{"replay", "r.jsonl", "--base-release", "9"}, "the base", "9")
	p.Refused([]string{"replay", "r.jsonl", "--dag", "chaep"}, `did you mean "cheap"`)
	p.Refused([]string{"replay", "mixed.jsonl", "--only", "gone"}, "every request fails")
	p.Run("replay", "mixed.jsonl", "--only", "cheap", "--dag", "cheap")
	for _, flags := range []string{"--dag cheap", "--min-overlap NaN", "--now today", "--release x"} {
		if r := p.Try(append([]string{"replay", "mixed.jsonl"}, strings.Fields(flags)...)...); r.Status != 2 {
			t.Errorf("%s: %+v", flags, r)
		}
	}
}

func TestARetailFeedWithAWrongFilterIsRefused(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, nil)
	p.Run("derive", "--events", testenv.Shared(t, "data/online-retail/by-day"), "--user", "CustomerID:int", "--item",
		"StockCode",
		"--time", "InvoiceDate", "--where", "Quantity > 0", "--holdout", "0.2", "--out", ".")
	p.Run("build")
	holdout, errHoldout := os.ReadFile(filepath.Join(p.Dir, "holdout.csv"))
	feed, errFeed := os.ReadFile(filepath.Join(p.Dir, "dags", "feed.json"))
	rows, errRows := csv.NewReader(strings.NewReader(string(holdout))).ReadAll()
	if err := errors.Join(errHoldout, errFeed, errRows); err != nil {
		t.Fatal(err)
	}
	var lines strings.Builder
	for i := range 200 {
		fmt.Fprintf(&lines, `{"dag": "feed", "params": {"user": %q}}`+"\n", rows[1+i*(len(rows)-1)/200][0])
	}
	p.Write("requests.jsonl", lines.String())

	var r Report
	p.JSON(&r, "replay", "requests.jsonl", "--dag", "dags/feed.json")
	if r.Identical != 200 || r.Overlap != 1 || r.Base.Candidates != 200*20 {
		t.Errorf("the unchanged feed: %+v", r)
	}
	// The filter was meant to leave out postage and the like.
	const wrong = `"where": "id in ['POST', 'DOT', 'M']", "exclude": "seen"`
	p.Write("dags/feed.json", strings.ReplaceAll(string(feed), `"exclude": "seen"`, wrong))
	p.Refused([]string{"replay", "requests.jsonl", "--dag", "dags/feed.json"}, "refused", "--min-fill", "--min-overlap")
	p.Run("build", "dags")
	refusal := p.Try("replay", "requests.jsonl")
	if json.Unmarshal([]byte(refusal.Stdout), &r) != nil || refusal.Status != 1 || r.NewFailures != 0 || r.Fill > 0.2 {
		t.Errorf("the release with the wrong filter: %+v", refusal)
	}
}

func TestWarningsAreShown(t *testing.T) {
	t.Parallel()
	p := testbin.New(t, map[string]string{
		"trawl.yaml":    "tables: {t: {kind: kv, source: t.csv, key: id, fields: {at: time}, ttl: {field: at, after: 1h}}}\n",
		"t.csv":         "id,at\nold,2020-01-01T00:00:00Z\nnew," + time.Now().Format(time.RFC3339),
		"dags/all.json": `{"nodes": [{"id": "page", "op": "get", "table": "t", "keys": ["old", "new"]}]}`,
		"r.jsonl":       `{"dag": "all"}` + "\n" + `{"dag": "all", "now": "2020-01-01T00:30:00Z"}`,
	})
	p.Run("build")
	r := p.Try("replay", "r.jsonl", "--dag", "all")
	for _, side := range []string{"base", "changed side"} {
		want := "warning: 1 requests have a warning on the " + side + "; the first is line 2: table t may have dropped"
		if !strings.Contains(r.Stderr, want) {
			t.Errorf("%+v lacks %q", r, want)
		}
	}
}
