package dag

import (
	"slices"
	"time"

	"github.com/trawl/trawl/dag/internal/explain"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

// summarize gives, for each id, a sentence about each output.
func (r *run) summarize(x *op.Context, why map[string][]query.Verdict) map[string][]string {
	var unmet []string
	for id, verdicts := range why {
		if !slices.ContainsFunc(verdicts, func(v query.Verdict) bool { return v.Outcome != query.Absent }) {
			unmet = append(unmet, id)
		}
	}
	var unknown []string
	if len(unmet) > 0 && r.plan.Fragments == nil { // a peer's tables cannot be looked through
		unknown = keysOfNoTable(x, unmet)
	}
	trace, summaries := r.trace(time.Now(), 0), map[string][]string{}
	for id, verdicts := range why {
		for i := range r.result.Outputs {
			sentence := explain.Summary(id, r.result.Outputs[i].Node, verdicts, trace)
			if slices.Contains(unknown, id) {
				sentence += " No table has it as a key."
			}
			summaries[id] = append(summaries[id], sentence)
		}
	}
	return summaries
}

// keysOfNoTable returns those of the ids that no table has as a key, or none if a table cannot tell.
func keysOfNoTable(x *op.Context, asked []string) (unknown []string) {
	defer x.Temp.Reset()
	x.Spent.Store(0)
	x.LostShards = nil
	keys, known := make([]ids.Handle, len(asked)), make([]bool, len(asked))
	for i, id := range asked {
		keys[i] = x.Key(value.OfString(id))
	}
	for t := range x.View.Catalog().Schemas {
		found, err := hasKeys(x, t, keys)
		if err != nil || len(x.LostShards) > 0 {
			return nil
		}
		for i := range known {
			known[i] = known[i] || found(i)
		}
	}
	for i, id := range asked {
		if !known[i] {
			unknown = append(unknown, id)
		}
	}
	return unknown
}

func hasKeys(x *op.Context, t int, keys []ids.Handle) (func(i int) bool, error) {
	switch x.View.Catalog().Schemas[t].Kind {
	case table.KV:
		found, _, err := x.View.Rows(t).Fetch(&x.Call, keys, nil)
		return func(i int) bool { return found[i] }, err
	case table.KVV:
		lists, err := x.View.Lists(t).Fetch(&x.Call, keys, 1, nil)
		return func(i int) bool { return len(lists[i].Values) > 0 }, err
	default:
		vectors, err := x.View.Vectors(t).Fetch(&x.Call, keys)
		return func(i int) bool { return vectors[i] != nil }, err
	}
}
