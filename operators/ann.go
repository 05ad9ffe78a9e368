package operators

import (
	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/limits"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

var annOp = &op.Declaration{
	Name: "ann",
	Doc: "Gives the rows nearest to `vector`, or to the vectors of the input candidates (the triggers), sorted. The " +
		"score is the dot product, the cosine or minus the squared distance, from the float32 vectors. Triggers with " +
		"no vector are left out.",
	Recall: true,
	Inputs: op.OptionalInput,
	Limit:  recallLimit,
	Args: withFilterArgs(
		tableArg("The vectors to search.", table.Dense), vectorArg, fromArg,
		op.Arg{Name: "combine", Type: op.Choice, Choices: []string{"max", "mean"}, Default: "max",
			Doc: "`max` searches once for each trigger, keeps each id's best similarity (times the trigger's score " +
				"if `weighted`, except under `l2`) and names that trigger in the column `trigger`. `mean` searches " +
				"once, with the mean of the triggers' vectors, which under `cosine` are first scaled to length 1."},
		weightedArg,
		op.Arg{Name: "per_trigger", Type: op.Count,
			Doc: "Under `max`, how many rows each trigger finds. Without it, `offset` plus `limit`."},
		op.Arg{Name: "exact", Type: op.Flag, Default: false, Doc: "Compare every row that passes, and use no index."},
		op.Arg{Name: "ef", Type: op.Count, Min: 1, Limited: true,
			Doc: "The width of an HNSW search. Without it, the search widens as far as it needs."},
		op.Arg{Name: "nprobe", Type: op.Count, Min: 1,
			Doc: "How many IVF lists to scan. Without it, the search widens as far as it needs."},
	),
	Compile: func(c op.Compiler) op.Run {
		n := &annNode{
			vectorQuery: compileVectorQuery(c, "in"), filterSpec: compileFilter(c, op.Sees{Candidate: true}),
			combine: c.Operand("combine"), perTrigger: c.Operand("per_trigger"),
			exact: c.Operand("exact"), ef: c.Operand("ef"), nprobe: c.Operand("nprobe"),
			trigger: c.Makes("trigger", value.String),
		}
		n.scanShards = c.Scans(n.table, n.scan)
		c.Explains(n.explain)
		return n.run
	},
}

type annNode struct {
	*vectorQuery
	filterSpec                             *filterSpec
	combine, perTrigger, exact, ef, nprobe *op.Operand
	trigger                                *op.Column
	scanShards                             op.Scan
}

var (
	nearestKind   = arena.NewKind[table.Nearest]()
	conditionKind = arena.NewKind[table.Condition]()
)

// queries returns the vectors to search for. Under max, rows tells each one's trigger.
func (n *annNode) queries(x *op.Context) (queries [][]float32, rows []int32, err error) {
	queries = table.VectorKind.Make(x.Temp, 1)
	switch {
	case n.vector != nil:
		queries[0], err = n.given(x)
	case x.In().Len() > x.Limits.ANNTriggers:
		err = limits.Exceeded("the count of triggers", "ann_triggers", x.Limits.ANNTriggers)
	case x.Value(n.combine).Str() == "mean":
		queries[0], err = n.mean(x, x.In())
	default:
		return n.ofTriggers(x, x.In())
	}
	if queries[0] == nil {
		return nil, nil, err
	}
	return queries, nil, err
}

func (n *annNode) run(x *op.Context) (*batch.Batch, error) {
	queries, rows, err := n.queries(x)
	if err != nil || len(queries) == 0 {
		return batch.None, err
	}
	if rows != nil {
		return n.eachTrigger(x, queries, rows)
	}
	hits, err := n.nearest(x, queries, x.Need)
	if err != nil || hits == nil {
		return batch.None, err
	}
	return batchOf(x, hits[0]), nil
}

func (n *annNode) explain(x *op.Context, id ids.Handle) (query.Verdict, error) {
	if queries, _, err := n.queries(x); err != nil || len(queries) == 0 {
		return op.Verdict(query.Absent, "was not looked for, because there is no vector to search with"), err
	}
	if own, err := x.View.Vectors(n.table.Index).Fetch(&x.Call, []ids.Handle{id}); err != nil || own[0] == nil {
		return op.Verdict(query.Absent, "has no vector in %s", n.table.Name), err
	}
	if verdict, err := n.filterSpec.explainID(x, id); err != nil || verdict.Outcome != "" {
		return verdict, err
	}
	return op.Verdict(query.Cut, "is not among the nearest %d (per_trigger) of any trigger", x.Count(n.perTrigger)), nil
}

func (n *annNode) eachTrigger(x *op.Context, queries [][]float32, rows []int32) (*batch.Batch, error) {
	triggers := x.In()
	// A row outside a trigger's best Need cannot be among the best Need of all.
	hits, err := n.nearest(x, queries, min(x.Count(n.perTrigger), x.Need))
	if err != nil {
		return nil, err
	}
	lists := table.ListKind.Make(x.Temp, len(hits))
	for i := range hits {
		lists[i].Values, lists[i].Wide = splitHits(x.Temp, hits[i])
	}
	acc := newAccumulator(x, lists, nil, false, n.trigger.Wanted)
	for i := range lists {
		weight := 1.0
		if x.Value(n.weighted).Bool() && n.table.Schema.Metric != table.L2 {
			weight = triggers.Scores[rows[i]]
		}
		acc.add(&lists[i], weight, rows[i])
	}
	if _, err := acc.combine(x); err != nil {
		return nil, err
	}
	return acc.best(x, &filter{}, n.trigger, triggers.IDs)
}

// nearest returns nil if nothing can be found.
func (n *annNode) nearest(x *op.Context, queries [][]float32, k int) ([][]table.Hit, error) {
	if k == 0 || x.View.Vectors(n.table.Index).Dim() == 0 {
		return nil, nil
	}
	return n.scanShards(x, table.Probe{Queries: queries, K: k, Exact: x.Exhaustive || x.Value(n.exact).Bool()})
}

func (n *annNode) scan(x *op.Context, probe table.Probe) (_ [][]table.Hit, err error) {
	ask := nearestKind.New(x.Temp)
	ask.Queries = probe.Queries
	ask.K, ask.Whole = probe.K, probe.Whole
	ask.Exact = probe.Exact
	ask.Ef, ask.Nprobe = int(x.Value(n.ef).Int()), int(x.Value(n.nprobe).Int())
	ask.Exclude, err = n.filterSpec.excludedIDs(x)
	if err != nil {
		return nil, err
	}
	ask.Where = conditionKind.Make(x.Temp, len(n.filterSpec.indexed))
	for i, group := range n.filterSpec.indexed {
		ask.Where[i].Table = x.View.Rows(group.table)
		ask.Where[i].Predicate, err = allOf(x, group.clauses)
		if err != nil {
			return nil, err
		}
	}
	if n.filterSpec.rest != nil {
		rest := filter{clauses: n.filterSpec.rest}
		ask.Keep = func(rows []ids.Handle) (pass []bool, err error) {
			err = x.Briefly(func() (err error) {
				pass, err = rest.test(x, op.OfIDs(rows))
				return err
			})
			return pass, err
		}
	}
	return x.View.Vectors(n.table.Index).Nearest(&x.Call, ask)
}

func splitHits(a *arena.Arena, hits []table.Hit) ([]ids.Handle, []float64) {
	handles, scores := arena.Dirty[ids.Handle](a, len(hits)), arena.Dirty[float64](a, len(hits))
	for i, hit := range hits {
		handles[i], scores[i] = hit.ID, hit.Score
	}
	return handles, scores
}

func batchOf(x *op.Context, hits []table.Hit) *batch.Batch {
	handles, scores := splitHits(x.Arena, hits)
	return batch.New(x.Arena, handles, scores)
}
