package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/trawl/trawl/internal/rpc/auth"
	"github.com/trawl/trawl/internal/testutil/testbin"
)

const (
	markup = "<img src=x onerror=alert(1)><b>Mug</b>"
	big    = "9007199254740993" // 2^53 + 1, which a float rounds

	feed = `{
  "params": {"user": {"type": "string"}, "k": {"type": "int", "default": 3}},
  "nodes": [
    {"id": "seen", "op": "list", "table": "lists", "key": "$user"},
    {"id": "hits", "op": "list", "table": "lists", "key": "all", "exclude": "seen"},
    {"id": "stocked", "op": "filter", "in": "hits", "where": "items.stock > 0"},
    {"id": "page", "op": "merge", "in": "stocked", "limit": "$k"}
  ],
  "fields": ["items.title", "items.stock"]
}`
)

func shop(t *testing.T) *testbin.Project {
	t.Helper()
	p := unbuiltShop(t)
	p.Run("build")
	return p
}

func unbuiltShop(t *testing.T) *testbin.Project {
	t.Helper()
	var wide []string
	for i := range 15 {
		wide = append(wide, fmt.Sprintf("f%d: {type: int, column: stock}", i))
	}
	return testbin.New(t, map[string]string{
		"trawl.yaml": `
tables:
  items: {kind: kv, source: items.csv, key: id, fields: {title: string, stock: int}}
  lists: {kind: kvv, source: lists.csv, key: list, value: id, score: score}
  a_wide: {kind: kv, source: items.csv, key: id, fields: {` + strings.Join(wide, ", ") + `}}
experiments:
  trial: {by: user, variants: [{name: old, dag: feed, share: 1}, {name: new, dag: short, share: 0}]}
`,
		"items.csv":       "id,title,stock\nmug," + markup + ",4\n" + big + ",Sand," + big + "\npan,Pan,0\npot,Pot,2\njar,Jar,1\ncup,Cup,1\n",
		"lists.csv":       "list,id,score\nall,mug,9\nall," + big + ",8\nall,pan,7\nall,pot,6\nall,jar,5\nall,cup,4\n007,pot,1\n",
		"dags/feed.json":  feed,
		"dags/short.json": strings.Replace(feed, `"limit": "$k"`, `"limit": 1`, 1),
	})
}

func TestInABrowser(t *testing.T) {
	address := shop(t).Serve().URL
	for name, scenario := range map[string]func(*page){
		"run and inspect": runAndInspect, "why": askWhy, "errors": errorsOnTheirNodes, "keyboard": byKeyboard,
		"exact numbers": exactNumbers, "300 nodes": wideGraph, "tables, releases and members": browse,
		"back and forward": backAndForward, "partial links": partialLinks, "a slash in an id": slashInAnID,
		"slots, cases and counts": slotsCasesAndCounts,
		"why's headline":          whyHeadline, "pasted requests": pastedRequests, "errors in templates": errorsInTemplates,
		"undo": undo, "find": findInSubgraphs, "example keys": exampleKeys, "variants": variants,
		"a long schema": longSchema, "a phone": onAPhone,
	} {
		t.Run(name, func(t *testing.T) { scenario(open(t, address)) })
	}
	for name, scenario := range map[string]func(*page, *gateway){
		"fields stay put": fieldsStayPut, "a gateway's error": gatewayFails, "an error in drawing": undrawable,
		"counts": counts,
	} {
		t.Run(name, func(t *testing.T) {
			g := startGateway(t, address)
			scenario(open(t, g.URL), g)
		})
	}
}

func runFeed(p *page) {
	p.fill("#param-user", "007")
	p.click("#run")
	p.shows("#summary", "3 results")
}

func runAndInspect(p *page) {
	p.has(".card.not_run", 4)
	runFeed(p)
	p.shows(".tabs td", "1|mug|0.01639|"+markup+"|4|9|2|"+big+"|0.01613|Sand|"+big+"|8|3|jar|")
	p.shows(".tabs th", "items.title|items.stock|hits")
	p.has("main img, td b", 0)
	p.shows(".card b", "1|5|4|3")
	p.click("[data-node=hits]")
	p.shows(".inspector td", "3|pan|7|4|jar|5|5|cup|4")
	p.editorMarks(".picked", `{"id": "hits"`)
	p.click("#tab-Timeline")
	p.shows(".span code", "seen|hits|stocked|page")
	if saved := p.download(".timeline button[title]"); !json.Valid([]byte(saved)) || !strings.Contains(saved, `"name":"stocked","cat":"filter","ph":"X"`) {
		p.t.Errorf("the timeline was saved as %s", saved)
	}

	p.fill("#param-k", "1")
	p.shows("#summary", "changed since this run")
	p.press(kb.Enter)
	p.shows("#summary", "1 result in")
	p.do(chromedp.Reload())
	p.shows("#summary", "1 result in")
}

func askWhy(p *page) {
	p.fill("#why", "pan, pot, cup, "+markup)
	runFeed(p)
	p.shows("#conclusion", "pan is not shown in page: at stocked, it fails the condition items.stock > 0")
	p.shows(".steps", "items.stock > 0")
	p.shows(".verdict", "absent|kept #3|filtered")
	p.has("path.carried", 1)
	for i, want := range []string{"at hits, it is left out", "page: it would be at position 4", markup + " is not shown in page"} {
		p.click(fmt.Sprintf(".why .row button:nth-child(%d)", i+2))
		p.shows("#conclusion", want)
	}
	p.click("#tab-Results")
	p.click(".tabs tr:nth-child(2) .link")
	p.shows("#conclusion", big+" is shown at position 2 of page.")

	// One channel's cut is not the cause, as another brought the id further.
	p.fill("#editor", `{"why": ["pan"], "dag": {"nodes": [
		{"id": "few", "op": "list", "table": "lists", "key": "all", "limit": 1},
		{"id": "many", "op": "list", "table": "lists", "key": "all"},
		{"id": "both", "op": "merge", "in": ["few", "many"]},
		{"id": "page", "op": "filter", "in": "both", "where": "items.stock > 0"}]}}`)
	p.click("#run")
	p.shows("#conclusion", "pan is not shown in page: it fails the condition")
}

