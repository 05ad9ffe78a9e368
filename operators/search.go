package operators

import (
	"math"

	"github.com/trawl/trawl/dag/batch"
	"github.com/trawl/trawl/dag/op"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/query"
	"github.com/trawl/trawl/internal/table"
)

var searchOp = &op.Declaration{
	Name: "search",
	Doc: "Gives the rows that pass `where` and hold at least one word of `text`, sorted. A row scores 1 or, with " +
		"`text`, BM25 (k1 1.2, b 0.75) summed over the distinct words, with the statistics of the table's last build " +
		"or snapshot.",
	Recall: true,
	Inputs: op.NoInput,
	Limit:  recallLimit,
	Args: withFilterArgs(
		tableArg("The rows.", table.KV),
		op.Arg{Name: "text", Type: op.Text, Doc: "Words to look for in `field`."},
		op.Arg{Name: "field", Type: op.Name, Doc: "A `text` field that the table inverts."},
		op.Arg{Name: "by", Type: op.NumberExpression, Doc: "The score to sort by. It sees the row's own as `score`."},
		op.Arg{Name: "after", Type: op.Position,
			Doc: "The last candidate of the page before: only rows that sort after it are given."},
	),
	Compile: func(c op.Compiler) op.Run {
		n := &searchNode{
			table: c.Table("table"), text: c.Operand("text"), after: c.Operand("after"),
			by: c.Expression("by", op.Sees{Candidate: true, Score: true}),
		}
		if c.Given("text") || c.Given("field") {
			n.field = wordsField(c, n.table)
		}
		all := compileFilter(c, op.Sees{Candidate: true})
		n.all = all
		n.others = &filterSpec{rest: all.rest, exclude: all.exclude}
		for _, group := range all.indexed {
			if group.table == n.table.Index {
				n.own = append(n.own, group.clauses...)
			} else {
				n.others.indexed = append(n.others.indexed, group)
			}
		}
		if n.others.rest != nil || n.others.indexed != nil {
			n.others.where = all.where
		}
		n.scanShards = c.Scans(n.table, n.scan)
		c.Explains(n.explain)
		return n.run
	},
}

func wordsField(c op.Compiler, t op.Table) int {
	if !c.Given("field") {
		c.Refuse(fault.Bad(`text needs "field", the text field of %s to search`, t.Name))
	}
	i, err := t.Schema.FindField(t.Name, c.Name("field"))
	c.Refuse(err)
	if field := t.Schema.Fields[i]; field.Type != value.Text {
		c.Refuse(fault.Bad("the field %s.%s is of type %s, but searching words needs text",
			t.Name, field.Name, field.Type))
	} else if !field.Invert {
		c.Refuse(fault.Bad("searching words needs the field %s.%s listed under invert", t.Name, field.Name))
	}
	return i
}

type searchNode struct {
	table       op.Table
	text, after *op.Operand
	field       int
	by          *op.Expr
	own         []*op.Expr // the clauses that the table decides itself
	all, others *filterSpec
	scanShards  op.Scan
}

func (n *searchNode) run(x *op.Context) (*batch.Batch, error) {
	if x.Need == 0 {
		return batch.None, nil
	}
	hits, err := n.find(x, table.Probe{K: x.Need})
	return batchOf(x, hits), err
}

// find scans every shard, with the word statistics of them all.
func (n *searchNode) find(x *op.Context, probe table.Probe) (_ []table.Hit, err error) {
	if text := x.Value(n.text); !text.IsNull() && x.Shards != nil && x.Shards.Remote(n.table.Index) {
		probe.Words, err = x.Shards.WordStats(&x.Call, n.table.Index, n.field, text.Str())
		if err != nil {
			return nil, err
		}
	}
	hits, err := n.scanShards(x, probe)
	if err != nil {
		return nil, err
	}
	return hits[0], nil
}

func (n *searchNode) scan(x *op.Context, probe table.Probe) (_ [][]table.Hit, err error) {
	text := x.Value(n.text)
	search := &table.Search{K: probe.K, HasText: !text.IsNull(), Text: text.Str(), Field: n.field, Words: probe.Words}
	if probe.Only != "" {
		search.Judge = only(x, x.Key(value.OfString(probe.Only)))
	} else if err := n.narrow(x, search); err != nil {
		return nil, err
	}
	hits := table.HitsKind.Make(x.Temp, 1)
	hits[0], err = x.View.Rows(n.table.Index).Search(&x.Call, search)
	return hits, err
}

// narrow gives a search the node's conditions and score.
func (n *searchNode) narrow(x *op.Context, search *table.Search) (err error) {
	search.Rescores = n.by != nil
	if after, ok := op.PositionOf(x.Value(n.after)); ok {
		search.After = &table.Position{Score: after.Score, ID: after.ID}
	}
	if n.own != nil {
		search.Where, err = allOf(x, n.own)
		if err != nil {
			return err
		}
	}
	if n.by != nil || !n.others.passesAll() {
		// How many rows will be judged is not known; a few pages is the least.
		f, err := n.others.prepare(x, 16*search.K)
		if err != nil {
			return err
		}
		search.Judge = func(block table.Block, scores []float64) error {
			rows := op.Subject{Len: len(scores), Scores: scores, Block: block, BlockTable: n.table.Index}
			return x.Briefly(func() error { return n.judge(x, &f, rows) })
		}
	}
	return nil
}

func (n *searchNode) judge(x *op.Context, f *filter, rows op.Subject) error {
	pass, err := f.test(x, rows)
	if err != nil {
		return err
	}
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

func (n *searchNode) explain(x *op.Context, id ids.Handle) (query.Verdict, error) {
	rows, row := x.View.Rows(n.table.Index), op.Subject{Len: 1, IDs: []ids.Handle{id}, Scores: []float64{1}}
	if found, _, err := rows.Fetch(&x.Call, row.IDs, nil); err != nil || !found[0] {
		return op.Verdict(query.Absent, "has no row in %s", n.table.Name), err
	}
	if text := x.Value(n.text); !text.IsNull() {
		hits, err := n.find(x, table.Probe{K: 1, Only: x.IDs.ID(id)})
		if err != nil || len(hits) == 0 {
			return op.Verdict(query.Absent, "has none of the words %.80s in its %s",
				text, n.table.Schema.Fields[n.field].Name), err
		}
		row.Scores[0] = hits[0].Score
	}
	if verdict, err := n.all.explain(x, row, 0); err != nil || verdict.Outcome != "" {
		return verdict, err
	}
	if n.by != nil {
		if scores, err := x.Numbers(n.by, row); err != nil || math.IsNaN(scores[0]) {
			return nullScore(x, n.by, row, 0)
		}
	}
	return op.Verdict(query.Cut, "belongs to an earlier page: it does not sort after %s", x.Value(n.after)), nil
}

// only makes a judge that passes one id alone.
func only(x *op.Context, id ids.Handle) func(table.Block, []float64) error {
	return func(block table.Block, scores []float64) error {
		for i, h := range block.Handles(&x.Call) {
			if h != id {
				scores[i] = math.NaN()
			}
		}
		return nil
	}
}
