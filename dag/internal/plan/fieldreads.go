package plan

import (
	"slices"

	"github.com/trawl/trawl/internal/table"
)

// tableField is a field that an expression reads of its candidates.
type tableField struct{ table, field int }

// mergeFieldReads tells each node that reads sharded rows which of their fields the request will read next, so that one
// round of calls can fetch them all. It follows candidates through the nodes that have no other input.
func (p *Plan) mergeFieldReads(at site) {
	later, returned := make([][]tableField, len(p.Nodes)), make([]bool, len(p.Nodes))
	for _, out := range p.Outputs {
		returned[out.Node.Index] = true
	}
	for _, n := range slices.Backward(p.Nodes) {
		for _, t := range n.tables {
			if n.Executor != OnCoroutine || !at.sharded(t) {
				continue
			}
			f := table.Prefetch{Table: t, Own: fieldsOf(t, n.fields), Later: fieldsOf(t, later[n.Index])}
			fetch := slices.IndexFunc(p.Fetches, func(f TableFields) bool { return f.Table == t })
			if fetch >= 0 && returned[n.Index] {
				f.Returned = p.Fetches[fetch].Fields
			}
			n.Prefetches = append(n.Prefetches, f)
		}
		if len(n.Inputs) != 1 || n.Operator.Recall || n.Remote || n.Scattered() {
			continue
		}
		in := n.Inputs[0].Node
		returned[in] = returned[in] || returned[n.Index]
		for _, f := range slices.Concat(n.fields, later[n.Index]) {
			if !slices.Contains(later[in], f) && len(later[in]) < mostPrefetched {
				later[in] = append(later[in], f)
			}
		}
	}
}

// mostPrefetched bounds the fields that are fetched for later nodes.
const mostPrefetched = 64

func fieldsOf(t int, among []tableField) (fields []int) {
	for _, f := range among {
		if f.table == t {
			fields = append(fields, f.field)
		}
	}
	return sortedSet(fields)
}