func errorsOnTheirNodes(p *page) {
	runFeed(p)
	p.fill("#editor", strings.Replace(feed, "items.stock > 0", "items.stok > 0", 1))
	p.click("#run")
	p.shows("[data-node=stocked].failed", "stok")
	p.has(".card.failed", 1)
	p.editorMarks(".failed", `{"id": "stocked"`)

	// This one compiles, so the nodes before it have run.
	p.fill("#editor", `{"nodes": [
		{"id": "size", "op": "items", "ids": ["a"], "scores": [-1]},
		{"id": "hits", "op": "list", "table": "lists", "key": "all", "limit": "$size.score"}]}`)
	p.click("#run")
	p.shows("[data-node=hits].failed", "limit")
	p.shows("[data-node=size].ok b", "1")

	p.fill("#editor", `{"nodes": [`)
	p.click("#run")
	p.shows(".problems", "not valid JSON")

	p.click("#revert")
	p.click("#run")
	p.shows("#summary", "3 results")
	p.has(".failed", 0)
}

func byKeyboard(p *page) {
	p.do(chromedp.Focus(chromedp.CSS("#param-user")))
	p.press("007")
	p.press(kb.Enter, chromedp.ModifierCtrl)
	p.shows("#summary", "3 results")
	p.do(chromedp.Focus(chromedp.CSS(".toolbar button:last-child")))
	p.press(kb.Tab)
	p.focusIsOn("seen")
	for _, next := range []string{"hits", "stocked"} {
		p.press(kb.ArrowRight)
		p.focusIsOn(next)
		p.shows(".inspector h2", next)
	}
	p.press(kb.Tab + kb.ArrowLeft)
	p.shows("[aria-selected=true]", "JSON")
	p.press(kb.Escape)
	p.has(".inspector", 0)
}

func exactNumbers(p *page) {
	p.has("#param-user", 1)
	p.fill("#editor", `{"params": {"least": `+big+`}, "why": [`+big+`], "dag": {"params": {"least": {}}, "nodes": [
		{"id": "one", "op": "items", "ids": [`+big+`]},
		{"id": "same", "op": "filter", "in": "one", "where": "items.stock == $least"}]}}`)
	p.has("#param-least", 1)
	p.click("#run")
	p.shows("#conclusion", big+" is shown at position 1 of same.")
}

func wideGraph(p *page) {
	instances := make([]string, 100)
	for i := range instances {
		instances[i] = fmt.Sprintf(`{"name": "c%d"}`, i)
	}
	p.has("#param-user", 1)
	p.fill("#editor", `{"templates": {"channel": {"nodes": [
			{"id": "found", "op": "list", "table": "lists", "key": "all", "exclude": "seen"},
			{"id": "stocked", "op": "filter", "in": "found", "where": "items.stock > 0"},
			{"id": "top", "op": "normalize", "in": "stocked", "method": "rank", "limit": 2}]}},
		"nodes": [
			{"id": "seen", "op": "list", "table": "lists", "key": "007"},
			{"id": "recall", "op": "subgraph", "template": "channel", "each": [`+strings.Join(instances, ",")+`]},
			{"id": "page", "op": "merge", "in": "recall"}]}`)
	p.click(".request summary")
	p.fill("#timeout", "10000") // a busy machine may need longer than the default
	p.fill("#why", "pan")
	p.click("#run")
	p.shows("#conclusion", "99 other channels lost it too.")
	p.shows(".card.folded.filtered", "300 nodes200")
	p.click("[data-node=recall]")
	p.has(".card.folded", 100)

	p.fill("#find", "c77/stocked")
	p.press(kb.Enter)
	p.shows(".inspector h2", "recall/c77/stocked")
	p.editorMarks(".picked", `{"id": "stocked"`)
	p.click(`[data-node="recall/c77/top"]`)
	p.press(kb.Backspace)
	p.focusIsOn("recall/c77")

	p.click("#fold")
	p.has(".card", 302)
	p.click("#fold")
	p.has(".card", 3)
}

func browse(p *page) {
	p.click(`a[href="#tables"]`)
	p.shows(".page td", "lists|kvv|2|7|")
	p.shows(".schema td", "f0|int|stock")
	p.click(`a[href="#releases"]`)
	p.shows(".page td", "1 serving")
	p.shows(".page td", "build|a_wide, items, lists, dags/feed")
	p.click(`a[href="#members"]`)
	p.shows(".page td", "http://127.0.0.1:")
}

func TestFilesAreOpenAndDataIsNot(t *testing.T) {
	project := shop(t)
	project.Env = []string{auth.AdminVariable + "=owner"}
	server := project.Serve()
	for path, want := range map[string]int{
		"/": 200, "/console/console.js": 200, "/console/licenses.txt": 200, "/console/none.js": 404,
		"/v1/dags": 401, "/v1/tables": 401, "/v1/releases": 401,
	} {
		if status, _ := server.Get(path); status != want {
			t.Errorf("GET %s gave %d, want %d", path, status, want)
		}
	}
	response, err := http.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if policy := response.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
}
