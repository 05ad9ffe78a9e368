package operators

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/dag"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/testutil/tabletest"
)

// shop is random tables as plain maps, which the model reads.
type shop struct {
	ids     []string // some have no row, list or vector
	items   map[string]item
	lists   map[string][]entry // by id or tag, best first
	vectors map[string][]float32
}

type item struct {
	title, category string // an empty category is null
	tags            []string
	price           float64 // NaN is null
	stock           int64
}

type entry struct {
	id    string
	score float64
	times int64
}

var (
	tagNames  = []string{"new", "gift", "sale", "eco"}
	titleWord = []string{"red", "blue", "mug", "lamp", "large", "glass"}
	metrics   = []table.Metric{table.Cosine, table.Dot, table.L2}
)

const dim = 8

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func some[T any](r *rand.Rand, from []T, most int) []T {
	chosen := []T{}
	for _, i := range r.Perm(len(from))[:r.IntN(min(most, len(from))+1)] {
		chosen = append(chosen, from[i])
	}
	return chosen
}

func randomVector(r *rand.Rand) []float32 {
	v := make([]float32, dim)
	for i := range v {
		v[i] = float32(r.NormFloat64())
	}
	return v
}

func inOrder(aScore float64, aID string, bScore float64, bID string) int {
	return cmp.Or(cmp.Compare(bScore, aScore), cmp.Compare(len(aID), len(bID)), cmp.Compare(aID, bID))
}

func newShop(r *rand.Rand) *shop {
	s := &shop{items: map[string]item{}, lists: map[string][]entry{}, vectors: map[string][]float32{}}
	for i := range 150 {
		s.ids = append(s.ids, fmt.Sprintf(pick(r, "%d", "%d", "a-long-id-%d", "é%d"), 7*i))
	}
	for _, id := range s.ids[:135] {
		words := append(some(r, titleWord, 4), some(r, titleWord, 1)...)
		s.items[id] = item{
			strings.Join(words, " "), pick(r, "", "mugs", "bags", "toys"), some(r, tagNames, 3),
			pick(r, math.NaN(), 0, 1.5, 2, 4, 9.25), r.Int64N(4),
		}
	}
	for _, key := range slices.Concat(s.ids[10:], tagNames) {
		for _, id := range some(r, s.ids, pick(r, 5, 70)) {
			s.lists[key] = append(s.lists[key], entry{id, float64(r.IntN(12)-2) / 4, r.Int64N(4)})
		}
		slices.SortFunc(s.lists[key], func(a, b entry) int { return inOrder(a.score, a.id, b.score, b.id) })
	}
	for _, id := range s.ids[20:] {
		s.vectors[id] = randomVector(r)
	}
	return s
}

func (s *shop) tables() []tabletest.Table {
	items := tabletest.Table{Name: "items", Schema: table.Schema{Kind: table.KV, Fields: []table.Field{
		{Name: "title", Type: value.Text, Invert: true}, {Name: "category", Type: value.String, Invert: true},
		{Name: "tags", Type: value.Strings, Invert: true}, {Name: "price", Type: value.Float},
		{Name: "stock", Type: value.Int, Invert: true},
	}}}
	for id, it := range s.items {
		fields := []value.Value{value.OfString(it.title), {}, value.OfStrings(it.tags), {}, value.OfInt(it.stock)}
		if it.category != "" {
			fields[1] = value.OfString(it.category)
		}
		if !math.IsNaN(it.price) {
			fields[3] = value.OfFloat(it.price)
		}
		items.Rows = append(items.Rows, table.Row{Key: id, Fields: fields})
	}
	lists := tabletest.Table{Name: "lists", Schema: table.Schema{
		Kind: table.KVV, Score: "s", Fields: []table.Field{{Name: "times", Type: value.Int}},
	}}
	for key, list := range s.lists {
		for _, e := range list {
			lists.Rows = append(lists.Rows, table.Row{
				Key: key, Value: e.id, Score: e.score, Fields: []value.Value{value.OfInt(e.times)},
			})
		}
	}
	tables := []tabletest.Table{items, lists}
	for _, metric := range metrics {
		dense := tabletest.Table{
			Name: string(metric), Schema: table.Schema{Kind: table.Dense, Dim: dim, Metric: metric},
		}
		for _, id := range slices.Sorted(maps.Keys(s.vectors)) {
			dense.Rows = append(dense.Rows, table.Row{Key: id, Vector: s.vectors[id]})
		}
		tables = append(tables, dense)
	}
	return tables
}

// stump stands in for a tree model: it doubles a, and adds b or, if b is missing, 100.
type stump struct{}

func (stump) Features() []string { return []string{"a", "b"} }

func (stump) Coder(int, value.Type) (func(value.Value) float64, error) { return nil, nil }

func (stump) Predict(features [][]float64, out []float64) {
	for i := range out {
		out[i] = 2*features[0][i] + features[1][i]
		if math.IsNaN(features[1][i]) {
			out[i] = 2*features[0][i] + 100
		}
	}
}

// setup is one way of serving the shop. No answer may depend on which.
type setup struct {
	name   string
	view   *tabletest.View
	runner *dag.Runner
}

func serve(t testing.TB, s *shop, parts, workers int, disk, network bool) setup {
	view, err := tabletest.Build(t.TempDir(), parts, disk, s.tables()...)
	if err != nil {
		t.Fatal(err)
	}
	view.Network, view.Catalog().Models["stump"] = network, stump{}
	view.Catalog().Stores = map[string]table.FeatureStore{"prices": s.priceStore()}
	runner := dag.New(All(), dag.Options{Limits: limits.Default(), Workers: workers})
	t.Cleanup(func() {
		runner.Close()
		view.Close()
	})
	return setup{fmt.Sprintf("%d parts, %d workers, disk %v, network %v", parts, workers, disk, network), view, runner}
}

type answer struct {
	Results map[string][]struct {
		ID       string
		Score    float64
		Channels map[string]float64
		Fields   map[string]any
	}
	Warnings []string
	Variant  string
	Why      map[string][]query.Verdict
}

func (s setup) ask(request map[string]any) (a answer, err error) {
	request["timeout_ms"] = 10_000
	body, err := json.Marshal(request)
	if err != nil {
		return a, err
	}
	parsed, err := query.ParseRequest(body)
	if err != nil {
		return a, err
	}
	err = s.runner.Run(context.Background(), parsed, s.view, func(r *query.Result) error {
		return json.Unmarshal(r.AppendJSON(nil), &a)
	})
	return a, err
}
