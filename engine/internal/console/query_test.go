package console_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// The third result tells the shop's users apart: 007 has seen the pot, and others have not.
const (
	thirdResult = ".tabs tr:nth-child(3) .link"
	editorText  = `document.getElementById("editor").shadowRoot.querySelector(".cm-content").textContent`
)

func runFor(p *page, user, third string) {
	p.t.Helper()
	p.fill("#param-user", user)
	p.click("#run")
	p.shows(thirdResult, third)
}

// paste replaces the stored feed in the editor, and runs what it is given.
func paste(p *page, text string) {
	p.t.Helper()
	p.await(editorText, "nodes")
	p.fill("#editor", text)
	p.click("#run")
}

func backAndForward(p *page) {
	runFor(p, "007", "jar")
	p.click(`a[href="#tables"]`)
	p.click(`a[href="#query"]`)
	runFor(p, "7", "pot")
	for _, step := range []struct{ move, user, third string }{
		{"back()", "007", "jar"}, {"forward()", "7", "pot"}, {"go(-3)", "007", "jar"},
	} {
		p.eval("history." + step.move)
		p.holds("#param-user", step.user)
		p.shows(thirdResult, step.third)
		p.await(`location.search + "."`, "p.user="+step.user+".")
	}
}

func partialLinks(p *page) {
	runFor(p, strings.Repeat("x", 2001), "")
	p.shows("#unlinked", "the value of user")
	p.fill("#editor", strings.Replace(feed, `"$k"`, "2", 1))
	p.fill("#param-user", "007")
	p.click("#run")
	p.shows("#unlinked", "lacks the DAG's edits.")
	p.do(chromedp.Reload())
	p.shows("#summary", "2 results")

	other := p.follow()
	other.shows(".problems", "The link lacks the DAG's edits")
	other.holds("#param-user", "007")
	other.shows("#summary", "Not run yet")
}

func slashInAnID(p *page) {
	runFor(p, "007", "jar")
	paste(p, strings.Replace(feed, `"id": "page"`, `"id": "hits/more"`, 1))
	p.shows(".card.failed", "cannot name a node")
	p.editorMarks(".failed", `"hits/more"`)
	p.do(chromedp.Reload())
	p.shows(".card.failed", "cannot name a node")
	p.click("#revert")
	runFor(p, "7", "pot")
}

func whyHeadline(p *page) {
	paste(p, `{"why": ["jar", "nothing"], "dag": {"outputs": ["page", "top"], "nodes": [
		{"id": "triggers", "op": "list", "table": "lists", "key": "all", "limit": 1},
		{"id": "near", "op": "x2i", "table": "lists", "in": "triggers"},
		{"id": "off", "op": "list", "table": "lists", "key": "all", "when": "false"},
		{"id": "page", "op": "merge", "in": ["near", "off"]},
		{"id": "top", "op": "items", "ids": ["jar"]}]}}`)
	p.shows("#conclusion p", "jar is not shown in page: none of the channels that lead there found it. "+
		"The channel off was skipped.|jar is shown at position 1 of top.")
	p.click(".why .row button:nth-child(2)")
	p.shows("#conclusion", "No table has it as a key.")
}

func slotsCasesAndCounts(p *page) {
	paste(p, `{"dag": {"outputs": ["page", "total"], "nodes": [
		{"id": "off", "op": "items", "ids": ["cup"]},
		{"id": "on", "op": "items", "ids": ["pan", "pot"]},
		{"id": "ads", "op": "items", "ids": ["jar"]},
		{"id": "chosen", "op": "switch", "cases": [{"when": "false", "node": "off"}, {"node": "on"}]},
		{"id": "page", "op": "layout", "in": "chosen", "slots": [{"node": "ads", "positions": [3]}]},
		{"id": "total", "op": "count", "in": "page"}]}}`)
	p.shows(thirdResult, "jar")
	p.shows("[data-node=off] .state", "skipped")
	p.shows("[data-node=chosen] .figures b", "2")
	p.shows("[data-node=page] .figures b", "3")
	p.shows("[data-node=total] .figures b", "1")
	p.has(".drawing svg path", 5)
}

func pastedRequests(p *page) {
	for range 2 { // the second leaves the DAG's text as it was
		paste(p, `{"dag": "short", "params": {"user": "007"}}`)
		p.shows("#summary", "1 result in")
		p.holds("#dag", "short")
		p.holds("#param-user", "007")
		p.await(editorText, `"limit": 1`)
	}

	const params = `{"empty":"","none":null,"digits":"1866"}`
	paste(p, `{"params": `+params+`, "dag": {"nodes": [{"id": "one", "op": "items", "ids": ["a"]}], "params": {
		"empty": {"type": "string", "default": "x"}, "none": {"type": "string", "default": "x"}, "digits": {}}}}`)
	p.click("#tab-JSON")
	p.shows(".raw pre", `"params":`+params)

	paste(p, `{"dag": "feed", "params": {"user": "007", "kk": 1}}`)
	p.shows(".problems", `"kk"`)
	paste(p, `{"dag": "feed", "params": {"user": "007"}, "timeout": 5}`)
	p.shows(".problems", `"timeout"`)
}

