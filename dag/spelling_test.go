package dag

import (
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/testutil/tabletest"
)

// newIntKeysRig has tables whose ids are all declared int, but for codes.
func newIntKeysRig(t *testing.T) *rig {
	number := func(column string) table.Field { return table.Field{Name: column, Column: column, Type: value.Int} }
	ints := func(numbers ...int64) (fields []value.Value) {
		for _, n := range numbers {
			fields = append(fields, value.OfInt(n))
		}
		return fields
	}
	key := []table.Field{number("k")}
	view, err := tabletest.Build(t.TempDir(), 1, false,
		tabletest.Table{Name: "items", Schema: table.Schema{Kind: table.KV, Key: "k", Fields: key},
			Rows: []table.Row{{Key: "5", Fields: ints(5)}, {Key: "417", Fields: ints(417)}}},
		tabletest.Table{Name: "codes", Schema: table.Schema{Kind: table.KV, Key: "k"}, Rows: []table.Row{{Key: "0417"}}},
		tabletest.Table{Name: "next", Rows: []table.Row{{Key: "417", Value: "5", Score: 1, Fields: ints(417, 5)}},
			Schema: table.Schema{Kind: table.KVV, Key: "k", Value: "v", Score: "s", Fields: []table.Field{number("k"), number("v")}}},
		tabletest.Table{Name: "vectors", Rows: []table.Row{{Key: "417", Vector: []float32{1, 0}, Fields: ints(417)}},
			Schema: table.Schema{Kind: table.Dense, Key: "k", Dim: 2, Metric: table.Cosine, Fields: key}},
	)
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, limits.Default())
	r.view = view
	t.Cleanup(func() { view.Close() })
	return r
}

func TestIDsAreSpelledAsTheTablesThatTheyMeet(t *testing.T) {
	r := newIntKeysRig(t)
	const all, codes = `{'id': 'all', 'op': 'search', 'table': 'items'}, `, `{'id': 'codes', 'op': 'search', 'table': 'codes'}, `
	for _, c := range []struct{ nodes, more, summary, holds string }{
		{`{'id': 'o', 'op': 'search', 'table': 'items', 'exclude': 'given'}`, "", "o: 5", "because the node given has it"},
		{codes + `{'id': 'o', 'op': 'search', 'table': 'items', 'exclude': ['codes', 'codes']}`, "", "o: 5", "the node codes has it"},
		{all + `{'id': 'o', 'op': 'items', 'ids': ['05', 'x'], 'exclude': 'all'}`, "", "o: x", ""},
		{"{'id': 'o', 'op': 'search', 'table': 'items', 'where': 'id == `417.0`'}", "", "o: 417", ""},
		{`{'id': 'o', 'op': 'search', 'table': 'items', 'where': 'id not in values($given.id)'}`, "", "o: 5", ""},
		{"{'id': 'o', 'op': 'list', 'table': 'next', 'key': '$given.id', 'where': 'id in [`05`]'}", "", "o: 5", ""},
		{`{'id': 'o', 'op': 'ann', 'table': 'vectors', 'in': 'given'}`, "", "o: 417", ""},
		{codes + `{'id': 'o', 'op': 'ann', 'table': 'vectors', 'in': 'codes'}`, "", "o: 417", ""},
		{codes + `{'id': 'o', 'op': 'walk', 'path': ['next'], 'in': 'codes'}`, "", "o: 5", ""},
		{`{'id': 'o', 'op': 'x2i', 'table': 'next', 'in': 'given', 'by': 'items.k'}`, "", "o: 5", ""},
		{`{'id': 'o', 'op': 'similarity', 'table': 'vectors', 'in': 'given', 'vector': [1, 0]}`, "", "o: 417", ""},
		{all + `{'id': 'o', 'op': 'pin', 'in': ['all', 'given'], 'positions': [1]}`, "", "o: 417 5", "'node':'o','outcome':'kept'"},
		{all + `{'id': 'o', 'op': 'layout', 'in': 'all', 'slots': {'node': 'given', 'positions': [1]}}`, "", "o: 417 5", ""},
		{all + `{'id': 'o', 'op': 'merge', 'in': ['given', 'all']}`, "", "o: 417 5", ""},
		{"{'id': 'o', 'op': 'filter', 'in': 'given', 'where': 'items.k > 5 && id == `000417`'}", "", "o: 417", ""},
		{`{'id': 'o', 'op': 'sort', 'in': 'given'}`, `, 'where': 'exists(items)'`, "o: 417", ""},
		{`{'id': 'o', 'op': 'sort', 'in': 'given'}`, `, 'fields': ['items.k']`, "o: 417", "'items.k':417"},

		// Ids that are text somewhere stay as they are written.
		{`{'id': 'o', 'op': 'sort', 'in': 'given'}`, "", "o: 0417", ""},
		{"{'id': 'o', 'op': 'search', 'table': 'codes', 'where': 'id == `0417`'}", "", "o: 0417", ""},
		{`{'id': 'j', 'op': 'join', 'in': 'given', 'table': 'items', 'required': true},
			{'id': 'o', 'op': 'filter', 'in': 'j', 'where': 'exists(codes)'}`, "", "o: 0417", ""},
		{`{'id': 'o', 'op': 'join', 'in': 'given', 'table': 'items', 'on': '5'}`, "", "o: 0417", ""},
		{`{'id': 'f', 'op': 'join', 'in': 'given', 'table': 'items'},
			{'id': 'o', 'op': 'get', 'table': 'codes', 'keys': '$f.id'}`, "", "o: 0417", ""},
	} {
		request := `'why': ['00417'], 'dag': {'nodes': [{'id': 'given', 'op': 'items', 'ids': '0417'}, ` + c.nodes + `]` + c.more + `}`
		summary, response, err := r.ask(t.Context(), request)
		if err != nil || summary != c.summary || !strings.Contains(response, c.holds) {
			t.Errorf("%s\ngot %q, %v, want %q and %q in\n%s", request, summary, err, c.summary, c.holds, response)
		}
	}
}
