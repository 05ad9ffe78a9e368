package eval_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/tools/internal/eval"
)

const config = `tables:
  items: {kind: kv, source: items.csv, key: item, fields: {item: int}}
  history: {kind: kvv, source: history.csv, key: user, value: item}
  picks: {kind: kvv, source: picks.csv, key: user, value: item, score: score}
`

// The page is the user's picks, and then the fixed items that are not among them.
const picksDAG = `{"params": {"user": {"type": "string"}, "k": {"default": 1}, "fixed": {"type": "strings"}}, "nodes": [
  {"id": "picked", "op": "list", "table": "picks", "key": "$user"},
  {"id": "always", "op": "items", "ids": "$fixed"},
  {"id": "page", "op": "merge", "method": "priority", "in": ["picked", "always"], "limit": "$k"}]}`

const catalogueSize = 100

// user has lists of item numbers. Some held-out items repeat, and some were had before.
type user struct{ history, picks, held []int }

func randomProject(t *testing.T, seed uint64) (*testbin.Project, []user) {
	random, users := rand.New(rand.NewPCG(seed, 0)), make([]user, 60)
	files := map[string]string{
		"trawl.yaml": config, "dags/picks.json": picksDAG,
		"items.csv": "item\n", "history.csv": "user,item\n", "picks.csv": "user,item,score\n",
		"holdout.csv": "user,item\n",
	}
	for item := range catalogueSize {
		files["items.csv"] += fmt.Sprintln(item)
	}
	for i := range users {
		u := user{history: random.Perm(20)[:random.IntN(4)*5], picks: random.Perm(20)[:random.IntN(9)]}
		for range 1 + random.IntN(9) {
			u.held = append(u.held, random.IntN(20))
			files["holdout.csv"] += fmt.Sprintf("%d,%d\n", i, u.held[len(u.held)-1])
		}
		for _, item := range u.history {
			files["history.csv"] += fmt.Sprintf("%d,%d\n", i, item)
		}
		for position, item := range u.picks {
			files["picks.csv"] += fmt.Sprintf("%d,%d,%d\n", i, item, -position)
		}
		users[i] = u
	}
	p := testbin.New(t, files)
	p.Run("build")
	return p, users
}

// plainCount works the figures out from the lists, without asking the product for a page.
func plainCount(users []user, fixed []int, k int, repeats bool) map[string]float64 {
	sum, listed := map[string]float64{}, map[int]bool{}
	add := func(name string, is bool, amount float64) {
		if is {
			sum[name] += amount
		}
	}
	for _, u := range users {
		wanted := slices.Compact(slices.Sorted(slices.Values(u.held)))
		wanted = slices.DeleteFunc(wanted, func(item int) bool { return !repeats && slices.Contains(u.history, item) })
		add("nothing_new", len(wanted) == 0, 1)
		if len(wanted) == 0 {
			continue
		}
		page := slices.Concat(u.picks, slices.DeleteFunc(slices.Clone(fixed), func(item int) bool {
			return slices.Contains(u.picks, item)
		}))
		ideal, hitsBefore := 0.0, sum["hits"]
		for rank := 1; rank <= k && rank <= len(wanted); rank++ {
			ideal += math.Ln2 / math.Log(float64(rank+1))
		}
		for i, item := range page[:min(k, len(page))] {
			hit := slices.Contains(wanted, item)
			add("hits", hit, 1)
			add("recall", hit, 1/float64(len(wanted)))
			add("ndcg", hit, math.Ln2/math.Log(float64(i+2))/ideal)
			add("picked", hit && slices.Contains(u.picks, item), 1)
			add("always", hit && slices.Contains(fixed, item), 1)
			add("coverage", !listed[item] && item < catalogueSize, 1.0/catalogueSize)
			listed[item] = true
		}
		add("users", true, 1)
		add("hit_rate", sum["hits"] > hitsBefore, 1)
		add("short_pages", len(page) < k, 1)
		add("cold_users", len(u.history) == 0, 1)
	}
	for name, whole := range map[string]string{
		"recall": "users", "ndcg": "users", "hit_rate": "users", "picked": "hits", "always": "hits",
	} {
		sum[name] /= sum[whole]
	}
	return sum
}

func TestFiguresMatchASeparateCount(t *testing.T) {
	for seed, k := range []int{3, 6, 20} {
		p, users := randomProject(t, uint64(seed))
		for _, repeats := range []bool{false, true} {
			var r eval.Report
			p.JSON(&r, "eval", "--dag", "picks", "--holdout", "holdout.csv", "-k", fmt.Sprint(k),
				"-p", `fixed=["500","3","7"]`, fmt.Sprint("--repeats=", repeats))
			if r.Coverage == nil {
				t.Fatalf("no coverage: %+v", r)
			}
			want := plainCount(users, []int{500, 3, 7}, k, repeats)
			for name, got := range map[string]float64{
				"recall": r.Recall, "ndcg": r.NDCG, "hit_rate": r.HitRate, "coverage": *r.Coverage,
				"picked": r.Channels["picked"], "always": r.Channels["always"], "hits": float64(r.Hits),
				"users":       float64(r.Users),
				"nothing_new": float64(r.NothingNew), "cold_users": float64(r.ColdUsers),
				"short_pages": float64(r.ShortPages),
			} {
				if !(math.Abs(got-want[name]) < 1e-9) {
					t.Errorf("k %d, repeats %t: %s is %v, want %v", k, repeats, name, got, want[name])
				}
			}
		}
	}
}

