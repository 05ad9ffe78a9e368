package proxy

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/engine/node"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// newStreamedShop is two shards whose items follow a topic.
func newStreamedShop(t *testing.T, partitions int32) *deployment {
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "items")))
	t.Cleanup(broker.Close)
	return newDeployment(t, 2, strings.Replace(shopTables, "invert: [title]", "invert: [title], stream: {topic: items}", 1)+
		fmt.Sprintf("kafka: {brokers: [%q]}", broker.ListenAddrs()[0]))
}

// heat asks until a node has so many bitmaps.
func heat(t *testing.T, n running, request string, bitmaps int) {
	t.Helper()
	eventually(t, "the bitmaps", func() bool {
		for range 10 {
			must(ask(n, request))
		}
		return len(n.cluster.bitmaps.all()) >= bitmaps
	})
}

// quoted lists the ids from 0 up to n as JSON. Those from 100 on are long, and in no source.
func quoted(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf("%q", idOf(i))
	}
	return "[" + strings.Join(list, ",") + "]"
}

func idOf(i int) string {
	if i < 100 {
		return fmt.Sprint(i)
	}
	return fmt.Sprint("a-new-item-", i)
}

func TestHotFiltersFollowUpdatesAndCostNoCalls(t *testing.T) {
	t.Parallel()
	d := newStreamedShop(t, 3)
	nodes := d.startReady(0, 1, 1)
	n := nodes[0]

	// The second condition passes ids that have no row.
	const ids = 130
	request := dagOf(`{"id": "all", "op": "items", "ids": ` + quoted(ids) + `},
		{"id": "dear", "op": "filter", "in": "all", "where": "items.price >= 30"},
		{"id": "others", "op": "filter", "in": "all", "where": "!(items.brand in ['b0', 'b1'])"},
		{"id": "out", "op": "merge", "in": ["dear", "others"], "method": "sum"}`)
	type item struct{ price, brand int }
	model := map[string]item{}
	for i := range shopItems {
		model[idOf(i)] = item{i, i % 3}
	}
	check := func(when string) {
		t.Helper()
		want, got := map[string]int{}, map[string]int{}
		for i := range ids {
			it, exists := model[idOf(i)]
			if exists && it.price >= 30 {
				want[idOf(i)]++
			}
			if !exists || it.brand == 2 {
				want[idOf(i)]++
			}
		}
		for _, c := range must(ask(n, request)).Results.Out {
			got[c.ID] = int(c.Score)
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%s:\ngot  %v\nwant %v", when, got, want)
		}
	}
	r, edition := rand.New(rand.NewPCG(1, 2)), 1
	update := func() {
		var batch strings.Builder
		for range 20 {
			id, it := idOf(r.IntN(ids)), item{r.IntN(60), r.IntN(3)}
			if r.IntN(4) == 0 {
				delete(model, id)
				fmt.Fprintf(&batch, `{"id": %q, "_op": "delete"}`+"\n", id)
			} else {
				model[id] = it
				fmt.Fprintf(&batch, `{"id": %q, "price": %d, "brand": "b%d"}`+"\n", id, it.price, it.brand)
			}
		}
		// Each of the topic's partitions gets some of these for each shard, after the rest.
		const marks = 40
		edition++
		for i := range marks {
			fmt.Fprintf(&batch, `{"id": "mark%d", "edition": %d}`+"\n", i, edition)
		}
		must(n.node.Update(t.Context(), "items", []byte(batch.String())))
		eventually(t, "the updates on every node", func() bool {
			held := make([]int, len(nodes))
			for i, replica := range nodes {
				marked := dagOf(fmt.Sprintf(`{"id": "out", "op": "search", "table": "items", "where": "items.edition == %d"}`, edition))
				held[i] = len(must(ask(replica.node, marked)).Results.Out)
			}
			return held[0]+held[1] == marks && held[0]+held[len(held)-1] == marks
		})
	}

	heat(t, n, request, 2)
	for round := range 10 {
		update()
		check(fmt.Sprint("round ", round))
	}

	// A filter after a read of lists is refreshed in that read's call, unless that goes to the other replica.
	related := dagOf(someItems + `{"id": "out", "op": "x2i", "in": "some", "table": "similar", "where": "items.price >= 30"}`)
	want := must(ask(d.alone(), related))
	eventually(t, "lists and a hot filter in one call", func() bool { return fewestCalls(t, n, related, want) == 1 })

	// The replica that a bitmap follows goes away.
	if n.cluster.bitmaps.all()[0].sources[1].name == nodes[1].cluster.name {
		nodes[1], nodes[2] = nodes[2], nodes[1]
	}
	nodes[2].stop()
	nodes = nodes[:2]
	update()
	check("without its replica")
	eventually(t, "bitmaps from the other replica", func() bool {
		heat(t, n, request, 2)
		for _, b := range n.cluster.bitmaps.all() {
			if b.sources[1].name != nodes[1].cluster.name {
				return false
			}
		}
		return true
	})
	update()
	check("with another replica")
}

