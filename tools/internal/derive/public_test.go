package derive_test

import (
	"compress/gzip"
	"encoding/csv"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
	"github.com/trawl/trawl/tools/internal/eval"
)

// plainRows reads the rows of CSV files, headers included, with none of the product's code.
func plainRows(t *testing.T, glob string) (all [][]string) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	paths, err := filepath.Glob(glob)
	must(err)
	for _, path := range paths {
		file, err := os.Open(path)
		must(err)
		var text io.Reader = file
		if strings.HasSuffix(path, ".gz") {
			text, err = gzip.NewReader(file)
			must(err)
		}
		rows, err := csv.NewReader(text).ReadAll()
		must(err)
		must(file.Close())
		all = append(all, rows...)
	}
	return all
}

func checkPersonalPage(t *testing.T, page []candidate, rows [][]string, had func(row []string, item string) bool) {
	t.Helper()
	if len(page) != 20 || !slices.ContainsFunc(page, func(c candidate) bool { return c.Channels["linear"] > 0 }) {
		t.Fatalf("not a full, personal page: %+v", page)
	}
	for _, c := range page {
		if slices.ContainsFunc(rows, func(row []string) bool { return had(row, c.ID) }) {
			t.Errorf("the user has had %s", c.ID)
		}
	}
}

func deriveRetail(t *testing.T, flags ...string) (*testbin.Project, testbin.Result) {
	t.Helper()
	p := testbin.New(t, nil)
	result := p.Run(append([]string{"derive", "--events", testenv.Shared(t, "data/online-retail/by-day"),
		"--item", "StockCode", "--time", "InvoiceDate", "--out", "."}, flags...)...)
	p.Run("build")
	return p, result
}

func TestRetailFeed(t *testing.T) {
	rows := plainRows(t, testenv.Shared(t, "data/online-retail/by-day")+"/*.gz")
	p, result := deriveRetail(t, "--user", "CustomerID", "--weight", "Quantity")
	for _, said := range []string{"135080 of the rows: they have no user", "are read as 17850"} {
		if !strings.Contains(result.Stderr, said) {
			t.Errorf("derive did not say %q:\n%s", said, result.Stderr)
		}
	}
	for _, user := range []string{"17850", "17850.0"} {
		checkPersonalPage(t, feed(p, user), rows, func(row []string, item string) bool {
			return row[6] == "17850.0" && row[1] == item
		})
	}
}

func recallOf(t *testing.T, p *testbin.Project, dag string) float64 {
	t.Helper()
	var r eval.Report
	p.JSON(&r, "eval", "--dag", dag, "--holdout", "holdout.csv")
	if r.Recall == 0 || r.ShortPages > 0 {
		t.Errorf("%s: %+v", dag, r)
	}
	return r.Recall
}

func TestRetailFeedBeatsThePopularList(t *testing.T) {
	p, _ := deriveRetail(t, "--user", "CustomerID:int", "--where", "Quantity > 0", "--holdout", "0.2")
	if personal, popular := recallOf(t, p, "feed"), recallOf(t, p, "popular"); personal < 2.6*popular {
		t.Errorf("recall is %v, and popular's %v", personal, popular)
	}
}

func TestMovieFeedHasTitlesAndMatchesTrending(t *testing.T) {
	data := testenv.Shared(t, "data/ml-latest-small")
	p := testbin.New(t, nil)
	p.Run("derive", "--events", data+"/ratings.csv", "--user", "userId", "--item", "movieId", "--time", "timestamp",
		"--items", data+"/movies.csv", "--out", ".", "--holdout", "0.2")
	p.Write("dags/trending.json", strings.Replace(read(t, p, "dags/popular.json"), `"all"`, `"recent"`, 1))
	p.Run("build")
	if personal, trending := recallOf(t, p, "feed"), recallOf(t, p, "trending"); personal < trending {
		t.Errorf("recall is %v, and trending's %v", personal, trending)
	}
	page, movies := feed(p, "1"), plainRows(t, data+"/movies.csv")
	checkPersonalPage(t, page, plainRows(t, data+"/ratings.csv"), func(row []string, item string) bool {
		return row[0] == "1" && row[1] == item
	})
	for _, c := range page {
		movie := movies[slices.IndexFunc(movies, func(row []string) bool { return row[0] == c.ID })]
		if c.Fields["items.title"] != movie[1] {
			t.Errorf("%s has the fields %v, want the title %q", c.ID, c.Fields, movie[1])
		}
	}
}
