package proxy

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/wire/fb"
)

const someItems = `{"id": "some", "op": "items", "ids": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}, `

// fewestCalls returns the calls that a request makes. A node that is paused sends some reads early, so it takes
// the least of several tries.
func fewestCalls(t *testing.T, n running, request string, want answer) int64 {
	t.Helper()
	fewest := int64(1 << 30)
	for range 20 {
		before := n.cluster.caller.calls.Load()
		if got := must(ask(n, request)); len(want.Results.Out) == 0 || !reflect.DeepEqual(got.Results, want.Results) {
			t.Fatalf("%s\ngot  %+v\nwant %+v", request, got.Results, want.Results)
		}
		fewest = min(fewest, n.cluster.caller.calls.Load()-before)
	}
	return fewest
}

// blockScans keeps a node from beginning any inline scan, until unblock.
func blockScans(t *testing.T, n running) (unblock func()) {
	scan, all := &read{kind: fb.ReadKindScan, timeout: time.Hour}, readsPerCore*runtime.GOMAXPROCS(0)
	for range all - 1 {
		must(n.cluster.responder.admit(t.Context(), scan, ""))
	}
	slots := must(n.cluster.responder.admit(t.Context(), scan, ""))
	return func() { slots.Release(int64(all)) }
}

func TestStages(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, 2, shopTables)
	nodes, alone := d.startReady(0, 1), d.alone()

	t.Run("make one call to a shard each", func(t *testing.T) {
		var channels strings.Builder
		for i := range 6 {
			fmt.Fprintf(&channels, `{"id": "c%d", "op": "x2i", "in": "some", "table": "similar", "limit": %d}, `, i, 20+i)
		}
		first := someItems + channels.String() + `{"id": "near", "op": "ann", "table": "vectors", "vector": [9, 2], "limit": 2},
			{"id": "dear", "op": "search", "table": "items", "by": "items.price", "limit": 5},
			{"id": "%s", "op": "merge", "in": ["c0", "c1", "c2", "c3", "c4", "c5", "near", "dear"]}`
		for want, request := range map[int64]string{
			1: dagOf(fmt.Sprintf(first, "out")),
			2: dagOf(fmt.Sprintf(first, "all") + `, {"id": "out", "op": "x2i", "in": "all", "table": "similar"}`),
		} {
			if got := fewestCalls(t, nodes[0], request, must(ask(alone, request))); got != want {
				t.Errorf("%d stages made %d calls", want, got)
			}
		}
	})

	t.Run("read the fields of later nodes with the first", func(t *testing.T) {
		request := `"dag": {"fields": ["items.title", "items.price"], "nodes": [` + someItems + `
			{"id": "scored", "op": "score", "in": "some", "expr": "items.price + items.edition"},
			{"id": "few", "op": "filter", "in": "scored", "where": "items.price * 2 != 10", "limit": 7},
			{"id": "out", "op": "scatter", "in": "few", "rules": [{"by": "items.brand", "window": 3}]}]}`
		if got := fewestCalls(t, nodes[0], request, must(ask(alone, request))); got != 1 {
			t.Errorf("four reads of the same rows made %d calls", got)
		}
	})

	twoHops := someItems + `{"id": "hop", "op": "x2i", "in": "some", "table": "similar"},
		{"id": "hops", "op": "x2i", "in": "hop", "table": "similar"},
		{"id": "slow", "op": "search", "table": "items", "optional": true%s},
		{"id": "out", "op": "merge", "in": ["hops", "slow"]}`

	t.Run("go on without a slow node that shares their call", func(t *testing.T) {
		request := dagOf(fmt.Sprintf(twoHops, ""))
		unblock, before := blockScans(t, nodes[1]), nodes[0].cluster.caller.calls.Load()
		answered := make(chan answer)
		go func() { answered <- must(ask(nodes[0], request)) }()
		eventually(t, "the second hop", func() bool { return nodes[0].cluster.caller.calls.Load() >= before+2 })
		unblock()
		if got := <-answered; len(got.Degraded) > 0 || !reflect.DeepEqual(got.Results, must(ask(alone, request)).Results) {
			t.Errorf("the second hop waited until the search was shed: %+v", got)
		}
	})

	t.Run("keep each node's own timeout", func(t *testing.T) {
		defer blockScans(t, nodes[1])()
		got := must(ask(nodes[0], dagOf(fmt.Sprintf(twoHops, `, "timeout_ms": 40`))))
		want := must(ask(alone, dagOf(fmt.Sprintf(twoHops, `, "when": "false"`))))
		if len(got.Degraded) != 1 || got.Degraded[0].Node != "slow" || got.Degraded[0].Code == fault.Internal ||
			!reflect.DeepEqual(got.Results, want.Results) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
