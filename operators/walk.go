package operators

import (
	"slices"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

var walkOp = &op.Declaration{
	Name: "walk",
	Doc: "Walks a graph from the input candidates. At each hop every id hands its score out among its first entries, " +
		"and what each id receives is summed; the result is sorted. `where` and `exclude` apply to the last hop.",
	Recall: true,
	Limit:  recallLimit,
	Args: withFilterArgs(
		op.Arg{Name: "path", Type: op.TableNames, Kinds: []table.Kind{table.KVV}, Required: true,
			Doc: "The edges of each hop."},
		op.Arg{Name: "fanout", Type: op.Count, Default: 100,
			Doc: "How many entries of each list share in its key's score."},
		op.Arg{Name: "beam", Type: op.Count, Default: 1000, Doc: "How many of a hop's best ids go on to the next."},
		op.Arg{Name: "weighted", Type: op.Flag, Default: false,
			Doc: "Share in proportion to the entries' scores, among those above 0, instead of equally."},
	),
	Compile: func(c op.Compiler) op.Run {
		n := &walkNode{
			path: c.Tables("path"), fanout: c.Operand("fanout"), beam: c.Operand("beam"),
			weighted:   c.Operand("weighted"),
			filterSpec: compileFilter(c, op.Sees{Candidate: true}),
		}
		for _, edges := range n.path {
			n.spelled = append(n.spelled, op.KeySpelling(edges.Schema))
		}
		c.Explains(n.explain)
		return n.run
	},
}

type walkNode struct {
	path                   []op.Table
	spelled                []op.Spelling // of their keys
	fanout, beam, weighted *op.Operand
	filterSpec             *filterSpec
}

func (n *walkNode) run(x *op.Context) (*batch.Batch, error) {
	acc, err := n.walk(x)
	if err != nil {
		return nil, err
	}
	found, err := acc.combine(x)
	if err != nil {
		return nil, err
	}
	f, err := n.filterSpec.prepare(x, found)
	if err != nil {
		return nil, err
	}
	return acc.best(x, &f, nil, nil)
}

func (n *walkNode) explain(x *op.Context, id ids.Handle) (query.Verdict, error) {
	if acc, err := n.walk(x); err != nil || !slices.Contains(acc.handles, id) {
		return op.Verdict(query.Absent, "is not reached by the walk, within its fanout and beam"), err
	}
	return n.filterSpec.explainID(x, id)
}

// walk returns the contributions of the last hop.
func (n *walkNode) walk(x *op.Context) (accumulator, error) {
	handles := x.In().IDs
	scores := x.In().Scores
	last := len(n.path) - 1
	for hop := range last {
		acc, err := n.hop(x, hop, handles, scores)
		if err != nil {
			return acc, err
		}
		if _, err := acc.combine(x); err != nil {
			return acc, err
		}
		rows := x.Rank(acc.handles, acc.scores, x.Count(n.beam))
		handles, scores = batch.Gather(x.Temp, acc.handles, rows), batch.Gather(x.Temp, acc.scores, rows)
	}
	return n.hop(x, last, handles, scores)
}

func (n *walkNode) hop(x *op.Context, hop int, from []ids.Handle, scores []float64) (accumulator, error) {
	lists, err := fetchLists(x, n.path[hop], n.spelled[hop].Handles(x, from), x.Count(n.fanout), nil)
	if err != nil {
		return accumulator{}, err
	}
	acc, weighted := newAccumulator(x, lists, nil, true, false), x.Value(n.weighted).Bool()
	for i := range lists {
		if err := x.Work(len(lists[i].Values) + 1); err != nil {
			return acc, err
		}
		if weighted {
			shares := weightedShares(x.Temp, &lists[i], scores[i])
			acc.add(&shares, 1, 0)
		} else {
			acc.add(&table.List{Values: lists[i].Values}, scores[i]/float64(len(lists[i].Values)), 0)
		}
	}
	return acc, nil
}

// weightedShares divides a score among a list's entries above 0, which come first.
func weightedShares(a *arena.Arena, list *table.List, score float64) table.List {
	count, total := 0, 0.0
	for ; count < len(list.Values) && list.Score(count) > 0; count++ {
		total += list.Score(count)
	}
	shares := arena.Dirty[float64](a, count)
	for i := range shares {
		shares[i] = score * list.Score(i) / total
	}
	return table.List{Values: list.Values[:count], Wide: shares}
}
