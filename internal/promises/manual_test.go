package promises

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/trawl/trawl/internal/demo"
	"github.com/trawl/trawl/internal/testbin"
	"github.com/trawl/trawl/internal/testenv"
)

type response struct {
	Results map[string][]struct {
		ID       string
		Channels map[string]float64
	}
}

func TestTheReadmeLeadsFromALogToAFeed(t *testing.T) {
	log, bought := "customer,sku,bought_at\n", map[string]bool{}
	for customer := 17800; customer < 17900; customer++ {
		for i := range 8 {
			sku := fmt.Sprint("sku", (customer*7+i*i)%60)
			log, bought[sku] = log+fmt.Sprintf("%d,%s,2011-12-%02d\n", customer, sku, i+1), bought[sku] || customer == 17850
		}
	}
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

func TestTheRequestsOnThePageOnDAGsRunOnTheDemo(t *testing.T) {
	p := testbin.New(t, nil)
	if _, err := demo.Prepare(t.Context(), p.Dir); err != nil {
		t.Fatal(err)
	}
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
	pages := []string{filepath.Join(testenv.Root(), "README.md")}
	for _, folder := range []string{"docs", "configs"} {
		pages = append(pages, must[[]string](t)(filepath.Glob(filepath.Join(testenv.Root(), folder, "*.md")))...)
	}
	for _, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#"]+)(?:#([^)]*))?\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", filepath.Base(page), link[1], err)
			} else if link[2] != "" && !hasHeading(read(t, target), link[2]) {
				t.Errorf("%s links to %s#%s, which has no such heading", filepath.Base(page), link[1], link[2])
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
