package operators

import (
	"math"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

var searchOp = &op.Declaration{
	Name: "search",
	Doc: "Gives the rows that pass `where` and [match](search.md) `text`, sorted. A row scores 1 or, with " +
		"`text`, BM25 (k1 1.2, b 0.75) summed over the distinct words and weighted fields, with the statistics of " +
		"the table's last build or snapshot.",
	Recall: true,
	Inputs: op.NoInput,
	Limit:  recallLimit,
	Args: withFilterArgs(withMatchArgs(tableArg("The rows.", table.KV),
		op.Arg{Name: "by", Type: op.NumberExpression, Doc: "The score to sort by. It sees the row's own as `score`."},
		sortArg,
		op.Arg{Name: "after", Type: op.Position, Doc: "The last candidate of the page before: only rows that sort " +
			"after it are given. With `sort`, a value for each key takes the place of the score."},
	)...),
	Compile: func(c op.Compiler) op.Run {
		sees := op.Sees{Candidate: true, Score: true}
		n := &searchNode{selection: compileSelection(c), by: c.Expression("by", sees), sort: compileSort(c, sees)}
		n.count = countOf(n.by, n.table)
		n.scanShards = c.Scans(n.table, n.scan)
		c.Explains(n.explain)
		if n.sort != nil {
			n.sortShards = c.Summarizes(n.table, n.sortShard)
			return n.runSorted
		}
		n.after = c.Operand("after")
		return n.run
	},
}

type searchNode struct {
	selection
	by    *op.Expr
	count int         // the field, if by is just a count of the table; else -1
	after *op.Operand // without sort

	sort       *sortSpec
	sortShards op.Summaries
}

func (n *searchNode) run(x *op.Context) (*batch.Batch, error) {
	if x.Need == 0 {
		return batch.None, nil
	}
	hits, err := n.find(x, table.Probe{K: x.Need})
	return batchOf(x, hits), err
}

func (n *searchNode) scan(x *op.Context, probe table.Probe) ([][]table.Hit, error) {
	search, err := n.newSearch(x, probe)
	if err == nil && probe.Only == "" {
		err = n.narrow(x, search)
	}
	if err != nil {
		return nil, err
	}
	return n.search(x, search)
}

// narrow gives a search the node's score, its place, and the rest of its filter.
func (n *searchNode) narrow(x *op.Context, search *table.Search) error {
	search.Rescores = n.by != nil
	search.ByCount, search.CountField = n.count >= 0, n.count
	if after, ok := op.PositionOf(x.Value(n.after)); ok {
		search.After = &table.Position{Score: after.Score, ID: after.ID}
	}
	if n.by == nil && n.others.passesAll() {
		return nil
	}
	return n.judgeWith(x, search, func(rows op.Subject, pass []bool) error { return n.score(x, rows, pass) })
}

// score gives rows their final scores, and NaN to those that are dropped.
func (n *searchNode) score(x *op.Context, rows op.Subject, pass []bool) error {
	if n.by != nil {
		scores, err := x.Numbers(n.by, rows)
		if err != nil {
			return err
		}
		for i, score := range scores {
			if pass[i] && math.IsNaN(score) {
				x.Dropped++
			}
		}
		copy(rows.Scores, scores)
	}
	dropFailed(rows.Scores, pass)
	return nil
}

// runSorted merges the first rows of each shard by their keys.
func (n *searchNode) runSorted(x *op.Context) (*batch.Batch, error) {
	first, err := n.sort.begin(x, x.Need)
	if err != nil || x.Need == 0 {
		return batch.None, err
	}
	probe, err := n.withStats(x, table.Probe{K: x.Need})
	if err != nil {
		return nil, err
	}
	shards, err := n.sortShards(x, probe)
	if err != nil {
		return nil, err
	}
	if len(shards) == 1 { // which are in order
		return batch.New(x.Arena, shards[0].IDs, shards[0].Scores), nil
	}
	for _, shard := range shards {
		if err := first.offerSummary(shard); err != nil {
			return nil, err
		}
	}
	return first.batch(), nil
}

// sortShard returns the first rows held here, with their keys.
func (n *searchNode) sortShard(x *op.Context, probe table.Probe) (*batch.Batch, error) {
	first, err := n.sort.begin(x, probe.K)
	if err != nil {
		return nil, err
	}
	search, err := n.newSearch(x, probe)
	if err != nil {
		return nil, err
	}
	search.Rescores, search.Visits = true, true
	err = n.judgeWith(x, search, func(rows op.Subject, pass []bool) error {
		if err := n.score(x, rows, pass); err != nil {
			return err
		}
		return first.offerSubject(rows)
	})
	if err == nil {
		_, err = n.search(x, search)
	}
	return first.summary(), err
}

func (n *searchNode) explain(x *op.Context, id ids.Handle) (query.Verdict, error) {
	row, verdict, err := n.selection.explain(x, id)
	if err != nil || verdict.Outcome != "" {
		return verdict, err
	}
	if n.by != nil {
		if scores, err := x.Numbers(n.by, row); err != nil || math.IsNaN(scores[0]) {
			return nullScore(x, n.by, row, 0)
		}
	}
	if n.sort != nil {
		return n.sort.explain(x, id)
	}
	return earlierPage(x.Value(n.after).String()), nil
}

func earlierPage(after string) query.Verdict {
	return op.Verdict(query.Cut, "belongs to an earlier page: it does not sort after %s", after)
}

// dropFailed makes the scores of what did not pass NaN, without a branch.
func dropFailed(scores []float64, pass []bool) {
	for i, passed := range pass {
		bits := math.Float64bits(scores[i])
		if !passed {
			bits = math.MaxUint64
		}
		scores[i] = math.Float64frombits(bits)
	}
}
