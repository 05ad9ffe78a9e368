package promises

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

type response struct {
	Results map[string][]struct {
		ID       string
		Channels map[string]float64
	}
}

func inCheckout(t *testing.T, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		paths = append(paths, must[[]string](t)(filepath.Glob(filepath.Join(testenv.Root(), pattern)))...)
	}
	return paths
}

// pages returns the manual's text, by path in the checkout.
func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, path := range inCheckout(t, "README.md", "docs/*.md", "configs/*.md") {
		all[must[string](t)(filepath.Rel(testenv.Root(), path))] = read(t, path)
	}
	return all
}

// purchases returns a log, and what customer 17850 bought in it.
func purchases() (log string, bought map[string]bool) {
	log, bought = "customer,sku,bought_at,quantity\n", map[string]bool{}
	for customer := 17800; customer < 17900; customer++ {
		for i := range 8 {
			sku := fmt.Sprint("sku", (customer*7+i*i)%60)
			log += fmt.Sprintf("%d,%s,2011-12-%02d,1\n", customer, sku, i+1)
			bought[sku] = bought[sku] || customer == 17850
		}
	}
	return log, bought
}

func TestTheReadmeLeadsFromALogToAFeed(t *testing.T) {
	log, bought := purchases()
	p, last := testbin.New(t, map[string]string{"purchases.csv": log}), ""
	for _, line := range regexp.MustCompile(`(?m)^\./trawl (.*)$`).FindAllStringSubmatch(read(t, testenv.Root(), "README.md"), -1) {
		last = p.Run(must[[]string](t)(shellquote.Split(line[1]))...).Stdout
	}
	var feed response
	if err := json.Unmarshal([]byte(last), &feed); err != nil || len(feed.Results["page"]) != 20 {
		t.Fatalf("the last command gave %s (%v)", last, err)
	}
	for _, item := range feed.Results["page"] {
		if bought[item.ID] {
			t.Errorf("the customer has bought %s already", item.ID)
		}
	}
}

// writeDemo has trawl demo leave its shop in a folder.
func writeDemo(t *testing.T, p *testbin.Project, dir string) {
	demo := testbin.Start(t, p.Command("demo", "--dir", dir, "--http", "127.0.0.1:0"))
	demo.Await(func() bool { return strings.Contains(demo.Log(), "Serving until") })
	demo.Stop()
}

func TestTheRequestsOnThePageOnDAGsRunOnTheDemo(t *testing.T) {
	p := testbin.New(t, nil)
	writeDemo(t, p, p.Dir)
	p.Run("build")
	requests := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllStringSubmatch(read(t, testenv.Root(), "docs", "dags.md"), -1)
	if len(requests) == 0 {
		t.Fatal("found no request")
	}
	for _, request := range requests {
		p.Write("request.json", request[1])
		var got response
		if p.JSON(&got, "query", "request.json"); len(got.Results["page"]) != 10 {
			t.Errorf("%s\ngave %+v", request[1], got)
		}
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	for name, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#"]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(page, -1) {
			target := filepath.Join(testenv.Root(), filepath.Dir(name), cmp.Or(link[1], filepath.Base(name)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", name, link[1], err)
			} else if link[2] != "" && !hasHeading(read(t, target), link[2]) {
				t.Errorf("%s links to %s#%s, which has no such heading", name, link[1], link[2])
			}
		}
	}
}

func hasHeading(page, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
