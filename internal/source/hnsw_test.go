package source

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/coder/hnsw"

	"github.com/trawl/trawl/internal/table"
)

var graphFormat = Options{Format: "coder-hnsw"}

func savedGraph[K cmp.Ordered](t testing.TB, nodes int, key func(int) K) (string, map[string][]float32) {
	t.Helper()
	r := rand.New(rand.NewPCG(3, 4))
	graph := hnsw.NewGraph[K]()
	vectors := map[string][]float32{}
	for i := range nodes {
		vector := []float32{r.Float32(), r.Float32(), -r.Float32()}
		graph.Add(hnsw.MakeNode(key(i), vector))
		vectors[fmt.Sprint(key(i))] = vector
	}
	var saved bytes.Buffer
	if err := graph.Export(&saved); err != nil {
		t.Fatal(err)
	}
	return saved.String(), vectors
}

func stringKey(i int) string { return fmt.Sprint("é", i) }
func intKey(i int) int       { return (i - 5) << 50 }

func TestGraphs(t *testing.T) {
	stringGraph, stringVectors := savedGraph(t, 100, stringKey)
	intGraph, intVectors := savedGraph(t, 100, intKey)
	emptyGraph, _ := savedGraph(t, 0, intKey)
	for _, c := range []struct {
		saved, fields string
		want          map[string][]float32
	}{{stringGraph, "", stringVectors}, {intGraph, "id:int", intVectors}, {emptyGraph, "", nil}} {
		got := map[string][]float32{}
		report, err := inputOf("g", c.saved, graphFormat).Rows(t.Context(), dense(c.fields),
			func(row *table.Row, _ Origin) error {
				got[strings.Clone(row.Key)] = slices.Clone(row.Vector)
				return nil
			})
		if err != nil || report.Rows != int64(len(c.want)) || !maps.EqualFunc(got, c.want, slices.Equal) {
			t.Errorf("fields %q: got %d rows of %d, error %v", c.fields, report.Rows, len(c.want), err)
		}
	}
	for _, c := range []struct{ saved, fields, words string }{
		{intGraph, "", "declare the key int"},
		{stringGraph, "id:int", "declared int"},
		{stringGraph[:len(stringGraph)-1], "", "cut short"},
		{stringGraph + "x", "", "follow its end"},
		{stringGraph, "price:float", "only keys and vectors"},
		{"id,v\n", "", "not a graph"},
	} {
		_, _, err := export(inputOf("g", c.saved, graphFormat), dense(c.fields))
		expectError(t, err, c.words)
	}
}

func FuzzGraph(f *testing.F) {
	stringGraph, _ := savedGraph(f, 3, stringKey)
	intGraph, _ := savedGraph(f, 3, intKey)
	f.Add(stringGraph, false)
	f.Add(intGraph, true)
	f.Fuzz(func(t *testing.T, saved string, intKeys bool) {
		schema := dense("")
		if intKeys {
			schema = dense("id:int")
		}
		if lines, _, err := export(inputOf("g", saved, graphFormat), schema); err == nil {
			expectRows(t, inputOf("again.jsonl", lines, Options{}), schema, lines)
		}
	})
}
