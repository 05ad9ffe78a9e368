package node

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var churnRows = flag.Int("churn-rows", 0, "the size, 5000 or more, of the catalogue in TestTenReplacementsCostNoRecallOrMemory")

func TestTenReplacementsCostNoRecallOrMemory(t *testing.T) {
	if *churnRows == 0 {
		t.Skip("this long test needs -churn-rows")
	}
	for _, kind := range []string{"hnsw, m: 8, ef_construction: 24", "ivf"} {
		t.Run(kind[:3], func(t *testing.T) {
			t.Parallel()
			r, rows := rand.New(rand.NewPCG(1, 2)), *churnRows
			vector := func() string {
				numbers := make([]string, 12)
				for i := range numbers {
					numbers[i] = fmt.Sprintf("%.3f", r.NormFloat64())
				}
				return "[" + strings.Join(numbers, ", ") + "]"
			}
			row := func(n int) string { return fmt.Sprintf(`{"id": "item-%08d", "v": %s}`, n, vector()) }
			config := "tables: {t: {kind: dense, source: t.csv, format: jsonl, key: id, vector: v, ann: {type: " + kind + "}}}"
			var lines []string
			for n := range rows {
				lines = append(lines, row(n))
			}
			churned := newFixture(t, config, strings.Join(lines, "\n"))
			var most int64
			// Each fold replaces a quarter, so that every index is made from a partly dead one.
			for n := 0; n < 10*rows; {
				var batch []string
				for end := n + rows/4; n < end; n++ {
					lines[n%rows] = row(rows + n)
					batch = append(batch, fmt.Sprintf(`{"id": "item-%08d", "_op": "delete"}`, n), lines[n%rows])
				}
				churned.update("t", batch...)
				churned.fold("t")
				if churned.compactor.dictionaryIsDue(new(liveCount)) {
					churned.check(churned.compactor.compactDictionary(t.Context()))
				}
				most = max(most, churned.memory())
			}
			fresh := newFixture(t, config, strings.Join(lines, "\n"))

			var queries []string
			for range 200 {
				queries = append(queries, vector())
			}
			recall, freshRecall := churned.recall(queries), fresh.recall(queries)
			memory, freshMemory := most, fresh.memory()
			t.Logf("recall@20 %.3f, fresh %.3f; at most %d bytes after a fold, fresh %d: %.2f times", recall, freshRecall, memory, freshMemory, float64(memory)/float64(freshMemory))
			if recall < freshRecall-0.02 || 2*memory > 3*freshMemory {
				t.Error("the churned table is worse than a fresh one")
			}
		})
	}
}

func (f *fixture) recall(queries []string) float64 {
	found := 0
	for _, vector := range queries {
		const dag = `{"nodes": [{"id": "out", "op": "ann", "table": "t", "vector": %s, "exact": %t, "limit": 20}]}`
		exact := must(f.ask(fmt.Sprintf(dag, vector, true)))
		for _, hit := range must(f.ask(fmt.Sprintf(dag, vector, false))) {
			if slices.ContainsFunc(exact, func(c candidate) bool { return c.ID == hit.ID }) {
				found++
			}
		}
	}
	return float64(found) / float64(20*len(queries))
}

// memory adds up the parts, what lies beside them, and the dictionary.
func (f *fixture) memory() int64 {
	s := f.status("t")
	return s.Bytes + s.MemoryBytes + int64(f.views.current.Load().ids.Bytes())
}
