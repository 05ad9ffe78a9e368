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
	if len(page) != 20 || page[0].Channels["related"] == 0 || page[0].Channels["near"] == 0 {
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
	t.Run("whole numbers and purchases only", func(t *testing.T) {
		p, _ := deriveRetail(t, "--user", "CustomerID:int", "--where", "Quantity > 0")
		checkPersonalPage(t, feed(p, "17850"), rows, func(row []string, item string) bool {
			return row[6] == "17850.0" && row[1] == item && row[3][0] != '-'
		})
	})
	t.Run("as it stands", func(t *testing.T) {
		p, result := deriveRetail(t, "--user", "CustomerID")
		for _, said := range []string{"135080 of the rows: they have no user", "--user CustomerID:int"} {
			if !strings.Contains(result.Stderr, said) {
				t.Errorf("derive did not say %q:\n%s", said, result.Stderr)
			}
		}
		for _, user := range []string{"17850", "17850.0"} {
			checkPersonalPage(t, feed(p, user), rows, func(row []string, item string) bool {
				return row[6] == "17850.0" && row[1] == item
			})
		}
	})
}

func TestRetailFeedBeatsThePopularList(t *testing.T) {
	p, _ := deriveRetail(t, "--user", "CustomerID:int", "--where", "Quantity > 0", "--holdout", "0.2")
	var personal, popular eval.Report
	p.JSON(&personal, "eval", "--dag", "feed", "--holdout", "holdout.csv")
	p.JSON(&popular, "eval", "--dag", "popular", "--holdout", "holdout.csv")
	if popular.Recall == 0 || personal.Recall < 1.5*popular.Recall || personal.ShortPages+popular.ShortPages > 0 {
		t.Errorf("feed: %+v\npopular: %+v", personal, popular)
	}
}

func TestMovieFeedHasTitles(t *testing.T) {
	data := testenv.Shared(t, "data/ml-latest-small")
	p := testbin.New(t, nil)
	p.Run("derive", "--events", data+"/ratings.csv", "--user", "userId", "--item", "movieId", "--time", "timestamp",
		"--items", data+"/movies.csv", "--out", ".")
	p.Run("build")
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
