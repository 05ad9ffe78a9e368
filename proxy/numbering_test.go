package proxy

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/trawl/trawl/engine/build"
)

// bytesOfLists checks a node's answer to a request for lists, and returns the least that it receives for one.
func bytesOfLists(t *testing.T, d *deployment, n running) int64 {
	t.Helper()
	request := dagOf(someItems + `{"id": "out", "op": "x2i", "in": "some", "table": "similar"}`)
	want, least := must(ask(d.alone(), request)), int64(math.MaxInt64)
	for range 5 {
		before := n.cluster.caller.received.Load()
		if got := must(ask(n, request)); len(want.Results.Out) == 0 || !reflect.DeepEqual(got.Results, want.Results) {
			t.Fatalf("got %+v, want %+v", got.Results, want.Results)
		}
		least = min(least, n.cluster.caller.received.Load()-before)
	}
	return least
}

func TestListsTravelAsNumbersWhateverTheirNodesHaveServed(t *testing.T) {
	t.Parallel()
	onDisk := newDeployment(t, 2, strings.ReplaceAll(shopTables, "kind:", "mode: disk, kind:"))
	spelled := bytesOfLists(t, onDisk, onDisk.startReady(0, 1)[0])
	sharded := newDeployment(t, 2, strings.Replace(shopTables, "invert: [title]", "invert: [title], shard: key", 1))
	listed := bytesOfLists(t, sharded, sharded.startReady(0, 1)[0])

	d := newDeployment(t, 2, strings.Replace(shopTables, "invert: [title]", "invert: [title], shard: none", 1))
	nodes := d.startReady(0, 1)
	numbered := bytesOfLists(t, d, nodes[0])
	if max(numbered, listed) >= spelled {
		t.Errorf("lists take %d bytes with items on every node, %d with it sharded, and %d as text", numbered, listed, spelled)
	}

	// New ids sort among the old ones, so a node that swaps has other handles than one that starts.
	items := shopFiles(1)["items.csv"]
	for i := range 9 {
		items += fmt.Sprintf("%c,cup,1,b0,1\n", 'a'+i)
	}
	d.Write("items.csv", items)
	must(build.Run(t.Context(), d.config(), build.Options{Names: []string{"items"}}))
	allServe(t, nodes, "000002")
	nodes[1].stop()
	nodes[1] = d.startReady(1)[0]
	eventually(t, "an answer from the new node", func() bool {
		_, err := ask(nodes[0], dagOf(`{"id": "out", "op": "ann", "table": "vectors", "vector": [1, 1]}`))
		return err == nil
	})
	if got := bytesOfLists(t, d, nodes[0]); got != numbered {
		t.Errorf("lists take %d bytes between a node that swapped and a new one, and took %d", got, numbered)
	}
	bytesOfLists(t, d, nodes[1])
}
