package demo_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
	"github.com/trawl/trawl/tools/internal/demo"
)

type candidate struct {
	ID       string
	Channels map[string]float64
	Fields   struct {
		Title    string  `json:"items.title"`
		Category string  `json:"items.category"`
		Brand    string  `json:"items.brand"`
		Price    float64 `json:"items.price"`
		Stock    int     `json:"items.stock"`
		Trigger  string
	}
}

// ask queries an example's DAG, and checks that the page is full and in stock.
type ask func(size int, params ...string) []candidate

func TestExamples(t *testing.T) {
	shop := t.TempDir()
	if _, err := demo.Prepare(t.Context(), shop); err != nil {
		t.Fatal(err)
	}
	testbin.New(t, nil).Run("derive", "--events", shop+"/purchases.csv", "--user", "order", "--item", "item", "--out",
		shop+"/baskets")
	for _, example := range []struct {
		folder, dag string
		check       func(*testing.T, ask)
	}{
		{"home-feed", "home", checkHomeFeed},
		{"similar-items", "similar", checkSimilarItems},
		{"bought-together", "basket", checkBoughtTogether},
		{"search", "search", checkSearch},
		{"catalogue", "browse", checkBrowse},
		{"catalogue", "suggest", checkSuggest},
		{"shop-page", "page", checkShopPage},
	} {
		t.Run(example.folder, func(t *testing.T) {
			p := testbin.New(t, nil)
			config := filepath.Join(testenv.Root(), "configs", "examples", example.folder, "trawl.yaml")
			p.Env = []string{"SHOP=" + shop}
			p.Run("build", "-c", config)
			example.check(t, func(size int, params ...string) []candidate {
				args := []string{"query", "-c", config, "--dag", example.dag}
				for _, param := range params {
					args = append(args, "-p", param)
				}
				var answer struct{ Results struct{ Page []candidate } }
				p.JSON(&answer, args...)
				page := answer.Results.Page
				if len(page) != size || slices.ContainsFunc(page, func(c candidate) bool {
					return c.Fields.Stock < 1
				}) {
					t.Fatalf("%s: want %d items in stock, got %+v", params, size, page)
				}
				return page
			})
		})
	}
}

func foundBy(page []candidate, channel string) bool {
	return slices.ContainsFunc(page, func(c candidate) bool { return c.Channels[channel] != 0 })
}

func checkHomeFeed(t *testing.T, home ask) {
	arms := map[bool]int{}
	for user := 1; user <= 8; user++ {
		page := home(12, fmt.Sprint("user=", user))
		inExperiment := ids.Part(fmt.Sprint("last-item-1:", user), 100) < 50
		arms[inExperiment]++
		if !foundBy(page, "recall/history/found") || foundBy(page, "recall/last_item/found") != inExperiment {
			t.Errorf("user %d, in the experiment: %t, got %+v", user, inExperiment, page)
		}
		for i := 2; i < len(page); i++ {
			if category := page[i].Fields.Category; category == page[i-1].Fields.Category &&
				category == page[i-2].Fields.Category {
				t.Errorf("user %d gets three of %s in a row", user, category)
			}
		}
	}
	if len(arms) != 2 {
		t.Errorf("the users cover only one arm: %v", arms)
	}
	chosen := home(12, "user=1", `channels=[{"name": "trial", "params": {"triggers": 3}}]`)
	if !foundBy(chosen, "recall/trial/found") || foundBy(chosen, "recall/history/found") {
		t.Errorf("the request did not choose the channels: %+v", chosen)
	}
	home(12, "user=stranger")
}

func checkSimilarItems(t *testing.T, similar ask) {
	const dripper, price = "1021", 13.99
	brands := map[string]int{}
	for _, c := range similar(5, "item="+dripper, "k=5") {
		brands[c.Fields.Brand]++
		if c.ID == dripper || c.Fields.Category != "Coffee" || c.Fields.Price > 2*price || brands[c.Fields.Brand] > 3 {
			t.Errorf("%+v is no comparable item of another kind", c)
		}
	}
}

func checkBoughtTogether(t *testing.T, together ask) {
	const dripper, tent = "1021", "1121"
	goesWith := map[string]string{dripper: "Coffee", tent: "Camping"}
	triggers := map[string]bool{}
	for _, c := range together(4, fmt.Sprintf("basket=[%q,%q]", dripper, tent)) {
		triggers[c.Fields.Trigger] = true
		if goesWith[c.ID] != "" || c.Fields.Category != goesWith[c.Fields.Trigger] {
			t.Errorf("%+v does not go with the basket", c)
		}
	}
	if len(triggers) != 2 {
		t.Errorf("only %v of the basket led to an item", triggers)
	}
}

func checkSearch(t *testing.T, search ask) {
	firsts := map[string]bool{}
	for user := 1; user <= 8; user++ {
		page := search(5, "text=Kettle", "k=5", fmt.Sprint("user=", user))
		firsts[page[0].Fields.Category] = true
		if slices.ContainsFunc(page, func(c candidate) bool { return !strings.Contains(c.Fields.Title, "kettle") }) {
			t.Errorf("not all are kettles: %+v", page)
		}
	}
	if !firsts["Coffee"] || !firsts["Camping"] {
		t.Errorf("the first kettle does not depend on the user: %v", firsts)
	}
	if first := search(10, "text=camping kettle")[0]; !strings.HasSuffix(first.Fields.Title, "camping kettle") {
		t.Errorf("with no user, the best match is %+v", first)
	}
}

func checkBrowse(t *testing.T, browse ask) {
	filters := []string{"text=kettles", "category=Camping", "order=desc"}
	page := browse(4, append(filters, "k=4")...)
	for i, c := range page {
		if !strings.Contains(c.Fields.Title, "kettle") || c.Fields.Category != "Camping" ||
			i > 0 && c.Fields.Price > page[i-1].Fields.Price {
			t.Errorf("not camping kettles from the dearest down: %+v", page)
		}
	}
	next := browse(2, append(filters, "k=2", fmt.Sprintf("after=[%v, %q]", page[1].Fields.Price, page[1].ID))...)
	if next[0].ID != page[2].ID || next[1].ID != page[3].ID {
		t.Errorf("after the second of %+v come %+v", page, next)
	}
}

func checkSuggest(t *testing.T, suggest ask) {
	for _, c := range suggest(5, "text=campi") {
		if !strings.Contains(c.Fields.Title, "camping") {
			t.Errorf("campi suggests %+v", c)
		}
	}
}

func checkShopPage(t *testing.T, shopPage ask) {
	nearby := false
	for user := 1; user <= 4; user++ {
		page, counts := shopPage(8, fmt.Sprint("user=", user), "k=8", "lat=51.51", "lon=-0.13"), map[string]int{}
		nearby = nearby || foundBy(page, "found/nearby")
		for i, c := range page {
			sponsored := c.Channels["page/sponsored"] != 0
			if !sponsored {
				counts[c.Fields.Category]++
			}
			repeats := i > 0 && c.Fields.Category == page[i-1].Fields.Category
			if sponsored != (i == 0 || i == 5) || repeats || counts["Camping"] > 1 || counts[c.Fields.Category] > 4 {
				t.Errorf("user %d: position %d breaks a rule in %+v", user, i+1, page)
			}
		}
	}
	if far := shopPage(12, "lat=0", "lon=0"); !nearby || foundBy(far, "found/nearby") {
		t.Errorf("a shop nearby gave items: %t; one far away gave %+v", nearby, far)
	}
}