func TestWhatCannotBeMeasuredIsRefused(t *testing.T) {
	p, _ := randomProject(t, 0)
	p.Write("gap.csv", "user,item\n1,2\n3,\n")
	p.Write("dags/two.json", `{"params": {"user": {}}, "outputs": ["a", "b"],
		"nodes": [{"id": "a", "op": "items", "ids": "1"}, {"id": "b", "op": "items", "ids": "2"}]}`)
	p.Run("build", "dags")
	for flags, word := range map[string]string{
		"--dag pick --holdout holdout.csv":                         `"picks"`,
		"--dag picks --holdout holdout.csv":                        "fixed",
		"--dag two --holdout holdout.csv":                          "--output",
		"--dag two --holdout history.csv":                          "history already",
		"--dag two --holdout gap.csv":                              "line 3",
		"--dag two --holdout holdout.csv --history past":           "past",
		"--dag two --holdout holdout.csv --output a --catalogue x": `"x"`,
	} {
		p.Refused(strings.Fields("eval "+flags), word)
	}
	var r eval.Report
	p.JSON(&r, strings.Fields("eval --dag two --holdout holdout.csv --output b")...)
	if r.Channels["b"] != 1 {
		t.Errorf("the output b was not the one measured: %+v", r)
	}
}

func TestTwoDAGsAreComparedUserByUserAtTheHoldoutsStart(t *testing.T) {
	p, _ := randomProject(t, 0)
	p.Write("timed.csv", "user,item,time\nw,1,2011-05-03\nx,1,2011-05-02\ny,1,2011-05-04\ny,2,\nz,3,2011-05-09\n")
	p.Write("dags/then.json", `{"params": {"user": {}, "ids": {}}, "nodes": [
		{"id": "page", "op": "items", "ids": "$ids", "when": "now() == date('2011-05-02')"}]}`)
	p.Write("dags/one.json", `{"params": {"user": {}}, "nodes": [{"id": "page", "op": "items", "ids": "1"}]}`)
	p.Run("build", "dags")
	var r eval.Report
	p.JSON(&r, strings.Fields("eval --dag then --base-dag one --holdout timed.csv -p ids=[1,2]")...)
	// The recalls are 1, 1, 1, 0 against 1, 1, 0.5, 0. With 3 degrees of freedom, t is 3.182446.
	for _, c := range []struct{ got, want eval.Estimate }{
		{r.Intervals["recall"], eval.Estimate{Mean: 0.75, Low: 0, High: 1}},
		{r.Difference["recall"], eval.Estimate{Mean: 0.125, Low: 0.125 - 3.182446/8, High: 0.125 + 3.182446/8}},
		{r.Difference["hit_rate"], eval.Estimate{}},
	} {
		if math.Abs(c.got.Mean-c.want.Mean)+math.Abs(c.got.Low-c.want.Low)+math.Abs(c.got.High-c.want.High) > 1e-6 {
			t.Errorf("got %+v, want %+v", c.got, c.want)
		}
	}
	if r.Base == nil || r.Base.Recall != 0.625 {
		t.Errorf("the base is %+v", r.Base)
	}
	p.JSON(&r, strings.Fields("eval --dag then --holdout timed.csv -p ids=[1,2] --now 2011-05-03")...)
	if r.Recall != 0 {
		t.Errorf("--now was ignored: %+v", r)
	}
}

func TestAWarningOfThePagesIsPassedOn(t *testing.T) {
	p := testbin.New(t, map[string]string{
		"trawl.yaml": "tables: {seen: {kind: kvv, source: seen.csv, key: user, value: item, fields: {at: time}, ttl: {field: at, after: 24h}}}",
		"seen.csv":   "user,item,at\n1,a,2020-01-01\n1,b,2200-01-01\n",
		"dags/page.json": `{"params": {"user": {"type": "string"}}, "features": {"s": "score"},
			"nodes": [{"id": "page", "op": "list", "table": "seen", "key": "$user"}]}`,
		"holdout.csv": "user,item,time\n1,b,2020-01-01T12:00:00Z\n",
	})
	p.Run("build")
	for _, command := range [][]string{{"eval"}, {"dataset", "--out", "train.parquet"}} {
		var r struct{ Warning string }
		p.JSON(&r, append(command, "--dag", "page", "--holdout", "holdout.csv", "--repeats")...)
		if !strings.Contains(r.Warning, "table seen may have dropped") {
			t.Errorf("%s warns of %q", command[0], r.Warning)
		}
	}
}
