package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/trawl/trawl/tools/bench/workload"
)

// changes is the updates of one table. Each batch of them ends with a marker: an update to
// a key that no feed reads, which carries the batch's number.
type changes struct {
	table  string
	share  float64 // of all updates
	next   func(g *workload.Generator, r *rand.Rand) (key int, update []byte)
	marker func(batch int) []byte

	// nodes is JSON that ends in a node named as the table, whose one score is the marker's
	// number. Before the first marker it has no candidate.
	nodes string
}

const markerKey = "0"

var rowChanges = []changes{
	{
		table: "items", share: 0.5,
		next: func(g *workload.Generator, r *rand.Rand) (int, []byte) {
			item := g.AnyItem(r)
			return item, fmt.Appendf(nil, `{"_op":"patch","id":%d,"stock":%d,"ctr":%v}`,
				item, r.IntN(10)*7, float64(r.Float32()/10))
		},
		marker: func(batch int) []byte { return fmt.Appendf(nil, `{"id":0,"stock":0,"price":%d}`, batch) },
		nodes: `{"id": "row", "op": "get", "table": "items", "keys": "0"},
			{"id": "items", "op": "score", "in": "row", "expr": "price"}`,
	},
	listChanges("history", func(g *workload.Generator, r *rand.Rand) (int, float64) {
		return 1 + r.IntN(g.Users()), float64(time.Now().Unix())
	}),
	listChanges(workload.X2ITables[0], func(g *workload.Generator, r *rand.Rand) (int, float64) {
		return g.AnyItem(r), float64(r.Float32())
	}),
}

// listChanges adds an entry to a list, or gives one a new score.
func listChanges(table string, draw func(*workload.Generator, *rand.Rand) (key int, score float64)) changes {
	entry := func(key, item int, score float64) []byte {
		return fmt.Appendf(nil, `{"key":%d,"item":%d,"score":%s}`, key, item, strconv.FormatFloat(score, 'f', -1, 64))
	}
	return changes{
		table: table, share: 0.25,
		next: func(g *workload.Generator, r *rand.Rand) (int, []byte) {
			key, score := draw(g, r)
			return key, entry(key, g.AnyItem(r), score)
		},
		marker: func(batch int) []byte { return entry(0, 1, float64(batch)) },
		nodes:  fmt.Sprintf(`{"id": %q, "op": "list", "table": %[1]q, "key": "0"}`, table),
	}
}

var vectorChanges = changes{
	table: "item_vectors", share: 1,
	next: func(g *workload.Generator, r *rand.Rand) (int, []byte) {
		item := 1 + r.IntN(g.Items)
		return item, vectorUpdate(item, g.NewItemVector(r, item))
	},
	// The marker lies at an angle to the first axis whose tangent is the batch's number.
	marker: func(batch int) []byte {
		vector := make([]float32, workload.Dimensions)
		vector[0], vector[1] = 1, float32(batch)
		return vectorUpdate(0, vector)
	},
	nodes: fmt.Sprintf(`{"id": "row", "op": "get", "table": "item_vectors", "keys": "0"},
		{"id": "cosine", "op": "similarity", "in": "row", "table": "item_vectors", "vector": [1%s]},
		{"id": "item_vectors", "op": "score", "in": "cosine", "expr": "sqrt(1 / (score * score) - 1)"}`,
		strings.Repeat(",0", workload.Dimensions-1)),
}

func vectorUpdate(item int, vector []float32) []byte {
	text, _ := json.Marshal(workload.VectorRow{ID: item, Vector: vector}) // the numbers are finite
	return text
}
