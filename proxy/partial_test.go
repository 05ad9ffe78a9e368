package proxy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/ids"
)

func TestAPartialAnswerPassesNothingUnchecked(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 2, shopTables)
	alone, whole := d.start(0), d.alone()
	eventually(t, "a loaded shard", func() bool { return alone.Status().Release != "" })
	var all, reached, lost []string
	for i := range shopItems {
		id := strconv.Itoa(i)
		all = append(all, id)
		if ids.Part(id, 2) == 0 {
			reached = append(reached, id)
		} else {
			lost = append(lost, id)
		}
	}
	start := `{"id": "all", "op": "items", "ids": [` + strings.Join(all, ",") + `]},
		{"id": "seen", "op": "list", "table": "similar", "key": "KEY"}, `
	run := func(nodes, key string) (got answer, allowed []string) {
		dag := dagOf(strings.ReplaceAll(start+nodes, "KEY", key))
		return must(ask(alone, `"partial": true, `+dag)), must(ask(whole, dag)).ids()
	}

	// Of the candidates whose own rows are read, just those of the shard that is there can pass.
	for _, nodes := range []string{
		`{"id": "out", "op": "filter", "in": "all", "where": "items.brand != 'b0'"}`,
		`{"id": "out", "op": "filter", "in": "all", "where": "!exists(similar) || items.price > 30"}`,
		`{"id": "out", "op": "list", "table": "similar", "key": "KEY", "where": "items.brand != 'b0'"}`,
		`{"id": "j", "op": "join", "in": "all", "table": "items"}, {"id": "out", "op": "filter", "in": "j", "where": "brand != 'b0'"}`,
		`{"id": "s", "op": "score", "in": "all", "expr": "items.price", "as": "p"}, {"id": "out", "op": "filter", "in": "s", "where": "p != 7"}`,
	} {
		got, allowed := run(nodes, reached[0])
		allowed = slices.DeleteFunc(allowed, func(id string) bool { return slices.Contains(lost, id) })
		if !slices.Equal(got.ids(), allowed) || len(allowed) == 0 {
			t.Errorf("%s\ngave %v, want %v", nodes, got.ids(), allowed)
		}
	}

	// Nothing can be checked against a history that is missing, and everything against one that is there.
	for _, nodes := range []string{
		`{"id": "out", "op": "filter", "in": "all", "exclude": "seen"}`,
		`{"id": "out", "op": "filter", "in": "all", "where": "id not in values($seen.id)"}`,
		`{"id": "out", "op": "filter", "in": "all", "when": "len($seen) > 0", "where": "id != '1'"}`,
		`{"id": "m", "op": "sort", "in": "seen"}, {"id": "out", "op": "search", "table": "items", "exclude": "m"}`,
		`{"id": "f", "op": "search", "table": "items", "exclude": "seen"}, {"id": "out", "op": "gather", "in": "f"}`,
		`{"id": "out", "op": "ann", "table": "vectors", "vector": [1, 1], "exclude": "seen"}`,
	} {
		if got, _ := run(nodes, lost[0]); len(got.ids()) > 0 || !strings.Contains(fmt.Sprint(got.Warnings), "passed nothing") {
			t.Errorf("%s\nwithout the history gave %v, %q", nodes, got.ids(), got.Warnings)
		}
		got, allowed := run(nodes, reached[0])
		if len(got.ids()) == 0 || slices.ContainsFunc(got.ids(), func(id string) bool { return !slices.Contains(allowed, id) }) {
			t.Errorf("%s\nwith the history gave %v, want some of %v", nodes, got.ids(), allowed)
		}
	}

	fallback := `{"id": "out", "op": "search", "table": "items", "when": "len($seen) == 0"}`
	if got, _ := run(fallback, lost[0]); len(got.ids()) != len(reached) {
		t.Errorf("the fallback gave %v", got.ids())
	}
}