func errorsInTemplates(p *page) {
	paste(p, `{"nodes": [
		{"id": "found", "op": "items", "ids": ["a"]},
		{"id": "recall", "op": "subgraph", "template": "channel"}],`+strings.Repeat("\n", 200)+`
		"templates": {"channel": {"nodes": [{"id": "found", "op": "lsit"}]}}}`)
	p.shows("[data-node=recall].failed", "lsit")
	p.has(".card.failed", 1)
	p.editorMarks(".failed", `{"id": "found", "op": "lsit"}`)

	const scroller = `document.getElementById("editor").shadowRoot.querySelector(".cm-scroller")`
	p.click("#editor")
	p.press(kb.Home, chromedp.ModifierCtrl)
	p.await(scroller+".scrollTop < 100", "true")
	p.press(kb.Enter, chromedp.ModifierCtrl)
	p.await(scroller+".scrollTop > 1000", "true")
}

func choose(p *page, selector, option string) {
	p.t.Helper()
	p.shows(selector, option)
	p.eval(fmt.Sprintf(`{ const list = document.querySelector(%q); list.value = %q; list.dispatchEvent(new Event("change")) }`,
		selector, option))
}

func undo(p *page) {
	for _, dag := range []struct{ name, text string }{{"feed", `"limit": "$k"`}, {"short", `"limit": 1`}} {
		choose(p, "#dag", dag.name)
		p.await(editorText, dag.text)
		p.fill("#editor", "{}")
		p.has("#revert", 1)
		p.press("zzz", chromedp.ModifierCtrl)
		p.await(editorText, dag.text)
		p.has("#revert", 0)
	}
}

func findInSubgraphs(p *page) {
	paste(p, `{"templates": {"channel": {"nodes": [{"id": "found", "op": "items", "ids": ["a"]}]}},
		"nodes": [{"id": "recall", "op": "subgraph", "template": "channel"},
			{"id": "page", "op": "merge", "in": "recall"}]}`)
	p.has(".card.ok", 3)
	for _, name := range []string{"recall", "found", ""} { // the last only presses Enter again
		p.click("#fold")
		p.has(".card.folded", 1)
		p.click("#find")
		if name != "" {
			p.fill("#find", name)
		}
		p.press(kb.Enter)
		p.has(`[data-node="recall/found"]`, 1)
	}
}

func exampleKeys(p *page) {
	p.shows(".examples", "From lists:007all")
	p.click(".examples .link")
	p.holds("#param-user", "007")
}

func variants(p *page) {
	choose(p, "#dag", "trial")
	runFeed(p)
	p.shows("#summary", "variant old")
	choose(p, "#variant", "new")
	p.await(editorText, `"limit": 1`)
	p.click("#run")
	p.shows("#summary", "1 result in")
	p.follow().shows("#summary", "variant new")
}

func longSchema(p *page) {
	p.resize(1280, 800)
	p.click(`a[href="#tables"]`)
	p.shows(".schema td", "f14|int")
	p.click("[aria-label=Tables] tr:last-child .link")
	p.shows(".schema h2", "lists")
}

func onAPhone(p *page) {
	// Only a table, the graph and the editor may be wider than the screen, and they scroll.
	const tooWide = `"<" + [...document.querySelectorAll("body *")].filter(e => !e.closest("table, .pane") &&
		e.getBoundingClientRect().right > 360.5).map(e => e.id || e.className || e.tagName) + ">"`
	p.resize(360, 740)
	p.fill("#why", "pan")
	runFeed(p)
	p.click("[data-node=seen]")
	p.has(".inspector", 1)
	p.await(tooWide, "<>")
	p.click(".inspector .close")
	for _, tab := range []string{"Results", "Timeline", "JSON"} {
		p.click("#tab-" + tab)
		p.shows("[aria-selected=true]", tab)
		p.await(tooWide, "<>")
	}
	for _, name := range []string{"Tables", "Releases", "Members"} {
		p.click(fmt.Sprintf(`a[href="#%s"]`, strings.ToLower(name)))
		p.has(fmt.Sprintf("[aria-label=%s] tbody tr:first-child", name), 1)
		p.await(tooWide, "<>")
	}
}

func counts(p *page, g *gateway) {
	g.answer("/v1/tables", http.StatusOK, `{"tables": {"a_wide": {"kind": "kv", "key": "id",
		"fields": [{"name": "qty", "type": "int"}],
		"counting": {"counts": [{"name": "sold", "window_ns": 604800000000000, "sum": "qty", "where": "qty > 0"}]}}}}`)
	p.click(`a[href="#tables"]`)
	p.shows("[aria-label=Counts] td", "sold|window of 7d|qty|qty > 0")
	p.has("[aria-label=Fields] tbody tr", 1)
}