func TestAFilterOfManyPagesNeedsNoCallWithoutAStream(t *testing.T) {
	t.Parallel()
	const rows = 3 * idsPerPage
	var text strings.Builder
	text.WriteString("id,n\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,%d\n", i, i%10)
	}
	source := filepath.Join(t.TempDir(), "many.csv")
	if err := os.WriteFile(source, []byte(text.String()), 0o666); err != nil {
		t.Fatal(err)
	}
	d := newDeployment(t, 2, shopTables+
		fmt.Sprintf("  many: {kind: kv, source: %q, key: id, fields: {n: int}}", source))
	n := d.startReady(0, 1)[0]
	var some []string
	for i := 0; i < rows+100; i += 41 {
		some = append(some, fmt.Sprint(i))
	}
	request := dagOf(`{"id": "all", "op": "items", "ids": [` + strings.Join(some, ",") + `]},
		{"id": "out", "op": "filter", "in": "all", "where": "many.n > 0"}`)
	heat(t, n, request, 1)
	if calls := fewestCalls(t, n, request, must(ask(d.alone(), request))); calls != 0 {
		t.Errorf("a hot filter made %d calls", calls)
	}
}

// pinned answers one request from a view that was taken earlier.
type pinned struct {
	running
	own *node.View
}

func (p pinned) Query(ctx context.Context, req *query.Request, emit func(*query.Result) error) error {
	v := p.cluster.newView(ctx, p.own, req, nil)
	return p.node.Run(ctx, req, v.View, v, emit)
}

func TestAHotFilterSeesTheOwnShardAsItsRequestDoes(t *testing.T) {
	t.Parallel()
	d := newStreamedShop(t, 1)
	n := d.startReady(0, 1)[0]
	request := dagOf(`{"id": "all", "op": "items", "ids": ` + quoted(shopItems) + `},
		{"id": "out", "op": "filter", "in": "all", "where": "items.price >= 30"}`)
	heat(t, n, request, 1)
	before, earlier := must(ask(n, request)).ids(), pinned{n, must(n.pin())}

	own := 0
	for ids.Part(idOf(own), 2) != 0 {
		own++
	}
	must(n.node.Update(t.Context(), "items", fmt.Appendf(nil, `{"id": %d, "price": 99}`, own)))
	eventually(t, "the new price", func() bool { return slices.Contains(must(ask(n, request)).ids(), idOf(own)) })
	if got := must(ask(earlier, request)).ids(); !slices.Equal(got, before) {
		t.Errorf("a request from before the update got %v, want %v", got, before)
	}
}

func TestNoRequestWaitsForAScanOfTheOwnShardForAHotFilter(t *testing.T) {
	t.Parallel()
	d := newStreamedShop(t, 1)
	n := d.startReady(0, 1)[0]
	heat(t, n, dagOf(`{"id": "all", "op": "items", "ids": `+quoted(shopItems)+`},
		{"id": "out", "op": "filter", "in": "all", "where": "items.price >= 30"}`), 1)
	hot := n.cluster.bitmaps.all()[0]

	// Two more spellings of it, which no request has tested.
	p := *decodeFilter(hot.filter)
	loaded := &table.Predicate{Test: table.And, Children: []table.Predicate{p, p}}
	folded := &table.Predicate{Test: table.And, Children: []table.Predicate{p, p, p}}
	load := func(as *table.Predicate) {
		key := as.AppendKey(binary.AppendUvarint(nil, uint64(hot.table)))
		n.cluster.loadBitmap(must(n.pin()), string(key), hot.table, encodeFilter(loaded))
	}
	v, x := n.cluster.newView(t.Context(), must(n.pin()), new(query.Request), nil), op.NewContext()
	defer v.Unpin()
	x.Join(new(op.Request), new(arena.Arena))
	x.Space.Reset(v.IDs())
	x.Deadline = time.Now().Add(time.Minute)

	load(loaded)
	if must(v.View.Rows(hot.table).Match(&x.Call, loaded, 0)) == nil {
		t.Error("the load left the scan to a request")
	}
	load(folded) // whose own set is missing, as after a fold
	test := func() bool { return v.TestByBitmap(&x.Call, hot.table, folded, []ids.Handle{0}) != nil }
	if test() {
		t.Error("a test of one id scanned the shard")
	}
	eventually(t, "the bitmap's use, once the tests are worth a scan", test)
}
